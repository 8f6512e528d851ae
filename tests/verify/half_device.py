"""A plugin that stands in for a device that computes in f16, which few test machines have.

For `--device HALF`, it has onnxruntime round what each node gives to f16.
"""

import dataclasses
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

import graphport
from graphport_onnx.plugin import is_onnx
from graphport_onnx.runner import OnnxSession


def round_results(graph):
    floats = {
        info.name
        for info in (*graph.value_info, *graph.output)
        if info.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    for index, node in reversed(list(enumerate(graph.node))):
        for attribute in node.attribute:
            if attribute.HasField("g"):
                round_results(attribute.g)
        if (name := node.output[0]) in floats:
            node.output[0], half = f"{name} exact", f"{name} half"
            down = helper.make_node("Cast", node.output[:1], [half], to=TensorProto.FLOAT16)
            graph.node.insert(index + 1, down)
            graph.node.insert(index + 2, helper.make_node("Cast", [half], [name], to=1))


def open_session(path, wanted, context):
    if context.options["device"] != "HALF":
        return OnnxSession(path, wanted, context)
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    round_results(model.graph)
    plain = (("graph_optimization_level", "ORT_DISABLE_ALL"),)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := Path(folder, path.name))
        session = OnnxSession(file, wanted, context.scratch(device=None, runtime_options=plain))
    session.interface = dataclasses.replace(session.interface, device="HALF", precision="f16")
    return session


@graphport.hookimpl
def graphport_runners():
    return [graphport.Runner("onnxruntime", is_onnx, open_session, "onnxruntime", "", True)]
