"""Programs with branches, loops and lists, in each form that TensorFlow writes them in."""

import functools
from contextlib import contextmanager

import numpy as np

from tests.tf.tf_graphs import session_of, tf, weights

FORMS = ("dataflow", "functional", "lowered")


def recurrence(x, n):
    def step(t, h, out):
        h = tf.tanh(rows.read(t) + h @ weights(3, 3))
        return t + 1, h, out.write(t, h)

    count = tf.shape(x)[0]
    rows = tf.TensorArray(tf.float32, count).unstack(x)
    first = (0, tf.zeros_like(x[0]), tf.TensorArray(tf.float32, count))
    _, h, out = tf.while_loop(lambda t, *_: t < count, step, first)
    return out.stack(), h


def cond_in_loop(x, n):
    def step(t, out):
        row = tf.cond(t < n, lambda: x[t] * 2, lambda: tf.exp(x[t]))
        return t + 1, out.write(t, row)

    count = tf.shape(x)[0]
    return tf.while_loop(lambda t, _: t < count, step, (0, tf.TensorArray(tf.float32, count)))[
        1
    ].stack()


def write_in_branch(x, n):
    def step(t, out):
        return t + 1, tf.cond(t < n, lambda: out.write(t, x[t]), lambda: out.write(t, -x[t]))

    count = tf.shape(x)[0]
    return tf.while_loop(lambda t, _: t < count, step, (0, tf.TensorArray(tf.float32, count)))[
        1
    ].stack()


def written_backwards(x, n):
    count = tf.shape(x)[0]
    first = (count - 1, tf.TensorArray(tf.float32, count))
    _, out = tf.while_loop(
        lambda t, _: t >= 0, lambda t, out: (t - 1, out.write(t, x[t] + 1)), first
    )
    return out.stack()


def partly_written(x, n):
    first = (0, tf.TensorArray(tf.float32, 6, element_shape=[3]))
    _, out = tf.while_loop(lambda t, _: t < n, lambda t, out: (t + 1, out.write(t, x[t, 0])), first)
    return out.stack()


def reads_what_it_wrote(x, n):
    count = tf.shape(x)[0]
    sums = tf.TensorArray(tf.float32, count, clear_after_read=False).write(0, x[0])

    def step(t, sums):
        return t + 1, sums.write(t, sums.read(t - 1) + x[t])

    return tf.while_loop(lambda t, _: t < count, step, (1, sums))[1].stack()


def growing_list(x, n):
    first = (0, tf.TensorArray(tf.float32, 0, dynamic_size=True))
    _, out = tf.while_loop(lambda t, _: t <= n, lambda t, out: (t + 1, out.write(t, x[t])), first)
    return out.stack(), out.size()


def items_of_different_lengths(x, n):
    first = (0, tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False))
    _, out = tf.while_loop(
        lambda t, _: t <= n, lambda t, out: (t + 1, out.write(t, x[: t + 1])), first
    )
    return out.concat()


def growing_tensor(x, n):
    def step(t, so_far):
        mean = tf.reduce_sum(so_far, 0, keepdims=True) / tf.cast(tf.shape(so_far)[0], tf.float32)
        return t + 1, tf.concat([so_far, mean + 1], 0)

    shapes = (tf.TensorShape([]), tf.TensorShape([None, None, 3]))
    return tf.while_loop(lambda t, _: t < n, step, (tf.constant(0), x[:2]), shapes)


def until_large(x, n):
    return tf.while_loop(
        lambda y, _: tf.reduce_sum(y) < 500.0, lambda y, k: (y * 2, k + n), (tf.abs(x), n)
    )


def limited_iterations(x, n):
    return tf.while_loop(
        lambda y: tf.reduce_max(y) < 1e6, lambda y: (y * 2,), (x,), maximum_iterations=n
    )


def swapping(x, n):
    return tf.while_loop(lambda t, a, b: t < n, lambda t, a, b: (t + 1, b, a), (0, x, -x))


def delay_line(x, n):
    def step(t, new, old, older):
        return t + 1, new + 1, tf.reshape(new, tf.shape(old)), old * 1

    return tf.while_loop(lambda t, *_: t < n, step, (0, x, x * 2, x * 3))


def empty_selection(x, n):
    return tf.zeros_like(x[:n, 0, 0]) + 7


def nested_loops(x, n):
    return tf.map_fn(lambda rows: tf.scan(lambda total, row: total * 0.5 + row, rows), x)


def loop_in_branch(x, n):
    def power():
        return tf.while_loop(lambda t, _: t < n, lambda t, y: (t + 1, y * x), (0, x))[1]

    return tf.cond(n > 1, power, lambda: x - 1)


def nested_branches(x, n):
    def inner():
        shared = tf.sin(x)
        return tf.cond(n > 2, lambda: shared + 1, lambda: shared * shared), shared

    return tf.cond(n > 0, inner, lambda: (x, tf.zeros_like(x)))


def one_predicate_twice(x, n):
    positive = n > 0
    y = tf.cond(positive, lambda: x + 1, lambda: x - 1)
    return tf.cond(positive, lambda: y * y, lambda: y[:1])


def constant_branches(x, n):
    return x * tf.cond(n > 1, lambda: tf.constant(2.0), lambda: tf.constant(-3.0))


def many_cases(x, n):
    return tf.switch_case(n * 2 - 1, [lambda k=k: x * k + 1 for k in range(5)])


def assertion(x, n):
    with tf.control_dependencies([tf.debugging.assert_less(n, 9, message="too many")]):
        return tf.debugging.check_numerics(x, "x") + 1


def lists_without_loop(x, n):
    out = tf.TensorArray(tf.float32, 3).scatter([2, 0], x[:2]).write(1, x[n])
    return out.gather([1, 2]), out.size()


def list_operators(x, n):
    raw, typed = tf.raw_ops, {"element_shape": -1, "element_dtype": tf.float32}
    items = raw.EmptyTensorList(max_num_elements=-1, **typed)
    items = raw.TensorListPushBack(input_handle=items, tensor=x[0])

    def push(t, items):
        return t + 1, raw.TensorListPushBack(input_handle=items, tensor=x[t] * 2)

    _, items = tf.while_loop(lambda t, _: t <= n, push, (0, items))
    items, top = raw.TensorListPopBack(input_handle=items, **typed)
    longer = raw.TensorListResize(input_handle=items, size=6)
    spread = raw.TensorListScatterV2(tensor=x[:2], indices=[3, 1], element_shape=-1, num_elements=5)
    fitted = raw.TensorListScatter(tensor=x[:2], indices=[0, 2], element_shape=-1)
    stacks = [raw.TensorListStack(input_handle=i, **typed) for i in (items, longer, spread, fitted)]
    joined = raw.TensorListConcat(input_handle=items, element_dtype=tf.float32)[0]
    return top, joined, stacks


def stateful_bodies(x, n):
    """An assertion makes a body stateful, and TensorFlow then uses other operators."""

    def checked(y):
        with tf.control_dependencies([tf.raw_ops.Assert(condition=n < 9, data=[n])]):
            return y + x

    def step(t, y):
        y = tf.cond(t > 0, lambda: checked(y), lambda: -y)
        return t + 1, tf.switch_case(t, [lambda: y * 2, lambda: checked(y)])

    return tf.while_loop(lambda t, _: t < n, step, (0, x))


ONLY_FUNCTIONAL = [list_operators, stateful_bodies]
PROGRAMS = [
    recurrence,
    cond_in_loop,
    write_in_branch,
    written_backwards,
    partly_written,
    reads_what_it_wrote,
    growing_list,
    items_of_different_lengths,
    growing_tensor,
    until_large,
    limited_iterations,
    swapping,
    delay_line,
    empty_selection,
    nested_loops,
    loop_in_branch,
    nested_branches,
    one_predicate_twice,
    constant_branches,
    many_cases,
    assertion,
    lists_without_loop,
]


@contextmanager
def control_flow_version(functional):
    v1 = tf.compat.v1
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def lowered(graph, outputs):
    """Switch and Merge around TensorLists, which is how TensorFlow 2 freezes by default."""
    from tensorflow.python.grappler import tf_optimizer

    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    meta = tf.compat.v1.MetaGraphDef(graph_def=graph)
    meta.collection_def["train_op"].node_list.value.extend(outputs)
    return tf_optimizer.OptimizeGraph(config, meta)


class Program:
    def __init__(self, function, form, shape):
        with control_flow_version(form != "dataflow"), tf.Graph().as_default() as self.graph:
            x = tf.compat.v1.placeholder(tf.float32, shape, "x")
            results = tf.nest.flatten(function(x, tf.compat.v1.placeholder(tf.int32, [], "n")))
            self.outputs = [tf.identity(y, f"y{i}").name for i, y in enumerate(results)]
        graph = self.graph.as_graph_def()
        self.written = lowered(graph, self.outputs) if form == "lowered" else graph

    def write(self, folder):
        (folder / "model.pb").write_bytes(self.written.SerializeToString())
        return folder / "model.pb"

    @functools.cache  # noqa: B019
    def cases(self, *shapes):
        """Inputs, each with what TensorFlow computes from them."""
        counts = [np.array(n, np.int32) for n in (0, 1, 3)]
        listed = [{"x:0": weights(*shape), "n:0": n} for shape in shapes for n in counts]
        with session_of(self.graph) as session:
            return [(feeds, session.run({y: y for y in self.outputs}, feeds)) for feeds in listed]


program_of = functools.cache(Program)
