"""The source in its own runtime, behind the converted model's interface."""

import importlib.util
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from graphport import Array, Context, Error, Interface, PluginError, TensorType
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.adaptation import Adaptation, Sample
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


class Reference(RemoteSession):
    def __init__(self, path: Path, adaptation: Adaptation, context: Context) -> None:
        plain = adaptation.plain
        self.adaptation = adaptation
        self._fed: Mapping[str, TensorType] | None = None
        self._names, self._fetched = list(adaptation.graph.output_types), list(plain.output_types)
        super().__init__(path, Interface(plain.input_types, self._fetched), context)

    def require_loadable(self) -> None:
        """Where the format's runtime lacks a kernel, change to another that runs the file."""
        runtime, failures = self.runtime, []
        runners = self._context.plugins.runners.values()
        others = (r for r in runners if r.second_opinion and r.recognizes(self.path))
        while True:
            try:
                return self.fetch(self.adaptation.graph.output_types)
            except RuntimeFailure as failure:
                failures.append(failure)
            if not (other := next((r for r in others if importlib.util.find_spec(r.module)), None)):
                cause = f"cannot verify, because {runtime} cannot load the source: {failures[0]}"
                raise Error(cause, "Convert it without --verify.").at(file=self.path)
            self.use(other)

    def fetch(
        self,
        names: Iterable[str],
        optional: Iterable[str] = (),
        fed: Mapping[str, TensorType] | None = None,
    ) -> None:
        """From now on, give these tensors. The runtime may leave out the `optional` ones.

        The inner tensors that are `fed` take the values that `values` is given.
        """
        self._names, plain = list(names), self.adaptation.plain
        # Adapters can count on all of the source's outputs.
        known = self.adaptation.graph.output_types | plain.output_types
        fetched = [*plain.output_types, *(name for name in self._names if name not in known)]
        if (fetched, fed) != (self._fetched, self._fed):
            self._fetched, self._fed = fetched, fed
            wanted = Interface(
                {**plain.input_types, **(fed or {})}, fetched, optional=frozenset(optional)
            )
            self.load(self.path, wanted)
        self._fetched = list(self.interface.outputs)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        self.adaptation.reset()
        return self._outputs(feeds, super().run)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._outputs(feeds, super().resume)

    def values(self, calls: Sequence[Feeds], inner: Sequence[Feeds] = ()) -> list[Feeds]:
        """For calls in a row, the tensors that were asked for and that the runtime gives."""
        self.adaptation.reset()
        found: list[Feeds] = []
        for feeds, extra in zip(calls, inner or [{}] * len(calls), strict=True):
            call = super().resume if found else super().run
            values = self._adapted(feeds, call, extra)[-1].values
            self._require(self.adaptation.graph.output_types.keys() & self._names, values)
            found.append({name: values[name] for name in self._names if name in values})
        return found

    def samples(
        self, names: Iterable[str], feeds: Feeds, optional: Iterable[str] = ()
    ) -> list[Sample]:
        """The tensors of the plain source, and then after each adapter."""
        self.fetch(names, optional)
        self.adaptation.reset()
        return self._adapted(feeds, super().run)

    def _adapted(
        self, feeds: Feeds, call: Callable[[Feeds], Sequence[Array]], inner: Feeds | None = None
    ) -> list[Sample]:
        def run_source(given: Feeds) -> Feeds:
            return dict(zip(self._fetched, call(given | (inner or {})), strict=True))

        return self.adaptation.run(feeds, run_source)

    def _outputs(
        self, feeds: Mapping[str, Array], call: Callable[[Feeds], Sequence[Array]]
    ) -> list[Array]:
        values = self._adapted(dict(feeds), call)[-1].values
        self._require(self._names, values)
        return [values[name] for name in self._names]

    @staticmethod
    def _require(names: Iterable[str], values: Feeds) -> None:
        if missing := sorted(name for name in names if name not in values):
            cause = f"an option's adapter gives no '{missing[0]}'"
            raise PluginError(cause, "Have its run method return that tensor.")
