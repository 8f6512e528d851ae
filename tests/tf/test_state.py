"""Variables that a model updates: kept as state, carried by the caller, or refused."""

import shlex

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport_tf.graphdef.operations import Operation, Scope
from graphport_tf.variables.updates import changed_by
from tests.support.commands import graphport_command
from tests.support.runtimes import assert_same, convert, loaded
from tests.support.stateful import assert_calls, stateful
from tests.tf.tf_files import SPEC, X, placeholder
from tests.tf.tf_graphs import session_of, tf, weights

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


def swap(x, a, b):
    old = a + 0
    a.assign(b + x[0])
    b.assign(old)
    return a - b * x


def one_value_twice(x, a, b):
    y = a + b * x
    a.assign(y[1])
    b.assign(y[1])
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


def assert_kept(source, x, y, expected, folder, target, **options):
    path = convert(source, folder, target, **options)
    assert_calls(path, [{x: given} for given in CALLS], [{y: wanted} for wanted in expected])


@pytest.mark.parametrize(
    "step",
    [read_then_assign, add_then_read, delay_line, in_a_call, around_a_loop, swap, one_value_twice],
)
def test_assignments_become_state(step, target, tmp_path):
    assert_kept(tmp_path, "x", "y", saved_model(step, tmp_path), tmp_path, target)


def assert_carried(source, x, y, expected, folder, target):
    """With each variable as an input and its assignment as an output, it follows the source."""
    writes = graphport.load(source, outputs=y).nodes(ops.WriteVariable)
    carried = {node.op.variable.name: node.name for node in writes}
    options = {"inputs": list(carried), "outputs": [y, *carried.values()], "verify": True}
    model = loaded(convert(source, folder, target, **options))
    state = dict.fromkeys(carried, START)
    for given, wanted in zip(CALLS, expected, strict=True):
        results = model({x: given, **state})
        assert_same({y: results[y]}, {y: wanted})
        state = {name: results[new] for name, new in carried.items()}


@pytest.mark.slow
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
    halves = [y / 2 for y in saved_model(read_then_assign, tmp_path)]
    inner = "StatefulPartitionedCall/StatefulPartitionedCall/add:0"
    assert_kept(tmp_path, "x", inner, halves, tmp_path, "ir11", outputs=inner)


def test_one_variable_is_carried_and_the_other_kept(tmp_path):
    saved_model(delay_line, tmp_path)
    assert list(graphport.load(tmp_path, inputs="b:0").state_types) == ["a:0"]
    assert list(graphport.load(tmp_path, inputs="a:0").state_types) == []


def test_ir7_refuses_state(tmp_path):
    saved_model(read_then_assign, tmp_path)
    with pytest.raises(graphport.UnsupportedError, match=r"(?s)'a:0'.* no state.*--stateless"):
        graphport.convert(tmp_path, tmp_path / "old.xml", to="ir7")


def save_module(folder, step, spec, **variables):
    root = tf.Module()
    root.held = list(variables.values())
    serve = tf.function(lambda x: {"y": step(x, **variables)}, [spec])
    tf.saved_model.save(root, str(folder), serve)
    return serve


@pytest.mark.parametrize(
    ("first", "update"),
    [
        (np.int32(2**24), lambda x, a: a + 1),
        (np.int64([5, -7]), lambda x, a: a * 2 + tf.cast(x[0, 0] > 0, tf.int64)),
        (np.array([True, False]), lambda x, a: a ^ (x[0, :2] > 0)),
        (np.float32(-np.inf), lambda x, a: tf.maximum(a, tf.reduce_max(x))),
        (np.float64([0.5]), lambda x, a: a + tf.cast(x[0, :1], tf.float64)),
    ],
    ids=["i32", "i64", "boolean", "infinite", "f64"],
)
def test_types_of_state(first, update, target, tmp_path):
    def step(x, a):
        old = a.read_value()
        a.assign(update(x, a))
        return old

    a = tf.Variable(first, name="a")
    serve, expected, states = save_module(tmp_path, step, SPEC, a=a), [], []
    for x in CALLS:
        expected.append({"y": serve(x)["y"].numpy()})
        states.append({"a:0": np.asarray(a.numpy())})
    assert_calls(convert(tmp_path, tmp_path, target), [{"x": x} for x in CALLS], expected, states)


def test_openvino_does_not_lose_a_wide_integer(tmp_path):
    def step(x, a):
        return x + tf.cast(a.assign(a * 2**10), tf.float32)

    save_module(tmp_path, step, SPEC, a=tf.Variable(np.int64(2**40)))
    with pytest.raises(graphport.UnsupportedError, match="beyond the range of i32"):
        convert(tmp_path, tmp_path, "ir11")
    save_module(tmp_path, step, SPEC, a=tf.Variable(np.int64(2**15)))
    model = stateful(convert(tmp_path, tmp_path, "ir11"))
    model({"x": X})
    with pytest.raises(RuntimeError, match="32 bits"):
        model({"x": X})


def test_a_growing_variable_is_refused_and_can_be_carried(tmp_path):
    a = tf.Variable(X, shape=[None, 4], name="a")
    save_module(tmp_path, lambda x, a: a.assign(tf.concat([a, x], 0)) * 2, SPEC, a=a)
    with pytest.raises(graphport.UnsupportedError, match="may change its shape") as refusal:
        graphport.load(tmp_path)
    given, new = shlex.split(refusal.value.remedy.partition("add ")[2])[1::2]
    model = loaded(convert(tmp_path, tmp_path, "onnx", inputs=given, outputs=["y", new]))
    assert model({"x": X, "a:0": np.tile(X, (2, 1))})[new].shape == (3 * len(X), 4)


def accumulate(x, a):
    return a.assign(a + x) * 2


def test_flags_that_would_resize_the_state_are_refused(tmp_path):
    save_module(tmp_path, accumulate, tf.TensorSpec([1, 4]), a=tf.Variable(X[:1], name="a"))
    with pytest.raises(graphport.Error, match=r"--batch cannot change .* 'a:0'"):
        graphport.load(tmp_path, batch=2, layout="x=nc")
    with pytest.raises(graphport.ShapeError, match=r"'a:0' is f32\[1,4\], but is given f32\[2,4"):
        graphport.load(tmp_path, inputs="x[2,4]")


def test_an_open_size_that_would_resize_the_state_stops_the_run(target, tmp_path):
    save_module(tmp_path, accumulate, tf.TensorSpec([None, 4]), a=tf.Variable(X[:1]))
    model = stateful(convert(tmp_path, tmp_path, target))
    assert_same(model({"x": X[:1]}), {"y": X[:1] * 4})
    with pytest.raises(Exception, match=r"(?i)reshape"):
        model({"x": X})


@pytest.mark.parametrize("options", [{"fp16": True}, {"batch": 2, "layout": "x=nc"}])
def test_flags_that_leave_the_state_as_it_is(options, target, tmp_path):
    def step(x, a):
        return x + a.assign(a * 0.5 + tf.reduce_mean(x))

    a = tf.Variable(weights(6))
    serve = save_module(tmp_path, step, tf.TensorSpec([None, 6]), a=a)
    calls = [{"x": weights(2, 6) * k} for k in (1, 2, 3)]
    expected = [{"y": serve(feeds["x"])["y"].numpy()} for feeds in calls]
    assert_calls(convert(tmp_path, tmp_path, target, **options), calls, expected)


def test_the_commands_list_the_state(tmp_path):
    saved_model(delay_line, tmp_path)
    for command in (["inspect"], ["convert", "-o", tmp_path / "model.xml"]):
        lines = [line.split() for line in graphport_command(*command, tmp_path).stdout.splitlines()]
        assert ["state", "a:0", "f32[4]"] in lines
        assert ["state", "b:0", "f32[4]"] in lines


class Forgetful:
    """A plugin whose fault shows only from the second call on."""

    @graphport.hookimpl
    def graphport_passes(self):
        def forget(graph, context):
            for node in graph.nodes(ops.WriteVariable):
                node.in_port().insert(ops.Multiply(), 0.5)

        return [graphport.Pass("forget", forget)]


@pytest.mark.slow
def test_verification_makes_calls_in_a_row(target, tmp_path):
    saved_model(read_then_assign, tmp_path)
    inner = "StatefulPartitionedCall/StatefulPartitionedCall/add:0"
    for outputs in ([], [inner]):
        convert(tmp_path, tmp_path, target, verify=True, outputs=outputs)
    with pytest.raises(graphport.MismatchError, match="the state that it leaves is wrong"):
        convert(tmp_path, tmp_path, target, verify=True, plugins=[Forgetful()])


@pytest.mark.slow
def test_stateless_hands_the_variables_to_the_caller(target, tmp_path):
    expected = saved_model(delay_line, tmp_path)
    output = tmp_path / ("m.xml" if target == "ir11" else "m.onnx")
    report = graphport.convert(tmp_path, output, stateless=True, verify=True)
    assert not report.state and "does not start from zeros" in report.warnings[0]
    model, state = loaded(output), {"a:0": START, "b:0": START}
    for x, y in zip(CALLS, expected, strict=True):
        results = model({"x": x, **state})
        assert_same({"y": results["y"]}, {"y": y})
        state = {name: results[f"{name}.next"] for name in state}


@pytest.mark.slow
def test_one_output_of_a_signature_is_verified(tmp_path):
    root = tf.Module()
    root.a = tf.Variable(START)
    serve = tf.function(lambda x: {"y": read_then_assign(x, root.a, None), "z": -x}, [SPEC])
    tf.saved_model.save(root, str(tmp_path), serve)
    report = graphport.convert(tmp_path, tmp_path / "model.xml", outputs="y", verify=True)
    assert report.findings["verify"].calls > 1


@pytest.mark.slow
def test_an_output_that_needs_no_input_is_verified(tmp_path):
    root = tf.Module()
    root.a = tf.Variable(START)
    serve = tf.function(lambda x: {"count": root.a.assign_add(START) + 0, "z": -x}, [SPEC])
    tf.saved_model.save(root, str(tmp_path), serve)
    report = graphport.convert(tmp_path, tmp_path / "model.onnx", outputs="count", verify=True)
    assert (report.inputs, report.findings["verify"].headline) == ({}, "Verified")


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "target"), [("LSTM", "ir11"), ("GRU", "onnx")])
def test_stateful_keras_layers(kind, target, tmp_path):
    import keras

    given = keras.Input((3, 4), batch_size=2, name="x")
    model = keras.Model(given, getattr(keras.layers, kind)(5, stateful=True, name="y")(given))
    model.save(tmp_path / "model.keras")
    calls = [{"x": weights(2, 3, 4) * k} for k in (1, -2, 3)]
    expected = [{"y": np.asarray(model(feeds["x"]))} for feeds in calls]
    assert_calls(convert(tmp_path / "model.keras", tmp_path, target, verify=True), calls, expected)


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


@pytest.mark.slow
@pytest.mark.parametrize("resources", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        lambda x, a: a.assign_add(x[0]) * x,
        lambda x, a: after(a.assign_sub(x[0]), lambda: tf.identity(a)),
        read_before(lambda x, a: a.assign(x[0])),
    ],
)
def test_version_1_assignments_are_kept_or_carried(step, resources, tmp_path):
    source, expected = meta_graph(step, tmp_path, resources)
    assert_kept(source, "x:0", "y:0", expected, tmp_path, "ir11", outputs="y")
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
