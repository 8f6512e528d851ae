"""Running an ONNX file on onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Array, Context, Interface, TensorType, UsageError
from graphport_onnx.attention_masks import is_masked_attention, raise_lowest_masks
from graphport_onnx.cutting import cut
from graphport_onnx.messages import PRODUCER, SCHEMA, text
from graphport_onnx.nested_values import expose, nested_names
from graphport_onnx.providers import Provider
from graphport_onnx.reader import read_model
from graphport_onnx.values import read_type

# Our own files are written around these rewrites, which would change what a source computes.
_FAULTY_OPTIMIZERS = (
    *("LayerNormFusion", "LayerNormFusionL1", "LayerNormFusionL2", "SimplifiedLayerNormFusion"),
    *("DivMulFusion", "FuseReluClip", "MatmulTransposeFusion", "GatherToSliceFusion"),
    *("DoubleQDQPairsRemover", "WeightBiasQuantization"),
)


class OnnxSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        as_deployed = bool(context.options.get("device"))
        if not as_deployed:
            # By default it would multiply by 4-bit weights in 8-bit arithmetic.
            options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
        for file in context.options["onnxruntime_extensions"]:
            _add_extension(options, file)
        parsed = read_model(path, context)
        graph = parsed.graph
        disabled = (
            [] if as_deployed or parsed.producer_name == PRODUCER else list(_FAULTY_OPTIMIZERS)
        )
        if disabled:
            # Without VNNI, it would saturate the sums of u8 times i8.
            options.add_session_config_entry("session.x64quantprecision", "1")
        provider = Provider(onnxruntime, options, context)
        weights = {tensor.name for tensor in graph.initializer}
        self._types = {text(i.name): read_type(i) for i in graph.input if i.name not in weights}
        inner = frozenset(text(name) for node in graph.node for name in node.output)
        self._carried = {} if wanted else _carried(graph)
        self._state: dict[str, Array] = {}
        outputs = [name for name in _output_names(graph) if name not in self._carried]
        interface = wanted or Interface(self._types, outputs, inner)
        self._fetched = interface.outputs
        model: str | bytes = str(path)
        misread = bool(disabled) and any(map(is_masked_attention, graph.node))
        if wanted and (misread or not _serves(graph, self._types, wanted)):
            whole = SCHEMA.new("Model")
            whole.ParseFromString(path.read_bytes())
            if misread:
                raise_lowest_masks(whole.graph)
            nested = (wanted.optional - inner).intersection(nested_names(graph))
            vectors = expose(whole, sorted(nested)) if nested else {}
            absent = wanted.optional - inner - nested - wanted.inputs.keys()
            absent -= {text(name) for name in weights}
            interface = replace(wanted, outputs=[n for n in wanted.outputs if n not in absent])
            fetched = [vectors.get(name, name) for name in interface.outputs]
            self._fetched = cut(whole.graph, replace(wanted, outputs=fetched), self._types)
            model = whole.SerializeToString()
            del whole  # It holds a copy of the weights.
            folder_key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder_key, str(path.absolute().parent))
        self._session = onnxruntime.InferenceSession(
            model, options, [provider.entry], disabled_optimizers=disabled
        )
        precision = provider.precision_of(self._session)
        self.interface = replace(interface, device=provider.device, precision=precision)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        self._state = {}
        return self.resume(feeds)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        typed = {n: feeds[n].astype(self._types[n].dtype.numpy, copy=False) for n in feeds}
        results = self._session.run([*self._fetched, *self._carried], typed | self._state)
        arrays, count = list(map(np.asarray, results)), len(self._fetched)
        self._state = dict(zip(self._carried.values(), arrays[count:], strict=True))
        return arrays[:count]


def _add_extension(options: Any, file: Path) -> None:
    try:
        options.register_custom_ops_library(str(file))
    except Exception as error:
        cause = f"onnxruntime cannot load it: {str(error).rpartition(' : ')[2]}"
        remedy = "Give --onnxruntime-extension a library that exports RegisterCustomOps."
        raise UsageError(cause, remedy).at(file=file) from None


def _output_names(graph: Any) -> list[str]:
    return [text(info.name) for info in graph.output]


def _carried(graph: Any) -> dict[str, str]:
    """For each output `X.next` of a variable, its input `X`, which has a default."""
    optional = {info.name for info in graph.input} & {tensor.name for tensor in graph.initializer}
    inputs = {f"{text(name)}.next": text(name) for name in optional}
    return {name: inputs[name] for name in _output_names(graph) if name in inputs}


def _serves(graph: Any, own: Mapping[str, TensorType], wanted: Interface) -> bool:
    """Whether the file, as it is, takes these inputs and gives these outputs."""
    if own.keys() != wanted.inputs.keys() or set(wanted.outputs) != set(_output_names(graph)):
        return False
    for name, type in own.items():
        sizes = zip(type.shape or (), wanted.inputs[name].shape or (), strict=False)
        if any(isinstance(stated, int) and stated != size for stated, size in sizes):
            return False
    return True
