"""Old runtimes take fixed shapes only, which a user may change before loading."""

import graphport_ops as ops
from graphport import Context, Graph, Symbol, UnsupportedError
from graphport_openvino.old.dialects import IR10, Dialect, dialect_of
from graphport_openvino.old.resizing import holds_at_any_size


def check_shapes(graph: Graph, context: Context) -> None:
    dialect = dialect_of(context)
    require_static_inputs(graph, dialect)
    if graph.resizable and dialect is not IR10:
        for node in graph.walk(ops.Interpolate):
            if not holds_at_any_size(node.op_as(ops.Interpolate), node.sources[1]):
                context.warn(
                    f"{node.label} is exact at the present size, but after a reshape "
                    f"{dialect.title} may sample it elsewhere; keep the ratio of its sizes"
                )


def require_static_inputs(graph: Graph, dialect: Dialect) -> None:
    flags = []
    for name, type in graph.input_types.items():
        if type.size is None:
            shape = ["SIZES"] if type.shape is None else type.shape
            listed = ",".join("N" if isinstance(size, Symbol) else str(size) for size in shape)
            flags.append(f"--input '{name}[{listed}]'")
    if flags:
        raise UnsupportedError(
            f"{dialect.title} needs fixed shapes, but this model's inputs are dynamic",
            f"Give {' '.join(flags)} with the sizes filled in, or use --to ir11.",
        )
