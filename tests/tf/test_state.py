"""Variables that a model updates: refused, or carried by the caller."""

import shlex

import numpy as np
import pytest

import graphport
from graphport_tf.operations import Operation, Scope
from graphport_tf.updates import changed_by
from support.runtimes import assert_same, convert, loaded
from support.tf_files import SPEC, X, placeholder
from support.tf_graphs import session_of, tf, weights

START = weights(4)
CALLS = (X, X * 2, -X)


def read_then_assign(x, a, b):
    y = a + x[0]
    a.assign(y)
    return y * 2


def add_then_read(x, a, b):
    a.assign_add(x[0])
    y = a * x
    a.assign_sub(x[1])
    return y + a


def delay_line(x, a, b):
    """The output reads only `a`, whose next value comes from `b`."""
    y = a + x
    a.assign(b)
    b.assign(x[0])
    return y


def in_a_call(x, a, b):
    tf.function(lambda: a.assign_add(x[0]))()
    return tf.function(lambda: a * x)()


def around_a_loop(x, a, b):
    (y,) = tf.while_loop(lambda y: True, lambda y: [tf.tanh(y + a)], [x], maximum_iterations=3)
    a.assign(y[0])
    return y


def scatter(x, a, b):
    y = a + x
    a.scatter_nd_add([[1]], x[0, :1])
    return y


def slice_assignment(x, a, b):
    a[1:].assign(x[0, 1:])
    return a + x


def optimizer_slot(x, a, b):
    y = b + x
    tf.raw_ops.ResourceApplyMomentum(var=a.handle, accum=b.handle, lr=0.1, grad=x[0], momentum=0.5)
    return y


def in_a_branch(x, a, b):
    y = a + x
    tf.cond(x[0, 0] > 0, lambda: a.assign(x[0]), lambda: x[0])
    return y


def in_a_loop(x, a, b):
    def body(y):
        y += a
        a.assign(y[0])
        return [y]

    return tf.while_loop(lambda y: True, body, [x], maximum_iterations=3)[0]


def in_a_branch_in_a_loop(x, a, b):
    def body(i):
        tf.cond(i > 0, lambda: tf.function(lambda: a.assign_add(x[0]))(), lambda: x[0])
        return [i + 1]

    y = a + x
    tf.while_loop(lambda i: i < 3, body, [0])
    return y


def through_a_chosen_handle(x, a, b):
    y = a + x
    handle = tf.cond(x[0, 0] > 0, lambda: a.handle, lambda: b.handle)
    tf.raw_ops.AssignVariableOp(resource=handle, value=y[0])
    return y


def overwritten(x, a, b):
    a.assign(x[0])
    return a * x + b


def never_read(x, a, b):
    a.scatter_nd_add([[1]], x[0, :1])
    return x + b


def saved_model(step, folder):
    """Saves a step, and returns its outputs for `CALLS`."""
    root = tf.Module()
    root.a, root.b = tf.Variable(START, name="a"), tf.Variable(START, name="b")
    serve = tf.function(lambda x: {"y": step(x, root.a, root.b)}, [SPEC], autograph=False)
    tf.saved_model.save(root, str(folder), serve)
    return [serve(x)["y"].numpy() for x in CALLS]


def assert_carried(source, x, y, expected, folder, target):
    """The conversion is refused, and the flags that the error gives make it follow the source."""
    with pytest.raises(graphport.UnsupportedError, match="updates this variable") as refusal:
        graphport.load(source, outputs=y)
    kept, *pairs = shlex.split(refusal.value.remedy.partition(": ")[2])[1::2]
    carried = dict(zip(pairs[::2], pairs[1::2], strict=True))
    options = {"inputs": list(carried), "outputs": [kept, *carried.values()], "verify": True}
    model = loaded(convert(source, folder, target, **options))
    state = dict.fromkeys(carried, START)
    for given, wanted in zip(CALLS, expected, strict=True):
        results = model({x: given, **state})
        assert_same({y: results[y]}, {y: wanted})
        state = {name: results[new] for name, new in carried.items()}


@pytest.mark.parametrize(
    ("step", "target"),
    [
        (read_then_assign, "ir11"),
        (add_then_read, "onnx"),
        (delay_line, "ir11"),
        (in_a_call, "onnx"),
        pytest.param(around_a_loop, "onnx", marks=pytest.mark.slow),
    ],
)
def test_assignments_can_be_carried(step, target, tmp_path):
    assert_carried(tmp_path, "x", "y", saved_model(step, tmp_path), tmp_path, target)


@pytest.mark.parametrize(
    "step",
    [
        *(scatter, slice_assignment, optimizer_slot, through_a_chosen_handle),
        *(in_a_branch, in_a_loop, in_a_branch_in_a_loop),
    ],
)
def test_other_updates_are_refused(step, tmp_path):
    saved_model(step, tmp_path)
    with pytest.raises(graphport.UnsupportedError, match="state as an input and an output"):
        graphport.load(tmp_path)


@pytest.mark.parametrize("step", [slice_assignment, in_a_loop])
def test_a_fed_variable_is_not_read_as_if_it_had_not_changed(step, tmp_path):
    saved_model(step, tmp_path)
    with pytest.raises(graphport.UnsupportedError, match=r"reads the variable 'a:0', which node"):
        graphport.load(tmp_path, inputs="a:0")


def test_an_inner_tensor_of_a_signature_has_its_state(tmp_path):
    saved_model(read_then_assign, tmp_path)
    with pytest.raises(graphport.UnsupportedError, match="updates this variable"):
        graphport.load(tmp_path, outputs="StatefulPartitionedCall/StatefulPartitionedCall/add")


@pytest.mark.parametrize("step", [overwritten, never_read])
def test_updates_that_no_later_call_sees_convert(step, tmp_path):
    expected = saved_model(step, tmp_path)
    model = loaded(convert(tmp_path, tmp_path, "onnx"))
    for x, y in zip(CALLS, expected, strict=True):
        assert_same(model({"x": x}), {"y": y})


def meta_graph(step, folder, resources=False):
    """The same for a graph of TensorFlow 1, whose branches and loops are Switch and Merge."""
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, session_of(graph) as session:
            x, a = placeholder(), v1.get_variable("a", initializer=START, use_resource=resources)
            y = tf.identity(step(x, a), "y")
            session.run(a.initializer)
            v1.train.Saver().save(session, str(folder / "model"))
            return folder / "model.meta", [session.run(y, {x: given}).copy() for given in CALLS]
    finally:
        v1.enable_control_flow_v2()


def after(update, result):
    with tf.control_dependencies([update]):
        return result()


def read_before(update):
    def step(x, a):
        y = a * x
        return after(after(y, lambda: update(x, a)), lambda: y + 1)

    return step


def counted_loop(x, a):
    def body(i):
        return after(a.assign_add(x[0]), lambda: i + 1)

    return tf.group(tf.while_loop(lambda i: i < 3, body, [0]))


@pytest.mark.parametrize("resources", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        lambda x, a: a.assign_add(x[0]) * x,
        lambda x, a: after(a.assign_sub(x[0]), lambda: tf.identity(a)),
        read_before(lambda x, a: a.assign(x[0])),
    ],
)
def test_version_1_assignments_can_be_carried(step, resources, tmp_path):
    source, expected = meta_graph(step, tmp_path, resources)
    assert_carried(source, "x:0", "y:0", expected, tmp_path, "onnx")


@pytest.mark.parametrize("resources", [False, True])
@pytest.mark.parametrize(
    "update",
    [
        lambda x, a: tf.compat.v1.scatter_add(a, [1], x[0, :1]),
        lambda x, a: tf.cond(x[0, 0] > 0, lambda: a.assign(x[0]) + 0, lambda: x[0]),
        lambda x, a: tf.group(a.assign_add(x[0]), a.assign(x[1])),
        counted_loop,
    ],
)
def test_other_version_1_updates_are_refused(update, resources, tmp_path):
    source, _ = meta_graph(read_before(update), tmp_path, resources)
    with pytest.raises(graphport.UnsupportedError, match="state as an input and an output"):
        graphport.load(source, outputs="y")


def test_an_update_through_another_handle_of_the_same_name(tmp_path):
    def update(x, a):
        twin = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[4], shared_name="a")
        return tf.raw_ops.AssignAddVariableOp(resource=twin, value=x[0])

    source, outputs = meta_graph(read_before(update), tmp_path, resources=True)
    assert not np.allclose(outputs[1], START * CALLS[1] + 1)
    with pytest.raises(graphport.UnsupportedError, match="updates this variable"):
        graphport.load(source, outputs="y")


def test_every_update_that_tensorflow_has_is_known():
    from tensorflow.python.framework import op_def_registry

    checked = 0
    for op_type in dir(tf.raw_ops):
        arguments = getattr(op_def_registry.get(op_type), "input_arg", None)
        if not arguments or arguments[0].name not in ("ref", "var", "resource"):
            continue
        if op_type in ("IsVariableInitialized", "DestroyTemporaryVariable") or op_type.startswith(
            ("Read", "ResourceGather", "VarIsInitialized", "DisableCopyOnRead")
        ):
            continue
        variables = [
            Operation(each.name, "VariableV2" if each.is_ref else "VarHandleOp", [], [each.name])
            for each in arguments
            if each.is_ref or each.type == tf.resource.as_datatype_enum
        ]
        op = Operation("update", op_type, [each.name for each in arguments], [])
        changed = changed_by(op, Scope([*variables, op]))
        assert {variable.name for variable in variables} <= {*changed}, op_type
        checked += 1
    assert checked > 90
