"""Refusing the nodes at which one sample of a batch would affect another, or be lost."""

from collections.abc import Container, Iterable, Sequence

import graphport_ops as ops
from graphport import Builder, Dim, Error, Graph, Node, OutPort, Parameter, Symbol, dims
from graphport.dims import product
from graphport_transforms.interface.batch_arithmetic import INDEXING, BatchArithmetic
from graphport_transforms.interface.batch_symbol import axes_with, axis_with, cannot_change, divides

_ON_IMAGES = (ops.GridSample, ops.DepthToSpace, ops.SpaceToDepth)


class IndependenceCheck:
    """Follows the samples through nodes that are visited in order."""

    def __init__(self, batch: Symbol, batch_sized: Container[OutPort]) -> None:
        self._batch, self._batch_sized = batch, batch_sized
        self._outer: dict[OutPort, Dim | None] = {}
        self._numbered: set[OutPort] = set()
        """The ports that are computed from the samples' positions in the batch."""

    def outer(self, port: OutPort) -> Dim | None:
        """How often its batch axis runs through the samples, where that is known."""
        axis = axis_with(self._batch, port)
        return 1 if axis is not None and port.dims[axis] == self._batch else self._outer.get(port)

    def all_of(self, b: Builder, size: OutPort) -> OutPort:
        """The index of each sample."""
        indices = b.add(ops.Range(), 0, size, 1)
        self._numbered.add(indices)
        return indices

    def visit(self, node: Node) -> None:
        if node.op.reads_shape:
            return
        self._follow_positions(node)
        batched = [port for port in node.sources if axes_with(self._batch, port)]
        for port in node.out_ports:
            if len(axes := axes_with(self._batch, port)) > 1 or any(
                divides(self._batch * self._batch, port.dims[axis]) for axis in axes
            ):
                raise cannot_change(f"{node.op.type_name} pairs each sample with every other")
        if not batched:
            return
        self._require_kept(node)
        if self._mixes(node):
            raise _mixing(node)
        for port in node.out_ports:
            if (axis := axis_with(self._batch, port)) is not None:
                self._outer[port] = self._outer_of(node, batched, port, axis)
        # A loop that knows the size of the batch takes the samples one by one.
        if not isinstance(node.op, ops.Loop) or not any(
            p in self._batch_sized for p in node.sources
        ):
            for body in node.op.bodies.values():
                self._visit_body(node, body.copy())

    def _visit_body(self, owner: Node, body: Graph) -> None:
        """With the types of the first loop iteration: the general ones may not show the batch."""
        values = owner.sources[1 + isinstance(owner.op, ops.Loop) :]
        for inner, given in zip(body.inputs[::-1], values[::-1], strict=False):
            inner.op = Parameter(type=given.type)
            self._outer[inner.out_port()] = self.outer(given)
            if given in self._numbered:
                self._numbered.add(inner.out_port())
        body.infer()
        nodes = [n for n in body.nodes() if n.is_used and not isinstance(n.op, Parameter)]
        for inner in nodes:
            self.visit(inner)
        arithmetic = BatchArithmetic(self._batch, old=1)
        for inner in nodes:
            sources = inner.sources
            arithmetic.visit(inner)
            if inner.sources != sources:  # It needs the former size, but this body is a copy.
                raise cannot_change(f"{inner.op.type_name} depends on the size of the batch")

    def _follow_positions(self, node: Node) -> None:
        op, sources = node.op, node.sources
        numbered = [port in self._numbered for port in sources]
        if isinstance(op, ops.Binary) and any(numbered) and node.out_port().dtype.is_float:
            others = (port for port in sources if port not in self._numbered)
            if any(axes_with(self._batch, port) for port in others):
                raise cannot_change(f"{op.type_name} depends on a sample's position in the batch")
        if isinstance(op, INDEXING):
            del numbered[1]
        counts_up = isinstance(op, ops.Range) and any(port in self._batch_sized for port in sources)
        if counts_up or any(numbered):
            self._numbered.update(node.out_ports)

    def _require_kept(self, node: Node) -> None:
        """A node that loses the batch mixes the samples, or drops all but some."""
        given = {size for source in node.sources for size in source.shape or ()}
        for port in node.out_ports:
            if port.shape is None or axes_with(self._batch, port):
                return
            # Inference gave up on a size, which may be the batch.
            if any(size not in given and dims.may_equal(size, 2**40) for size in port.shape):
                return
        raise cannot_change(f"{node.op.type_name} gives {node.out_port().type} for any batch")

    def _mixes(self, node: Node) -> bool:
        op, (x, *rest) = node.op, node.sources
        if isinstance(op, ops.Elementwise | ops.Broadcast):
            return any(self._stretched(port, node.out_port()) for port in node.sources)
        if isinstance(op, ops.Concat):
            parts = [port for port in node.sources if port.shape is not None]
            filled = [port for port in parts if port.dims[op.axis] != 0]
            return len({op.axis % p.rank in axes_with(self._batch, p) for p in filled}) > 1
        if isinstance(op, ops.Attention) and set(axes_with(self._batch, rest[0])) - {0, 1}:
            return True
        if (axis := axis_with(self._batch, x)) is None:
            return False
        if isinstance(op, INDEXING):
            return rest[0] not in self._numbered and self._indexes_rows(node, axis)
        if isinstance(op, ops.Split) and op.axis % x.rank == axis:
            return not self._whole_runs(x, axis, (port.dims[axis] for port in node.out_ports))
        if isinstance(op, ops.Slice):
            return self._cuts_runs(node, axis)
        if isinstance(op, ops.Pad | ops.Interpolate | ops.AreaResize):
            moved = isinstance(op, ops.Pad) and _entry(rest[0], axis) != 0
            return moved or (node.out_port().shape or x.dims)[axis] != x.dims[axis]
        return axis in [each % x.rank for each in _combined_axes(node)]

    def _stretched(self, x: OutPort, y: OutPort) -> bool:
        """Whether the batch is broadcast against a fixed size, which it may have by chance."""
        axis = axis_with(self._batch, x)
        if axis is None or y.shape is None or y.rank < x.rank:
            return False
        return isinstance(y.dims[axis - x.rank], int)

    def _indexes_rows(self, node: Node, axis: int) -> bool:
        op, (x, indices, *_) = node.op, node.sources
        if isinstance(op, ops.Gather):
            return op.axis % x.rank == axis
        if isinstance(op, ops.GatherElements | ops.ScatterElements):
            return op.axis % x.rank == axis or indices.type.size is not None
        first = op.batch_dims if isinstance(op, ops.GatherND) else 0
        count = indices.dims[-1] if indices.shape else None
        # The number of indices is open where they are found at run time, as NonZero finds them.
        found = indices.type.size is None and not axes_with(self._batch, indices)
        return isinstance(count, int) and first <= axis < first + count and not found

    def _cuts_runs(self, node: Node, axis: int) -> bool:
        x, *bounds, axes = node.sources
        listed = [each % x.rank for each in axes.ints() or ()]
        if axis not in listed:
            return False
        start, stop, step = (_entry(port, listed.index(axis)) for port in bounds)
        inside = [n for n in (start, stop) if abs(dims.bounds(n)[0]) < ops.TO_THE_END]
        return step != 1 or not self._whole_runs(x, axis, inside)

    def _whole_runs(self, x: OutPort, axis: int, sizes: Iterable[Dim]) -> bool:
        """Whether each size takes in all samples alike."""
        run = x.dims[axis] // outer if (outer := self.outer(x)) else self._batch
        return all(divides(run, size) for size in sizes)

    def _outer_of(
        self, node: Node, batched: Sequence[OutPort], port: OutPort, axis: int
    ) -> Dim | None:
        op, x, size = node.op, batched[0], port.dims[axis]
        known = [
            (p.dims[axes_with(self._batch, p)[0]], outer)
            for p in batched
            if (outer := self.outer(p))
        ]
        if isinstance(op, ops.Reshape):
            return self._reshaped(node, x, port, axis)
        if isinstance(op, ops.Tile | ops.Split | ops.Slice) or (
            isinstance(op, ops.Concat) and op.axis % port.rank == axis
        ):
            runs = {whole // outer for whole, outer in known}
            # Runs of several lengths are safe only where nothing needs a sample's rows together.
            return size // (runs.pop() if len(runs) == 1 else self._batch) if known else None
        outers = {outer for whole, outer in known if whole == size}
        if len(outers) > 1 and all(isinstance(outer, int) for outer in outers):
            raise _mixing(node)
        return outers.pop() if len(outers) == 1 else None

    def _reshaped(self, node: Node, x: OutPort, y: OutPort, axis: int) -> Dim | None:
        if (outer := self.outer(x)) is None:
            return None
        runs = product(x.dims[: axes_with(self._batch, x)[0]]) * outer
        before, rows = product(y.dims[:axis]), y.dims[axis] // self._batch
        if divides(before, runs) and divides(runs // before, rows):
            return runs // before
        if all(isinstance(size, int) for size in (runs, before, rows)):
            raise _mixing(node)
        return None


def _mixing(node: Node) -> Error:
    return cannot_change(f"{node.op.type_name} works across the samples")


def _entry(vector: OutPort, index: int) -> Dim:
    entry: Dim = Symbol() if vector.elements is None else vector.elements.flat[index]
    return entry


def _combined_axes(node: Node) -> Iterable[int]:
    """The axes of the first input along which a node combines values."""
    op, (x, *rest) = node.op, node.sources
    if isinstance(op, ops.LayerNorm | ops.RMSNorm):
        return range(op.axis % x.rank, x.rank)
    if isinstance(op, ops.InstanceNorm | ops.Attention):
        return range(2, x.rank)
    if isinstance(op, ops.LRN):
        return [1] * (op.size > 1)
    if isinstance(op, ops.Windowed):
        windows = op.windows(op.kernel if isinstance(op, ops.Pool) else ops.kernel_of(rest[0]))
        return [a for a, w in enumerate(windows, 2) if w.extent * w.stride + w.begin + w.end > 1]
    if isinstance(op, _ON_IMAGES):
        return range(1, x.rank)
    if isinstance(op, ops.Recurrent):
        return [0]
    if isinstance(op, ops.ReverseSequence):
        return [op.time_axis]
    if isinstance(op, ops.DFT | ops.RealDFT | ops.InverseRealDFT):
        return [op.axis]
    if isinstance(op, ops.DynamicQuantize | ops.Unique):
        return range(x.rank)
    use = op.axis_use()
    if use is None or isinstance(op, ops.Affine | ops.Split):
        return []
    named = [getattr(op, name) for name in use.axis_attributes]
    named += [node.sources[index].ints() or () for index in use.axis_inputs]
    return [axis for item in named for axis in ([item] if isinstance(item, int) else item)]
