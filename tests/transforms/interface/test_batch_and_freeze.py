"""--batch and --freeze, against the source on onnxruntime, one of its batches at a time."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import assert_same, convert, quick_on_ir, run, run_onnx, save
from tests.transforms.image_models import classifier, switched


def reshaping(shape, *steps, **weights):
    """A chain in which a list is a Reshape's target, and text is a node that reads `@`."""
    lines = []
    for index, step in enumerate(steps):
        if isinstance(step, list):
            weights[f"s{index}"], step = np.array(step), f"Reshape(@, s{index})"
        made = "y" if index == len(steps) - 1 else f"t{index}"
        lines.append(f"{made} = " + step.replace("@", f"t{index - 1}" if index else "x"))
    return parse(f"(float{shape} x) => (float[] y) {{ {' '.join(lines)} }}", **weights)


MODELS = {
    "flatten": reshaping([1, 2, 3], [1, -1]),
    "all sizes stated": reshaping([1, 2, 3], [1, 6], [1, 3, 2]),
    "a Reshape that only suits one sample": reshaping([1, 6], [1, 6], "Softmax(@)"),
    "shuffle": reshaping([1, 4, 3], [1, 2, 2, 3], "Transpose<perm=[0,2,1,3]>(@)", [1, -1, 3]),
    "heads merged with the batch": reshaping([1, 4, 3], [4, 3], "Softmax(@)", [1, 2, 6]),
    "time first": reshaping(
        [1, 4, 3],
        *("Transpose<perm=[1,0,2]>(@)", [4, 3], "MatMul(@, w)", [4, 1, 2]),
        "Transpose<perm=[1,0,2]>(@)",
        w=floats(3, 2),
    ),
    "a batch of two": reshaping([2, 2, 3], [4, 3], [2, -1]),
    "copied": reshaping([1, 2, 3], [0, -1], [-1, 6]),
    "class token": reshaping([1, 2, 3], "Concat<axis=1>(token, @)", token=floats(1, 1, 3)),
    "resize": reshaping([1, 2, 3, 3], "Resize(@, , , sizes)", sizes=np.array([1, 2, 6, 6])),
    "slice with every size stated": reshaping(
        [1, 4, 3], "Slice(@, from, to)", **{"from": np.array([0, 1]), "to": np.array([1, 3])}
    ),
    "a reversed batch of one": reshaping(
        [1, 3], "Slice(@, a, b, axis, a)", a=[-1], b=[-9], axis=[0]
    ),
    "padded rows": reshaping([1, 3], "Pad(@, pads)", "Softmax(@)", pads=[1, 0, 2, 1]),
    "elements picked by a constant": reshaping(
        [1, 3], "GatherElements<axis=1>(@, at)", at=[[2, 0]]
    ),
    "the first of one": reshaping([1, 3], "Gather(@, first)", first=[0]),
    "divided by the size of the batch": reshaping(
        [2, 3], "Shape<end=1>(@)", "Cast<to=1>(@)", "Div(x, @)"
    ),
    "cut by the size of the batch": reshaping(
        [1, 4], "Shape<end=1>(@)", "Slice(x, zero, @, one)", zero=[0], one=[1]
    ),
    "a branch on the size of the batch": reshaping(
        [1, 3],
        *("Shape<end=1>(@)", "Greater(@, one)"),
        "If(@) <then_branch = a () => (float[] p) { p = Neg(x) },"
        "       else_branch = b () => (float[] q) { q = Abs(x) }>",
        one=[1],
    ),
    "doubled and split again": reshaping(
        [1, 3], "Neg(@)", "Concat<axis=0>(x, @)", "Elu(@) p, q = Split(t2)", "Mul(p, q)"
    ),
    "rows that are numbered": reshaping(
        [1, 4],
        *("Shape(@)", "Gather(@, zero)", "Range(zero, @, one)", "Mul(@, four)"),
        *("ArgMax<axis=1, keepdims=0>(x)", "Add(@, t3)", "Reshape(x, flat)", "Gather(@, t5)"),
        zero=0,
        one=1,
        four=4,
        flat=[-1],
    ),
}


def sample_by_sample(model, x, each):
    turns = [
        run_onnx(model.SerializeToString(), {"x": part}) for part in np.split(x, len(x) // each)
    ]
    return {name: np.concatenate([turn[name] for turn in turns]) for name in turns[0]}


@pytest.mark.parametrize("batch", [4, "?"])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
@quick_on_ir
def test_each_sample_gives_what_it_gave_alone(model, batch, tmp_path, target):
    each, *rest = (size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim)
    converted = convert(write(tmp_path, model), tmp_path, target, batch=batch, layout="n...")
    for count in (4, 2) if batch == "?" else (4,):
        x = floats(count, *rest)
        assert_same(run(converted, {"x": x}), sample_by_sample(model, x, each))


@pytest.mark.parametrize("keep_shape_ops", [False, True])
def test_a_convolution_tells_the_batch(keep_shape_ops, tmp_path, target):
    model, x = classifier(), floats(3, 3, 6, 6)
    graph = graphport.load(write(tmp_path, model), batch="?", keep_shape_ops=keep_shape_ops)
    assert [str(type) for type in graph.output_types.values()] == [
        "f32[batch,5]",
        "f32[batch,4,4,4]",
    ]
    assert graph.resizable == keep_shape_ops
    assert any(graph.nodes(ops.ShapeOf)) == keep_shape_ops
    converted = save(graph, tmp_path, target)
    assert_same(run(converted, {"x": x}), sample_by_sample(model, x, 1))


def test_an_open_batch_is_fixed(tmp_path):
    graph = graphport.load(write(tmp_path, classifier("N,3,6,6", flat="0,-1")), batch=7)
    assert graph.output_types["y"].shape == (7, 5)


IN_A_BRANCH = """(float[1,2,3] x, bool c) => (float[1,6] y) {
    y = If(c) <then_branch = one () => (float[1,6] a) { a = Reshape(x, s) },
               else_branch = two () => (float[1,6] b) { b = Reshape(x, s) }>
}"""
COUNTED_IN_A_LOOP = """(float[1,3] x) => (float[] y) {
    y = Loop(one, "", x) <body = turn (int64 i, bool c, float[] a) => (bool d, float[] b) {
        d = Identity(c)
        rows = Shape<end=1>(a)
        several = Greater(rows, one)
        b = If(several) <then_branch = many () => (float[] m) { m = Neg(a) },
                         else_branch = single () => (float[] s) { s = Relu(a) }>
    }>
}"""


@pytest.mark.parametrize("batch", [3, "?"])
@pytest.mark.parametrize(
    "model",
    [
        parse(COUNTED_IN_A_LOOP, one=1),
        reshaping([1, 2, 3], "Squeeze(@, axes)", axes=np.array([0])),
        reshaping([2, 3], "ReduceMean<axes=[0]>(@)"),
        reshaping([2, 3], "Add(@, c)", c=floats(2, 3)),
        reshaping([2, 3], "Slice(@, a, b)", a=np.array([0]), b=np.array([1])),
        parse(IN_A_BRANCH, s=np.array([1, -1])),
        parse(IN_A_BRANCH.replace("Reshape(x, s)", "Softmax<axis=0>(x)").replace("[1,6]", "[]")),
        reshaping([1, 3], "LayerNormalization<axis=0>(@, w)", w=floats(3)),
        reshaping([1, 3, 3], "ReduceMax<axes=[2], keepdims=0>(@)", "Add(x, @)"),
        reshaping([1, 3], "LogSoftmax<axis=0>(@)"),
        reshaping([1, 3], "CumSum(@, axis)", axis=0),
        reshaping([1, 2, 3], [2, 3], "Softmax<axis=0>(@)"),
        reshaping([1, 3], "Transpose(@)", "MatMul(x, @)"),
        reshaping([2, 3], "Pad(@, pads)", pads=[1, 0, 0, 0]),
        reshaping([1, 3], "Concat<axis=0>(@, c)", c=floats(1, 3)),
        reshaping([2, 3], "Slice(@, a, b, axis, a)", a=[-1], b=[-9], axis=[0]),
        reshaping([1, 3], "ScatterND(@, at, c)", at=[[0, 1]], c=floats(1)),
        reshaping([1, 3], "ArgMax<axis=1, keepdims=0>(@)", "Flatten<axis=2>(x)", "Gather(@, t0)"),
        reshaping([1, 3], "Shape(@)", "Tile(x, @)"),
        reshaping(
            [1, 1, 2], "Transpose<perm=[2,1,0]>(@)", "MaxPool<kernel_shape=[2],pads=[1,0]>(@)"
        ),
        reshaping(
            [1, 1, 2], "Transpose<perm=[2,1,0]>(@)", "InstanceNormalization(@, c, c)", c=floats(1)
        ),
        reshaping([1, 1, 2], "RNN<hidden_size=2>(@, w, w)", w=floats(1, 2, 2)),
        parse("(float[1,3] x) => (uint8[1,3] y) { y, scale, zero = DynamicQuantizeLinear(x) }"),
    ],
)
def test_a_model_that_needs_its_batch_is_refused(model, batch, tmp_path):
    with pytest.raises(graphport.Error, match=r"node 'y' .*cannot change the batch"):
        graphport.load(write(tmp_path, model), batch=batch, layout={"x": "n..."})


def test_an_uncertain_batch_axis_is_asked_for(tmp_path):
    source = write(tmp_path, reshaping([1, 1, 3], "Relu(@)"))
    with pytest.raises(graphport.Error, match=r"--layout 'x=n\.\.\.'"):
        graphport.load(source, batch=2)
    assert graphport.load(source, batch=2, layout="tnc").output_types["y"].shape == (1, 2, 3)


@pytest.mark.parametrize("batch", [0, "-2", "1.5", "two", True])
def test_a_batch_is_a_positive_number(batch, tmp_path):
    with pytest.raises(graphport.UsageError, match="--batch cannot take"):
        graphport.load(write(tmp_path, classifier()), batch=batch)


@pytest.mark.parametrize(
    "freeze",
    [
        ["training=False", "size=[2,2]", "rate=0.5"],
        ["training = 0", "size=2", "rate=[.5]"],
        {"training": False, "size": np.array([2, 2]), "rate": 0.5},
    ],
)
def test_freezing_removes_inputs_and_dead_branches(freeze, tmp_path, target):
    model, x = switched(), floats(1, 4)
    graph = graphport.load(write(tmp_path, model), freeze=freeze)
    assert list(graph.input_types) == ["x"]
    assert not any(graph.walk(ops.If, ops.Sin))
    converted = save(graph, tmp_path, target)
    frozen = {
        "training": np.array(False),
        "size": np.array([2, 2]),
        "rate": np.array(0.5, np.float32),
    }
    assert_same(run(converted, {"x": x}), run_onnx(model.SerializeToString(), {"x": x} | frozen))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training=2", "boolean, cannot hold"),
        ("size=1.5,2", "i64, cannot hold"),
        ("rate=1e60", "f32, cannot hold"),
        ("size=1,2,3", r"shape \[3\], but it is i64\[2\]"),
        ("training=maybe", "cannot take"),
        ("size=[[1],[2,3]]", "cannot take"),
        ("z=1", "not an input"),
    ],
)
def test_a_frozen_value_must_fit(text, message, tmp_path):
    with pytest.raises(graphport.UsageError, match=message):
        graphport.load(write(tmp_path, switched()), freeze=text)
