"""The source in its own runtime, behind the converted model's interface."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from graphport import Array, Context, Interface, PluginError
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.adaptation import Adaptation, Sample
from graphport_verify.running.sessions import RemoteSession


class Reference(RemoteSession):
    def __init__(self, path: Path, adaptation: Adaptation, context: Context) -> None:
        plain = adaptation.plain
        self.adaptation = adaptation
        self._names, self._fetched = list(adaptation.graph.output_types), list(plain.output_types)
        super().__init__(path, Interface(plain.input_types, self._fetched), context)

    def fetch(self, names: Iterable[str], optional: Iterable[str] = ()) -> None:
        """From now on, give these tensors. The runtime may leave out the `optional` ones."""
        self._names, plain = list(names), self.adaptation.plain
        # Adapters can count on all of the source's outputs.
        known = self.adaptation.graph.output_types | plain.output_types
        fetched = [*plain.output_types, *(name for name in self._names if name not in known)]
        if fetched != self._fetched:
            self._fetched = fetched
            wanted = Interface(plain.input_types, fetched, optional=frozenset(optional))
            self.load(self.path, wanted)
        self._fetched = list(self.interface.outputs)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        self.adaptation.reset()
        return self._outputs(feeds, super().run)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._outputs(feeds, super().resume)

    def samples(
        self, names: Iterable[str], feeds: Feeds, optional: Iterable[str] = ()
    ) -> list[Sample]:
        """The tensors of the plain source, and then after each adapter."""
        self.fetch(names, optional)
        self.adaptation.reset()
        return self._adapted(feeds, super().run)

    def _adapted(self, feeds: Feeds, call: Callable[[Feeds], Sequence[Array]]) -> list[Sample]:
        return self.adaptation.run(feeds, lambda f: dict(zip(self._fetched, call(f), strict=True)))

    def _outputs(
        self, feeds: Mapping[str, Array], call: Callable[[Feeds], Sequence[Array]]
    ) -> list[Array]:
        values = self._adapted(dict(feeds), call)[-1].values
        if missing := [name for name in self._names if name not in values]:
            cause = f"an option's adapter gives no '{missing[0]}'"
            raise PluginError(cause, "Have its run method return that tensor.")
        return [values[name] for name in self._names]
