"""Planting one seeded fault in a graph, such as a converter's bug would leave."""

import typing

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Constant, Parameter, Result, Tensor

LOOKALIKES = {
    ops.Add: ops.Subtract,
    ops.Subtract: ops.Add,
    ops.Multiply: ops.Add,
    ops.Divide: ops.Multiply,
    ops.Relu: ops.Abs,
    ops.Sigmoid: ops.Tanh,
    ops.Tanh: ops.Softsign,
    ops.Gelu: ops.Relu,
    ops.Swish: ops.HardSwish,
    ops.Sqrt: ops.Abs,
    ops.Sin: ops.Cos,
    ops.Maximum: ops.Minimum,
    ops.Minimum: ops.Maximum,
    ops.Floor: ops.Ceiling,
}


def pick(random, items):
    items = list(items)
    return items[random.integers(len(items))] if items else None


def computing(graph):
    """The nodes that compute floats from the model's inputs."""
    return [
        node
        for node in graph.walk()
        if not isinstance(node.op, Constant | Parameter | Result)
        and node.out_ports
        and node.out_port().dtype.is_float
        and node.out_port().constant is None
        and not node.op.bodies
    ]


def weights(graph, least, most=np.inf):
    """The connections that take a constant of floats or bytes, of a size in this range."""
    return [
        port
        for node in graph.walk()
        for port in node.in_ports
        if (tensor := port.source.constant) is not None
        and (tensor.dtype.is_float or (tensor.dtype.bits == 8 and tensor.size > 64))
        and tensor.dtype is not graphport.DType.boolean
        and least <= tensor.size <= most
        and node.out_ports
        and node.out_port().constant is None
    ]


def edit(port, change):
    array = np.array(port.source.constant.array())
    change(array)
    port.connect(port.node.builder().constant(Tensor.of(array)))
    return port.node


def few_weights(graph, random):
    """Three values of a weight are off by its root mean square."""

    def change(array):
        size = np.sqrt(np.mean(np.square(array, dtype=np.float64))) or 1
        places = random.choice(array.size, 3, replace=False)
        array.flat[places] = (array.flat[places] + size * random.choice([-1, 1], 3)).astype(
            array.dtype
        )

    return (port := pick(random, weights(graph, 8))) and edit(port, change)


def swapped_rows(graph, random):
    """Two rows or channels of a weight have changed places."""

    def change(array):
        rows = np.moveaxis(array, pick(random, np.flatnonzero(np.array(array.shape) > 1)), 0)
        pair = random.choice(len(rows), 2, replace=False)
        rows[pair] = rows[pair[::-1]]

    return (port := pick(random, weights(graph, 2))) and edit(port, change)


def other_number(value):
    """Half of it. An epsilon or a zero becomes 1e-3, which is Keras's epsilon."""
    return 1e-3 if abs(value) < 1e-4 else value / 2


def scalar(graph, random):
    """A scalar constant is another."""

    def change(array):
        array[...] = other_number(float(array.flat[0]))

    return (port := pick(random, weights(graph, 1, 1))) and edit(port, change)


def other_values(op, name, value):
    annotation = next(
        c.__annotations__[name]
        for c in type(op).__mro__
        if name in vars(c).get("__annotations__", ())
    )
    if isinstance(value, bool):
        yield {name: not value}
    elif isinstance(value, float) and np.isfinite(value):
        yield {name: other_number(value)}
    elif isinstance(value, str):
        yield from ({name: other} for other in typing.get_args(annotation) if other != value)
    elif name == "axis":
        yield from ({name: value + step} for step in (-1, 1))
    elif name == "order":
        yield {name: (*value[:-2], *value[-2:][::-1])}
    elif name == "pads_begin" and any(value):  # The same padding, all at the end.
        ends = tuple(a + b for a, b in zip(value, op.pads_end, strict=True))
        yield {name: (0,) * len(value), "pads_end": ends}


def attribute(graph, random):
    """A flag, a mode, an axis, a number or the padding of a node is another."""
    choices = [
        (node, change)
        for node in computing(graph)
        for name, value in node.op.attributes.items()
        for change in other_values(node.op, name, value)
    ]
    if choice := pick(random, choices):
        choice[0].op = choice[0].op.replace(**choice[1])
        return choice[0]
    return None


def operator(graph, random):
    """A node has a similar operator."""
    if node := pick(random, (n for n in computing(graph) if type(n.op) in LOOKALIKES)):
        node.op = LOOKALIKES[type(node.op)]()
    return node


def swapped_inputs(graph, random):
    """Two inputs of a node, whose order matters, have changed places."""
    choices = [
        (first, second)
        for node in computing(graph)
        for first, second in zip(node.in_ports, node.in_ports[1:], strict=False)
        if not node.op.commutative
        and first.source is not second.source
        and first.source.dtype.is_float
        and (
            first.source.type == second.source.type or isinstance(node.op, ops.Binary | ops.Concat)
        )
    ]
    if not (pair := pick(random, choices)):
        return None
    sources = [port.source for port in pair]
    for port, source in zip(pair, sources[::-1], strict=True):
        port.connect(source)
    return pair[0].node


def dropped_node(graph, random):
    """A node's first input takes the place of its result."""
    idle = (ops.Identity, ops.Convert, ops.Reshape, ops.Broadcast)
    choices = (
        node
        for node in computing(graph)
        if len(node.out_ports) == 1 and node.sources and not isinstance(node.op, idle)
        if node.sources[0].type == node.out_port().type
    )
    if node := pick(random, choices):
        node.replace_with(node.sources[0])
    return node


def is_harmless(kind, node, source):
    """Whether algebra shows that a planted fault changes nothing."""
    if kind is attribute and isinstance(node.op, ops.Grouped | ops.Pool):
        before = [n for n in source.walk(type(node.op)) if n.name == node.name]
        return len(before) == 1 and has_same_windows(before[0], node)
    if kind is attribute and isinstance(node.op, ops.DepthToSpace):
        return node.out_port().shape[1] == 1  # With one channel, both modes are the same.
    if kind is attribute and isinstance(node.op, ops.Transpose):
        return [node.sources[0].shape[axis] for axis in node.op.order[-2:]] == [1, 1]
    changes_bias = kind in (few_weights, swapped_rows, operator, dropped_node)
    twins = [n for n in source.walk(ops.Add) if n.name == node.name]
    return (
        changes_bias
        and len(twins) == 1
        and is_key_bias(twins[0])
        and is_biased_alike(kind, twins[0])
    )


def has_same_windows(a, b):
    """Whether two nodes differ only in how they spell one padding."""
    spelling = {"auto_pad", "pads_begin", "pads_end", "ceil_mode"}
    if any(
        b.op.attributes[n] != value for n, value in a.op.attributes.items() if n not in spelling
    ):
        return False
    kernel = a.op.kernel if isinstance(a.op, ops.Pool) else a.sources[1].shape[2:]
    sizes = a.sources[0].shape[2:]
    if all(isinstance(size, int) for size in sizes):
        same = a.op.windows(kernel, sizes) == b.op.windows(kernel, sizes)
        return same and a.out_port().shape[2:] == b.out_port().shape[2:]
    # Without strides, the padding is the same at every size.
    sizes = [max(kernel) * 100] * len(kernel)
    return set(a.op.strides) <= {1} and a.op.windows(kernel, sizes) == b.op.windows(kernel, sizes)


def is_biased_alike(kind, node):
    """Whether the fault only puts another constant in the bias's place."""
    constants = [port.constant is not None for port in node.sources]
    return constants == [False, True] or (any(constants) and kind in (few_weights, swapped_rows))


def is_key_bias(node):
    """A bias of attention's keys adds one number to a row of scores, which Softmax ignores."""
    bias = next((port for port in node.sources if port.constant is not None), None)
    port, is_scores = node.out_port(), False
    while bias and bias.rank == 1:
        users = [c for c in port.consumers if not c.node.op.reads_shape]
        if len(users) != 1:
            break
        user, op = users[0].node, users[0].node.op
        is_scaling = isinstance(op, ops.Multiply | ops.Divide) and user.sources[1].type.size == 1
        if isinstance(op, ops.Softmax):
            return is_scores and op.axis in (-1, port.rank - 1)
        if isinstance(op, ops.Attention):
            return users[0].index == 1 and not op.soft_cap
        if isinstance(op, ops.MatMul) and users[0].index == 1 and not is_scores:
            is_scores = True
        elif not (
            is_scaling or isinstance(op, ops.Add if is_scores else ops.Reshape | ops.Transpose)
        ):
            break
        port = user.out_port()
    return False


KINDS = (few_weights, attribute, swapped_inputs, dropped_node, swapped_rows, operator, scalar)


def plant(source, kind, random):
    """A copy with a fault that keeps the outputs' types, and the node that has it; or nothing."""

    def looks(graph):
        types = graph.output_types.values()
        return [
            (t.dtype, t.shape and [n if isinstance(n, int) else None for n in t.shape])
            for t in types
        ]

    for _ in range(5):
        graph = source.copy()
        try:
            if not (node := kind(graph, random)):
                return None
            for owner in graph.walk():
                if owner.op.bodies:
                    owner.op = owner.op.replace()  # Has its bodies inferred again.
            graph.infer()
        except graphport.Error:
            continue
        if looks(graph) == looks(source):
            return graph, node
    return None
