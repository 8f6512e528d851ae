"""Small ONNX image models, for tests of what changes a model's interface."""

import numpy as np

from tests.onnx.onnx_models import floats, parse


def classifier(shape="1,3,6,6", pads=0, flat="1,-1"):
    """A convolution and a dense layer, with the batch fixed in the Reshape between them."""
    side = 4 + 2 * pads
    text = f"""(float[{shape}] x) => (float[?,?] y, float[?,4,?,?] maps) {{
        c = Conv<pads=[{pads},{pads},{pads},{pads}]>(x, w, bias)
        maps = Relu(c)
        target = Constant<value_ints=[{flat}]>()
        flat = Reshape(maps, target)
        y = MatMul(flat, dense)
    }}"""
    return parse(text, w=floats(4, 3, 3, 3), bias=floats(4), dense=floats(4 * side * side, 5))


def channels_last():
    text = """(float[1,3,3,3] x) => (float[1,2,2,4] y) {
        first = Transpose<perm=[0,3,1,2]>(x)
        c = Conv(first, w)
        y = Transpose<perm=[0,2,3,1]>(c)
    }"""
    return parse(text, w=floats(4, 3, 2, 2))


def two_images():
    text = """(float[1,3,4,4] left, float[1,3,4,4] right, float[1,1,4,4] depth)
    => (float[1,2,4,4] y) {
        joined = Concat<axis=1>(left, right, depth)
        y = Conv(joined, w)
    }"""
    return parse(text, w=floats(2, 7, 1, 1))


def switched():
    text = """(float[1,4] x, bool training, int64[2] size, float rate) => (float[?,?] y) {
        z = If(training) <
            then_branch = noisy () => (float[1,4] a) { a = Sin(x) },
            else_branch = plain () => (float[1,4] b) { b = Mul(x, rate) }>
        y = Reshape(z, size)
    }"""
    return parse(text)


def pixels(*shape):
    return np.random.default_rng(shape).uniform(0, 255, shape).astype(np.float32)
