"""Running an ONNX file on the evaluator of the onnx package, which is slow but has every kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphport import Array, Context, Interface
from graphport_onnx.cutting import cut
from graphport_onnx.messages import SCHEMA, text
from graphport_onnx.reader import read_model
from graphport_onnx.values import read_type


class ReferenceSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        import onnx
        from onnx.reference import ReferenceEvaluator

        read_model(path, context)  # It refuses weights that are outside the model's folder.
        whole = SCHEMA.new("Model")
        whole.ParseFromString(path.read_bytes())
        graph = whole.graph
        weights = {tensor.name for tensor in graph.initializer}
        self._types = {text(i.name): read_type(i) for i in graph.input if i.name not in weights}
        inner = frozenset(text(name) for node in graph.node for name in node.output)
        own = Interface(dict(self._types), [text(info.name) for info in graph.output], inner)
        if wanted:
            absent = wanted.optional - inner - wanted.inputs.keys()
            wanted = replace(wanted, outputs=[n for n in wanted.outputs if n not in absent])
        self.interface = wanted or own
        self._fetched = cut(graph, self.interface, self._types)
        model = onnx.load_model_from_string(whole.SerializeToString())
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
        self._evaluator = ReferenceEvaluator(model)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        typed = {name: feeds[name].astype(self._types[name].dtype.numpy) for name in feeds}
        with np.errstate(all="ignore"):
            return list(map(np.asarray, self._evaluator.run(self._fetched, typed)))

    resume = run
