"""TensorFlow 2's TensorList and TensorFlow 1's TensorArray, as stacked tensors.

The reader has removed the handle from the inputs of TensorArray operators: the flow is the list.
It has marked as `uniform` the writes whose list is stacked in the end.
"""

import graphport_ops as ops
from graphport import Builder, DType, OutPort, extractor
from graphport_ops import build
from graphport_ops.terms import Term
from graphport_tf.control_flow import lists

ItemShape = tuple[object, ...] | None


def _shape_operand(b: Builder, shape: ItemShape) -> OutPort | None:
    if shape is None:
        return None
    return b.constant([size if isinstance(size, int) else -1 for size in shape])


def _write(
    b: Builder, items: OutPort, index: OutPort, item: OutPort, grows: bool, uniform: bool
) -> OutPort:
    rows = build.unsqueeze(b, item, [0])
    return lists.written(b, items, build.as_vector(b, index), rows, grows=grows, uniform=uniform)


def _scatter(b: Builder, items: OutPort, indices: OutPort, rows: OutPort, grows: bool) -> OutPort:
    count = rows.dims[0]
    if _counts_up(indices) and not b.graph.resizable and items.dims[0] in (count, *[0] * grows):
        return rows
    return lists.written(b, items, indices, rows, grows=grows)


def _gather(b: Builder, items: OutPort, indices: OutPort) -> OutPort:
    if _counts_up(indices) and not b.graph.resizable and indices.dims[0] == items.dims[0]:
        return items
    return b.add(ops.Gather(), items, indices)


def _counts_up(indices: OutPort) -> bool:
    """Whether these are 0, 1, 2 and so on, as when a tensor is unstacked."""
    if isinstance(indices.node.op, ops.Range):
        start, _, step = indices.node.sources
        return (start.ints(), step.ints()) == ([0], [1])
    listed = indices.ints()
    return listed is not None and listed == list(range(len(listed)))


def _join(b: Builder, items: OutPort) -> OutPort:
    if items.dims[0] == 1 and not b.graph.resizable:
        return build.squeeze(b, items, [0])
    rows = Term(b, items)
    return rows.reshape(build.count(b, items, [0, 1]), rows.shape(range(2, items.rank))).port


@extractor("TensorListReserve")
def reserve(b: Builder, item_shape: OutPort, count: OutPort, *, element_dtype: DType) -> OutPort:
    return lists.new(b, count, element_dtype, item_shape)


@extractor("EmptyTensorList")
def empty(b: Builder, item_shape: OutPort, limit: OutPort, *, element_dtype: DType) -> OutPort:
    return lists.new(b, 0, element_dtype, item_shape)


@extractor("TensorListFromTensor")
def from_tensor(b: Builder, rows: OutPort, item_shape: OutPort, *, element_dtype: DType) -> OutPort:
    return rows


@extractor("TensorListStack")
def stack(
    b: Builder, items: OutPort, item_shape: OutPort, *, element_dtype: DType, num_elements: int = -1
) -> OutPort:
    """`num_elements` only makes TensorFlow check the length."""
    return lists.readable(b, items, item_shape)


@extractor("TensorListGetItem", "TensorListGather")
def get_items(
    b: Builder, items: OutPort, indices: OutPort, item_shape: OutPort, *, element_dtype: DType
) -> OutPort:
    return b.add(ops.Gather(), lists.readable(b, items, item_shape), indices)


@extractor("TensorListSetItem")
def set_item(
    b: Builder,
    items: OutPort,
    index: OutPort,
    item: OutPort,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool = False,
    uniform: bool = False,
) -> OutPort:
    return _write(b, items, index, item, resize_if_index_out_of_bounds, uniform)


@extractor("TensorListPushBack")
def push_back(b: Builder, items: OutPort, item: OutPort, *, element_dtype: DType) -> OutPort:
    return lists.pushed(b, items, item)


@extractor("TensorListPopBack")
def pop_back(
    b: Builder, items: OutPort, item_shape: OutPort, *, element_dtype: DType
) -> list[OutPort]:
    items = lists.readable(b, items, item_shape)
    return [build.slice_axis(b, items, 0, 0, -1), b.add(ops.Gather(), items, -1)]


@extractor("TensorListLength", "TensorArraySizeV3")
def length(b: Builder, items: OutPort) -> OutPort:
    return build.cast(b, lists.length(b, items), DType.i32)


@extractor("TensorListResize")
def resize(b: Builder, items: OutPort, count: OutPort) -> OutPort:
    if lists.is_unwritten(items.type):
        return lists.new(b, count, items.dtype, None)
    return build.slice_axis(b, lists.at_least(b, items, count), 0, 0, count)


@extractor("TensorListScatterIntoExistingList")
def scatter_into(
    b: Builder, items: OutPort, rows: OutPort, indices: OutPort, *, element_dtype: DType
) -> OutPort:
    return _scatter(b, items, indices, rows, grows=True)


@extractor("TensorListScatter", "TensorListScatterV2")
def scatter(
    b: Builder,
    rows: OutPort,
    indices: OutPort,
    item_shape: OutPort,
    count: OutPort | None = None,
    *,
    element_dtype: DType,
) -> OutPort:
    items = lists.new(b, b.add(ops.Maximum(), count, 0) if count else 0, element_dtype, None)
    return _scatter(b, items, indices, rows, grows=True)


@extractor("TensorListConcat", "TensorListConcatV2")
def concat(
    b: Builder,
    items: OutPort,
    item_shape: OutPort | None = None,
    leading_sizes: OutPort | None = None,
    *,
    element_dtype: DType,
    element_shape: ItemShape = None,
) -> OutPort:
    return _join(b, lists.readable(b, items, item_shape or _shape_operand(b, element_shape)))


@extractor("TensorArrayV3")
def array(
    b: Builder,
    count: OutPort,
    *,
    dtype: DType,
    element_shape: ItemShape = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
) -> list[OutPort]:
    return [b.constant(0), lists.new(b, count, dtype, _shape_operand(b, element_shape))]


@extractor("TensorArrayWriteV3")
def array_write(
    b: Builder,
    index: OutPort,
    item: OutPort,
    items: OutPort,
    *,
    dynamic_size: bool,
    uniform: bool = False,
) -> OutPort:
    return _write(b, items, index, item, dynamic_size, uniform)


@extractor("TensorArrayScatterV3")
def array_scatter(
    b: Builder, indices: OutPort, rows: OutPort, items: OutPort, *, dynamic_size: bool
) -> OutPort:
    return _scatter(b, items, indices, rows, dynamic_size)


@extractor("TensorArrayReadV3")
def array_read(b: Builder, index: OutPort, items: OutPort, *, dtype: DType) -> OutPort:
    return b.add(ops.Gather(), lists.readable(b, items), index)


@extractor("TensorArrayGatherV3")
def array_gather(
    b: Builder, indices: OutPort, items: OutPort, *, dtype: DType, element_shape: ItemShape = None
) -> OutPort:
    return _gather(b, lists.readable(b, items, _shape_operand(b, element_shape)), indices)


@extractor("TensorArrayConcatV3")
def array_concat(
    b: Builder, items: OutPort, *, dtype: DType, element_shape_except0: ItemShape = None
) -> OutPort:
    return _join(b, lists.readable(b, items))
