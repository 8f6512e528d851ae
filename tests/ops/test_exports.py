import graphport_ops as ops
from graphport import Op, modules_of


def test_every_operator_is_exported():
    defined = {
        name
        for module in (*modules_of("graphport_ops"), *modules_of("graphport_ops.operators"))
        for name, item in vars(module).items()
        if isinstance(item, type) and issubclass(item, Op) and item.__module__ == module.__name__
    }
    assert {name for name in defined if not name.startswith("_")} <= set(ops.__all__)
