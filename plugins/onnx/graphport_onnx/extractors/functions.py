"""Operators that ONNX defines as functions of others. The `onnx` package has their bodies."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphport import (
    Builder,
    Extraction,
    ModelError,
    OutPort,
    SourceGraph,
    SourceNode,
    Symbol,
    TensorType,
    UnsupportedError,
    extractor,
)
from graphport_onnx.messages import SCHEMA
from graphport_onnx.reader import Frame, GraphReader
from graphport_onnx.values import value_info


@extractor("Shrink", since=9)
@extractor("ThresholdedRelu", since=10)
@extractor("Celu", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", since=12)
@extractor("Bernoulli", since=15)
@extractor("BlackmanWindow", "HammingWindow", "HannWindow", since=17)
@extractor("CenterCropPad", since=18)
@extractor("Swish", since=24)
@extractor("CausalConvWithState", "LinearAttention", since=27)
@extractor("SwiGLU", since=28)
@extractor("GeGLU", "GroupedMatMul", "LogCumSumExp", "Pack", "Unpack", since=29)
def function(
    b: Builder, *inputs: OutPort | None, node: Extraction, **attributes: Any
) -> list[OutPort]:
    source = node.source
    names = [f"input{index}" if port else "" for index, port in enumerate(inputs)]
    results = [f"{source.name}#{i}" if name else "" for i, name in enumerate(source.outputs)]
    call = SourceNode(source.name, source.op_type, names, results, attributes, source.version)
    body, proto, version = _definition(call, [_stated(p) if p else None for p in inputs])
    frame = Frame({"": version})
    nodes = GraphReader(Path(), node.context).call(body, call, frame.attributes_of(proto), frame)
    wanted = [name for index, name in enumerate(results) if node.uses_output(index)]
    graph = SourceGraph(list(filter(None, names)), wanted, nodes)
    ports = dict(zip(wanted, node.inline(graph, list(filter(None, inputs))), strict=True))
    # Nothing reads the outputs that were not built, so any port can hold their places.
    return [ports.get(name) or b.constant(0) for name in results]


def _stated(port: OutPort) -> TensorType:
    """The type that a body may rely on."""
    if port.shape is None or not port.node.graph.resizable or port.constant is not None:
        return port.type
    return TensorType(port.dtype, tuple(Symbol() for _ in port.shape))


def _definition(call: SourceNode, types: Sequence[TensorType | None]) -> tuple[Any, Any, int]:
    """The function for a call, the call with every attribute, and the opset of the function."""
    remedy = "Run 'pip install --upgrade onnx'."
    try:
        import onnx  # Takes over a second, so only models with these operators pay for it.
    except ImportError:
        cause = "its definition is in the onnx package, which is not installed"
        raise UnsupportedError(cause, remedy) from None
    if onnx.defs.onnx_opset_version() < call.version:
        raise UnsupportedError(
            f"onnx {onnx.__version__} does not define opset {call.version}", remedy
        )
    schema = onnx.defs.get_schema(call.op_type, call.version)
    proto = onnx.helper.make_node(call.op_type, call.inputs, call.outputs)
    for name, value in call.attributes.items():
        if name not in schema.attributes:
            raise UnsupportedError(f"the attribute '{name}' is not supported")
        kind = int(schema.attributes[name].type)
        try:
            proto.attribute.append(onnx.helper.make_attribute(name, value, attr_type=kind))
        except TypeError:
            raise ModelError(f"the attribute '{name}' has the wrong type") from None
    for name, declared in schema.attributes.items():
        if name not in call.attributes and declared.required:
            raise ModelError(f"the required attribute '{name}' is missing")
        if name not in call.attributes and declared.default_value.type:
            proto.attribute.append(declared.default_value)
    if not all([*types, *[None] * schema.min_input][: schema.min_input]):
        raise ModelError(f"it needs its first {schema.min_input} inputs")

    dependent = schema.context_dependent_function_opset_versions
    versions = sorted(dependent or schema.function_opset_versions)
    version = max((v for v in versions if v <= call.version), default=versions[0])
    if dependent:
        stated = [value_info("", type).type.SerializeToString() if type else b"" for type in types]
        try:
            body = schema.get_context_dependent_function_with_opset_version(
                version, proto.SerializeToString(), stated
            )
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"ONNX defines no result for it ({error})") from None
    else:
        body = schema.get_function_with_opset_version(version)
    if not body:
        given = ", ".join(str(type) for type in types if type)
        raise UnsupportedError(f"ONNX has no definition of it for {given} and these attributes")
    parsed = SCHEMA.new("Function").FromString(body)
    return parsed, proto, version
