"""--compress."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graphport
import graphport_ops as ops
from graphport import Context, UsageError
from graphport_transforms.compression import uses
from tests.onnx.onnx_models import assert_valid, floats, parse, write
from tests.support.runtimes import SUFFIXES, assert_same, run, run_onnx
from tests.transforms import recurrent_loops
from tests.transforms.weighted_models import (
    TOKENS,
    executed_weights,
    language_model,
    random_layers,
    run_exactly,
    weight_bytes,
)

TYPES = ["int8", "int4"]


def compressed(model, folder, target, compress, **options):
    output = folder / f"m{SUFFIXES[target]}"
    return graphport.convert(write(folder, model), output, compress=compress, **options)


def product(weights):
    rows, columns = weights.shape
    return parse(f"(float[N,{rows}] x) => (float[N,{columns}] y) {{ y = MatMul(x, w) }}", w=weights)


def used_weights(report, rows):
    """What the converted `product` multiplies by, as its runtime shows it."""
    return run_exactly(report.files[0], {"x": np.eye(rows, dtype=np.float32)})["y"]


def with_rounded_weights(model, folder, **options):
    """The source, serialized, in which each compressed tensor is the rounded constant."""
    rounded = {}
    for node in graphport.load(write(folder, model), **options).walk(ops.Decompress):
        (values,) = node.evaluate([port.value for port in node.sources])
        rounded |= dict.fromkeys(node.out_port().names, values)
        for turn in (c.node for c in node.out_port().consumers):
            if isinstance(turn.op, ops.Transpose):
                rounded |= dict.fromkeys(turn.out_port().names, values.T)
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    nodes = [node for node in model.graph.node if node.output[0] not in rounded]
    kept = [tensor for tensor in model.graph.initializer if tensor.name not in rounded]
    del copy.graph.node[:], copy.graph.initializer[:]
    copy.graph.node.extend(nodes)
    copy.graph.initializer.extend(
        kept + [numpy_helper.from_array(v, n) for n, v in rounded.items()]
    )
    return copy.SerializeToString()


@pytest.mark.parametrize(
    ("compress", "asked", "rows", "bits", "group"),
    [
        ("int8", None, 100, 8, 100),
        ("int4", None, 256, 4, 128),
        ("int4", 32, 256, 4, 32),
        ("int4", None, 192, 4, 64),
        ("int4", 256, 64, 4, 64),
        ("int4", None, 100, 8, 100),
    ],
)
def test_each_weight_moves_by_at_most_half_a_step(
    compress, asked, rows, bits, group, tmp_path, target
):
    weights = floats(rows, 48) * np.geomspace(0.01, 30, 48, dtype=np.float32)
    weights[:, 0], weights[:, 1], weights[:, 2] = 0, abs(weights[:, 1]) + 5, -0.3
    weights[: rows // 2] /= 10
    report = compressed(product(weights), tmp_path, target, compress, group_size=asked)
    groups, used = (x.reshape(-1, group, 48) for x in (weights, used_weights(report, rows)))
    span = groups.max(1, initial=0) - groups.min(1, initial=0)
    assert np.all(abs(used - groups).max(1) <= 0.505 * span / (2**bits - 1))
    assert max(len(np.unique(column)) for column in used[0].T) <= 2**bits
    assert weight_bytes(report.files[0]) <= weights.size * (bits / 8 + 3 / group) + 200


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_scales_that_f16_cannot_hold(factor, tmp_path, target):
    weights = floats(32, 32) * np.float32(factor)
    used = used_weights(compressed(product(weights), tmp_path, target, "int8"), 32)
    assert abs(used - weights).max() < abs(weights).max() / 250


@pytest.mark.parametrize(("compress", "widths"), [("int8", {8: 3}), ("int4", {4: 2, 8: 1})])
def test_the_runtimes_compute_from_the_compressed_weights(compress, widths, tmp_path, target):
    import onnxruntime

    if target == "onnx" and onnxruntime.__version__.startswith("1.20."):
        pytest.skip("this onnxruntime has no kernel for 8-bit weights")
    (file, *_) = compressed(language_model(), tmp_path, target, compress).files
    assert executed_weights(file) == widths


@pytest.mark.parametrize("compress", TYPES)
def test_a_tied_embedding_is_rounded_and_stored_once(compress, tmp_path, target):
    model = language_model()
    (file, *_) = compressed(model, tmp_path, target, compress).files
    layers = 2 * 64 * 128 * int(compress[3:]) / 8
    assert weight_bytes(file) < 1.1 * (96 * 64 + layers)
    expected = run_onnx(with_rounded_weights(model, tmp_path, compress=compress), TOKENS)
    assert_same(run_exactly(file, TOKENS), expected)
    # Without a setting, onnxruntime rounds activations too.
    assert abs(run(file, TOKENS)["y"] - expected["y"]).max() < 0.02 * abs(expected["y"]).max()


def test_an_untied_head_keeps_eight_bits(tmp_path):
    report = compressed(language_model(head=floats(64, 96)), tmp_path, "ir11", "int4")
    assert executed_weights(report.files[0]) == {4: 2, 8: 1}
    assert "2 in 8 bits, 1 in 4 bits by groups of 64, 1 in 4 bits by groups of 128" in "".join(
        report.notes
    )


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]
)
def test_random_layers(seed, tmp_path, target):
    model, feeds = random_layers(seed)
    options = (
        {"compress": "int4", "group_size": 16 << seed % 5} if seed % 3 else {"compress": "int8"}
    )
    (file, *_) = compressed(model, tmp_path, target, **options).files
    expected = run_onnx(with_rounded_weights(model, tmp_path, **options), feeds)
    assert_same(run_exactly(file, feeds), expected)
    if target == "onnx":
        assert_valid(file, 21)


@pytest.mark.slow
@pytest.mark.parametrize("compress", TYPES)
@pytest.mark.parametrize("opset", [11, 13, 19])
def test_older_opsets(opset, compress, tmp_path):
    model = language_model()
    (file,) = compressed(model, tmp_path, "onnx", compress, opset=opset).files
    assert_valid(file, opset)
    assert weight_bytes(file) < 1.15 * 64 * (96 + 2 * 128 * int(compress[3:]) / 8)
    expected = run_onnx(with_rounded_weights(model, tmp_path, compress=compress), TOKENS)
    assert_same(run_exactly(file, TOKENS), expected)


def test_weights_that_two_branches_share_are_stored_once(tmp_path, target):
    text = """(float[N,128] x, bool flag) => (float[N,64] y) { y = If(flag) <
        then_branch = a () => (a) { a = MatMul(x, w) },
        else_branch = e () => (e) { n = Abs(x) e = MatMul(n, w) }> }"""
    (file, *_) = compressed(parse(text, w=floats(128, 64)), tmp_path, target, "int4").files
    assert weight_bytes(file) < 0.6 * 128 * 64


@pytest.mark.parametrize("compress", TYPES)
@pytest.mark.parametrize(
    "text",
    [
        "(float[N,64] x) => (float[N,32] y) { v = Cast<to=1>(w) y = MatMul(x, v) }",
        """(float[N,64] x) => (float[N,32] y) {
            h = Cast<to=10>(x) p = MatMul(h, w) y = Cast<to=1>(p) }""",
    ],
)
def test_weights_in_half_precision(text, compress, tmp_path, target):
    weights = floats(64, 32).astype(np.float16)
    report = compressed(parse(text, w=weights), tmp_path, target, compress)
    steps = 2 ** int(compress[3:]) - 1
    assert abs(used_weights(report, 64) - weights).max() < 1.1 * abs(weights).max() / steps
    assert weight_bytes(report.files[0]) < 0.6 * weights.nbytes


def test_weights_in_bfloat16(tmp_path, target):
    weights = floats(64, 32).astype(graphport.DType.bf16.numpy)
    text = "(float[N,64] x) => (float[N,32] y) { v = Cast<to=1>(w) y = MatMul(x, v) }"
    report, exact = (
        compressed(parse(text, w=weights), tmp_path, target, "int4"),
        np.float32(weights),
    )
    assert abs(used_weights(report, 64) - exact).max() < 1.1 * abs(exact).max() / 15
    assert weight_bytes(report.files[0]) < 0.3 * weights.nbytes


def test_with_fp16_the_other_weights_are_halved(tmp_path, target):
    text = "(float[N,32] x) => (float[N,512] y) { p = MatMul(x, w) y = Add(p, bias) }"
    model, feeds = parse(text, w=floats(32, 512), bias=floats(512)), {"x": floats(3, 32)}
    (file, *_) = compressed(model, tmp_path, target, "int4").files
    size, expected = weight_bytes(file), run_exactly(file, feeds)["y"]
    (file, *_) = compressed(model, tmp_path, target, "int4", fp16=True).files
    assert size - weight_bytes(file) == pytest.approx(2 * 512, abs=64)
    assert abs(run_exactly(file, feeds)["y"] - expected).max() < 2e-3
    assert target == "onnx" or executed_weights(file) == {4: 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equation", "x", "weights", "fits"),
    [
        ("abc,cde->abde", (2, 3, 32), (32, 4, 8), True),
        ("abcd,cde->abe", (2, 3, 4, 8), (4, 8, 32), True),
        ("...dc,ecd->e...", (2, 8, 4), (32, 4, 8), True),
        ("c,dce->ed", (32,), (4, 32, 8), True),
        ("abc,bcd->abd", (2, 4, 32), (4, 32, 16), False),
        ("abc,cd->ad", (2, 3, 32), (32, 32), False),
    ],
)
def test_an_einsum_with_weights(equation, x, weights, fits, tmp_path, target):
    x, weights = floats(*x), floats(*weights)
    shape = ",".join(["N" if x.ndim > 1 else "32", *map(str, x.shape[1:])])
    model = parse(
        f'(float[{shape}] x) => (y) {{ y = Einsum<equation="{equation}">(x, w) }}', w=weights
    )
    (file, *_) = compressed(model, tmp_path, target, "int8").files
    expected = np.einsum(equation, x, weights)
    half_steps = np.einsum(equation, abs(x), np.full_like(weights, np.ptp(weights) / 510))
    assert np.all(abs(run_exactly(file, {"x": x})["y"] - expected) <= half_steps)
    assert (weight_bytes(file) < weights.nbytes / 2) == fits


W = floats(32, 32)
PRODUCT = "y = MatMul(x, w)"


@pytest.mark.parametrize(
    ("steps", "weights", "reason"),
    [
        (PRODUCT, floats(32, 31), ""),
        ("y = MatMul(w, x)", W, ""),
        ("t = Gather(w, i) u = Unsqueeze(t, zero) y = Mul(x, u)", W, ""),
        ("p = MatMul(x, w) y = Add(p, w)", W, "reads it too"),
        ("p = MatMul(x, w) y = Gemm<transB=1>(p, w)", W, "by rows and by columns"),
        (PRODUCT, np.tril(W * 0 + 1000) + np.eye(32, dtype=np.float32), "whole numbers"),
        (PRODUCT, np.where(W > 2.5, np.inf, W), "not finite"),
        (PRODUCT, np.where(W > 2.5, np.nan, W), "not finite"),
    ],
)
def test_what_stays_as_it_is(steps, weights, reason, tmp_path):
    text = f"(float[32,32] x, int64[32] i) => (y) {{ {steps} }}"
    model, feeds = parse(text, w=weights, zero=[0]), {"x": floats(32, 32), "i": np.arange(32)}
    report = compressed(model, tmp_path, "onnx", "int8")
    assert_same(run(report.files[0], feeds), run_onnx(model.SerializeToString(), feeds))
    assert "--compress changes nothing" in report.warnings[0]
    assert [reason in note for note in report.notes] == [True] * bool(reason)


def test_a_recurrent_loop_still_becomes_one_layer(monkeypatch):
    monkeypatch.setattr(uses, "MIN_ELEMENTS", 1)
    monkeypatch.setattr(uses, "_MIN_SIZE", 1)
    graph, context = recurrent_loops.recurrent_loop("LSTM", 1), Context({"compress": "int8"})
    context.plugins.passes["weight-rounding"].run(graph, context)
    graphport.optimize(graph)
    assert [node.op.type_name for node in graph.walk(ops.Recurrent, ops.Loop)] == ["LSTM"]


def test_a_model_with_quantized_activations_is_left_alone(tmp_path):
    text = """(float[N,32] x) => (y) {
        q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = MatMul(d, w) }"""
    report = compressed(
        parse(text, s=np.float32(0.1), z=np.uint8(9), w=W), tmp_path, "onnx", "int4"
    )
    assert "quantized already" in report.warnings[0]
    assert weight_bytes(report.files[0]) >= W.nbytes


def test_compressing_twice_changes_nothing(tmp_path):
    (once,) = compressed(language_model(), tmp_path, "onnx", "int8").files
    report = graphport.convert(once, tmp_path / "twice.xml", compress="int4")
    assert "--compress changes nothing" in report.warnings[0]
    assert_same(run(report.files[0], TOKENS), run_exactly(once, TOKENS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compress": "int2"}, "--compress cannot take"),
        ({"compress": True}, "--compress cannot take"),
        ({"compress": "int4", "group_size": 100}, "--group-size cannot take"),
        ({"compress": "int8", "group_size": 32}, "only applies to int4"),
        ({"group_size": 32}, "only applies to int4"),
        ({"compress": "int8", "to": "ir10"}, "--to ir11"),
        ({"compress": "int8", "to": "ir7"}, "--to ir11"),
    ],
)
def test_refusals(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        graphport.convert(write(tmp_path, product(W)), tmp_path / "m.xml", **options)
