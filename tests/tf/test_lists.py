"""Lists whose items differ in shape. As one tensor, they are refused, or else stop the run."""

import pytest

import graphport
from tests.support.runtimes import run
from tests.tf.tf_graphs import Case, floats, tf

ONE_SHAPE = "the items of a list must have one shape"


def written(*items):
    array = tf.TensorArray(tf.float32, len(items), infer_shape=False, element_shape=[None])
    for index, item in enumerate(items):
        array = array.write(index, item)
    return array


def filled(write):
    array = tf.TensorArray(tf.float32, 3, infer_shape=False, element_shape=[None])
    return tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, write(a, i)), (0, array))[1]


def first_pushed(*items):
    raw, settings = tf.raw_ops, {"element_shape": [-1], "element_dtype": tf.float32}
    handle = raw.EmptyTensorList(max_num_elements=-1, **settings)
    for item in items:
        handle = raw.TensorListPushBack(input_handle=handle, tensor=item)
    return raw.TensorListGetItem(input_handle=handle, index=0, **settings)


UNEQUAL = {
    "growing": lambda x: written(x[:2], x).concat(),
    "shrinking": lambda x: written(x, x[:1]).read(1),
    "empty first": lambda x: written(x[x > 9], x).concat(),
    "pushed": lambda x: first_pushed(x[x > 9], x),
    "read after a loop": lambda x: filled(lambda a, i: a.write(i, x[i:])).read(1),
    "empty first in a loop": lambda x: filled(lambda a, i: a.write(2 - i, x[:i])).concat(),
}
FITTING = {
    "equal by their data": lambda x: written(x[x < 9], x).concat(),
    "all empty": lambda x: written(x[x > 9], x[x > 8]).concat(),
    "pushed": lambda x: first_pushed(x[x < 9], -x),
    "read after a loop": lambda x: filled(lambda a, i: a.write(i, x[i : i + 2])).read(1),
    "only concatenated": lambda x: filled(lambda a, i: a.write(i, x[:i])).concat(),
}


@pytest.mark.parametrize("function", UNEQUAL.values(), ids=UNEQUAL)
def test_unequal_items_stop_the_run(function, tmp_path, target):
    case = Case("", function, floats("W"))
    converted, (feeds, _) = case.convert(tmp_path, target, dynamic=True), case.reference(0)
    with pytest.raises(Exception, match=r"TensorList(SetItem|PushBack)"):
        run(converted, feeds)


@pytest.mark.parametrize("function", FITTING.values(), ids=FITTING)
def test_items_that_fit_match(function, tmp_path, target):
    Case("", function, floats("W")).check(tmp_path, target, dynamic=True)


def test_a_list_that_is_stacked_needs_no_guard(tmp_path):
    case = Case("", lambda x: filled(lambda a, i: a.write(2 - i, x)).stack(), floats("W"))
    assert ONE_SHAPE not in case.check(tmp_path, "ir11", dynamic=True).read_text()


@pytest.mark.parametrize("length", [0, 2])
def test_items_that_are_known_to_differ_are_refused(length, tmp_path):
    case = Case("", lambda x: written(x[:length], x).concat(), floats("W"))
    with pytest.raises(graphport.UnsupportedError, match=ONE_SHAPE):
        graphport.load(case.write(tmp_path))
