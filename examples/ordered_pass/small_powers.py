"""A transform with a place in the order: small whole powers become multiplications."""

import graphport
import graphport_ops as ops
from graphport import Builder, Decline, IfPresent, Match, OutPort, patterns

POWER = patterns.op(ops.Power, patterns.value("x"), patterns.constant(name="exponent"))


# By its name alone this pass would run first. It has to wait for the pass that makes a Power of
# Caffe's layer, and it asks to run before complex numbers are split into their parts, which that
# pass can do for a product but not for a power. IfPresent allows for a missing Caffe plugin.
@graphport.replacement(
    "as-products",
    POWER,
    phase="front",
    run_after=[IfPresent("power-to-eltwises")],
    run_before=["complex-numbers"],
)
def as_products(b: Builder, match: Match) -> OutPort:
    """Write x ** 2, x ** 3 and x ** 4 as products."""
    x, exponent = match["x"], match["exponent"]
    value = exponent.value if exponent.shape == () else None
    if value is None or value not in (2, 3, 4):
        raise Decline("the exponent is not the scalar 2, 3 or 4")
    square = b.add(ops.Multiply(), x, x)
    return square if value == 2 else b.add(ops.Multiply(), square, x if value == 3 else square)


@graphport.hookimpl
def graphport_passes() -> list[graphport.Pass]:
    return [as_products]
