"""A variable that is set once."""

from graphport import Op, OutPort, TensorType, emitter
from graphport_openvino.ir.syntax import shape_text
from graphport_openvino.layer import Layer


class Remembered(Op):
    """What its input was on the first call after a reset. The writer adds the Assign."""

    variable: str

    def infer(self, first: OutPort) -> TensorType:
        return first.type


@emitter(Remembered)
def remembered(op: Remembered, first: OutPort) -> Layer:
    data = {"variable_id": op.variable, "variable_type": first.dtype.name}
    return Layer("ReadValue", 6, data | {"variable_shape": shape_text(first.dims)})
