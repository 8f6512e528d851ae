"""Following a fault into the branches of an If and the body of a Loop.

Runtimes cannot be cut there. So graphs are compared in NumPy, and a file's runtime is given
each nested graph as a model of its own.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from graphport import (
    Array,
    Builder,
    Constant,
    Error,
    Graph,
    Interface,
    Node,
    Parameter,
    SourceNode,
    TensorType,
    evaluate,
)
from graphport_verify.blame.bisection import GROWTH
from graphport_verify.blame.evaluation import Compute, evaluate_up_to
from graphport_verify.blame.recording import Call, Recorder
from graphport_verify.blame.replay import Replay
from graphport_verify.blame.result import Blame
from graphport_verify.blame.second_opinion import Question
from graphport_verify.comparing.inner_tensors import TensorDiff, Trace
from graphport_verify.comparing.metrics import measure
from graphport_verify.running.adaptation import Sample
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


@dataclass
class InnerFault:
    node: SourceNode
    diff: TensorDiff
    expected: Array
    place: str
    question: Question | None = None
    """If it was found in a file: the run that shows it."""
    is_hidden: bool = False
    """It disappears when all tensors are read."""

    def tell(self, blame: Blame) -> None:
        blame.node, blame.operator, blame.inside = self.node.name, self.node.op_type, self.place
        blame.tensor, blame.difference = self.diff.tensor, str(self.diff.difference)


class Interior:
    """The nested graphs of the source node that gives a wrong tensor."""

    def __init__(self, culprit: TensorDiff, trace: Trace) -> None:
        self._culprit, self._trace = culprit, trace
        self._makers: dict[str, list[SourceNode]] = {}
        self.was_compared = False
        self._ends: list[str] = []
        for body in trace.source.producers[culprit.tensor].bodies:
            self._ends += body.outputs
            for node in body.walk():
                self._ends += (name for inner in node.bodies for name in inner.outputs)
                for name in filter(None, node.outputs):
                    self._makers.setdefault(name, []).append(node)

    def in_graph(
        self, wrong: tuple[Graph, Sample], right: tuple[Graph, Sample] | None
    ) -> InnerFault | None:
        """Against the graph before the faulty step or, without one, the source's runtime."""
        recorder = self._record(*wrong)
        expected = self._record(*right).vectors() if right else self._from_the_source(recorder)
        faults = self._without_the_harmless(list(self._compare(recorder, expected)))
        if first := next((fault for fault in faults if fault.diff.differs), None):
            least = self._culprit.tolerance.limit / GROWTH
            least = max(least, min(first.diff.error, 1) / GROWTH)
            return next(fault for fault in faults if fault.diff.error > least or fault is first)
        return None

    def when_rounded(self, graph: Graph, compute: Compute) -> InnerFault | None:
        exact = self._record(graph, self._trace.sample).vectors()
        faults = list(self._compare(self._record(graph, self._trace.sample, compute), exact))
        return next((f for f in self._without_the_harmless(faults) if f.diff.differs), None)

    def in_file(self, again: Replay, session: RemoteSession) -> InnerFault | None:
        """The innermost graphs come first, since their faults show in those around them too."""
        recorded = self._record(again.graph, self._trace.sample).calls
        for body, calls in sorted(recorded.items(), key=lambda item: -item[1][0].depth):
            with suppress(Error, RuntimeFailure):
                if fault := self._in_body(body, calls, again, session):
                    return fault
        return None

    def _record(self, graph: Graph, sample: Sample, compute: Compute = Node.evaluate) -> Recorder:
        self._trace.context.progress("blaming: looking into nested graphs")
        recorder = Recorder(self._makers, compute)
        evaluate_up_to(self._culprit.tensor, graph, self._trace, sample, True, recorder)
        return recorder

    def _from_the_source(self, recorder: Recorder) -> Mapping[str, Array]:
        names = list(dict.fromkeys(event.tensor for event in recorder.events))
        try:
            values = self._trace.reference.samples(names, self._trace.sample.feeds, names)[0].values
        except (RuntimeFailure, Error):
            return {}
        return {name: values[name].ravel() for name in names if name in values}

    def _compare(self, recorder: Recorder, expected: Mapping[str, Array]) -> Iterator[InnerFault]:
        """In the order of computing."""
        offsets: Counter[str] = Counter()
        for event in recorder.events:
            if (name := event.tensor) in expected:
                got, start = event.values.ravel(), offsets[name]
                right = expected[name][start : start + got.size]
                offsets[name] += got.size
                self.was_compared = True
                got = got[: right.size]
                if got.dtype.kind != "f":  # Exact, but for what f64 has rounded.
                    got, right = (_as_integers(array) for array in (got, right))
                diff = self._diff(name, got, right)
                yield InnerFault(self._maker(name, event.node), diff, right, event.place)

    def _without_the_harmless(self, faults: list[InnerFault]) -> list[InnerFault]:
        """Leave out the wrong tensors from which no chain of wrong ones leads to an output."""
        wrong = {fault.diff.tensor for fault in faults if fault.diff.differs}
        right = {fault.diff.tensor for fault in faults} - wrong
        leading, pending = set(), list(self._ends)
        while pending:
            if (name := pending.pop()) not in leading and name not in right:
                leading.add(name)
                pending += (read for maker in self._makers.get(name, ()) for read in maker.reads)
        harmless = wrong - leading if wrong & leading else set()
        return [fault for fault in faults if fault.diff.tensor not in harmless]

    def _in_body(
        self, body: Graph, calls: Sequence[Call], again: Replay, session: RemoteSession
    ) -> InnerFault | None:
        model, tensors = self._as_model(body)
        if not tensors:
            return None
        file, outputs = again.write(model), list(tensors)
        runs = [
            (dict(zip(model.input_types, call.inputs, strict=True)), evaluate(model, call.inputs))
            for call in calls
        ]

        def first_among(names: Sequence[str]) -> InnerFault | None:
            session.load(file, Interface(model.input_types, names))
            for call, (feeds, arrays) in zip(calls, runs, strict=True):
                expected = dict(zip(outputs, arrays, strict=True))
                for output, got in zip(names, session.run(feeds), strict=True):
                    (name, node), right = tensors[output], expected[output]
                    if (diff := self._diff(name, got, right)).differs:
                        # Fed what comes before, a second opinion has only this node to run.
                        fed = {key: expected[key] for key in outputs[: outputs.index(output)]}
                        question = Question(file, feeds | fed, output, right, diff.tolerance)
                        maker = self._maker(name, node)
                        return InnerFault(maker, diff, right, call.place, question)
            return None

        fault, self.was_compared = first_among(outputs), True
        results = {node.sources[0].node for node in body.outputs}
        ends = [output for output, (_, node) in tensors.items() if node in results]
        if not fault and ends and first_among(ends):
            if fault := next(filter(None, (first_among([name]) for name in outputs)), None):
                fault.is_hidden = True
        return fault

    def _as_model(self, body: Graph) -> tuple[Graph, dict[str, tuple[str, Node]]]:
        """A copy whose outputs are the named tensors, with the name and the node of each."""
        model = body.copy()
        tensors: dict[str, tuple[str, Node]] = {}
        pairs = list(zip(body.nodes(), model.nodes(), strict=True))
        for result in list(model.outputs):
            model.remove(result)
        for index, node in enumerate(model.inputs):
            node.name = f"input {index}"
        for original, node in pairs:
            for port in node.out_ports:
                name = next(filter(self._makers.__contains__, port.names), "")
                port.names = []
                is_array = type(port.type) is TensorType
                if name and is_array and not isinstance(node.op, Constant | Parameter):
                    output = Builder(model).result(f"output {len(tensors)}", port)
                    tensors[output.name] = name, original
        model.prune()
        return model, tensors

    def _diff(self, name: str, got: Array, expected: Array) -> TensorDiff:
        tolerance = self._culprit.tolerance
        if got.size == expected.size:
            got = got.reshape(expected.shape).astype(expected.dtype)
        return TensorDiff(name, measure(got, expected, tolerance), tolerance)

    def _maker(self, tensor: str, node: Node) -> SourceNode:
        """Two branches may use one name."""
        makers = self._makers[tensor]
        return next((maker for maker in makers if maker.name in node.origin), makers[0])


def _as_integers(array: Array) -> Array:
    return np.clip(array.astype(np.float64), -(2**62), 2**62).astype(np.int64)
