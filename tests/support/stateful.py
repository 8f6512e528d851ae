"""Calling a converted model with state as its user would, and random programs that have state."""

import random

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, Tensor, Variable
from graphport_ops import build
from graphport_ops.loops import loop
from tests.support.runtimes import assert_same, onnx_session, openvino_core


class IrModel:
    def __init__(self, path):
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        self._compiled = openvino_core().compile_model(path, "CPU", settings)
        self._request = self._compiled.create_infer_request()

    def __call__(self, feeds):
        self._request.start_async({p.any_name: feeds[p.any_name] for p in self._compiled.inputs})
        self._request.wait()
        results = self._request.results
        return {p.any_name: np.array(results[i]) for i, p in enumerate(self._compiled.outputs)}

    def state(self):
        states = sorted(self._request.query_state(), key=lambda state: state.name)
        return {state.name: np.array(state.state.data) for state in states}

    def reset(self):
        self._request.reset_state()


class OnnxModel:
    def __init__(self, path):
        self._session, self._state = onnx_session(path), {}

    def __call__(self, feeds):
        session = self._session
        given = {port.name: feeds[port.name] for port in session.get_inputs()} | self._state
        names = [port.name for port in session.get_outputs()]
        results = dict(zip(names, session.run(None, given), strict=True))
        variables = sorted(port.name for port in session.get_overridable_initializers())
        self._state = {name: results.pop(f"{name}.next") for name in variables}
        return results

    def state(self):
        return self._state

    def reset(self):
        self._state = {}


def stateful(path):
    return IrModel(path) if path.suffix == ".xml" else OnnxModel(path)


def assert_calls(path, calls, expected, states=None):
    """The model gives these outputs and leaves these states, and does so again after a reset."""
    model = stateful(path)
    for count in (len(calls), len(calls) - 1, len(calls)):
        for index, feeds in enumerate(calls[:count]):
            assert_same(model(feeds), expected[index])
            if states:
                _assert_state(model.state(), states[index])
        model.reset()


def _assert_state(got, expected):
    """OpenVINO keeps some types as others, and a scalar with one axis."""
    assert list(got) == list(expected)
    for name, value in expected.items():
        assert got[name].shape in (value.shape, value.shape or (1,))
        assert_same({name: got[name].astype(value.dtype).reshape(value.shape)}, {name: value})


def assert_follows_evaluation(graph, path, calls):
    state, expected, states = {}, [], []
    for feeds in calls:
        arrays = graphport.evaluate(graph, [feeds[name] for name in graph.input_types], state)
        expected.append(dict(zip(graph.output_types, arrays, strict=True)))
        states.append({v.name: state.get(v.name, v.initial.array()) for v in graph.variables})
    assert_calls(path, calls, expected, states)


def _shifted(b, x, y):
    if not x.rank:
        return y
    older, newest = build.slice_axis(b, x, 0, 1, x.dims[0]), build.slice_axis(b, y, 0, 0, 1)
    return b.add(ops.Concat(axis=0), older, newest)


def _half(b, x, y):
    if not x.rank:
        return x
    return b.add_node(ops.Split(axis=0), b.add(ops.Concat(axis=0), x, y), [x.dims[0]] * 2).out_port(
        1
    )


def _scattered(b, x, y):
    return b.add(ops.ScatterND(), x, [[0]], build.slice_axis(b, y, 0, 0, 1)) if x.rank else x


def _looped(b, x, y):
    return loop(b, 3, [x], [y], lambda b, i, x, y: [b.add(ops.Select(), _same(b, x, y), x, y)])[0]


def _same(b, x, y):
    return b.add(ops.Equal(), x, y)


_STEPS = (
    *(_shifted, _half, _scattered, _looped),
    lambda b, x, y: b.add(ops.LogicalXor() if x.dtype is DType.boolean else ops.Add(), x, y),
    lambda b, x, y: b.add(ops.LogicalOr() if x.dtype is DType.boolean else ops.Maximum(), x, y),
    lambda b, x, y: build.cast(b, _same(b, x, y), x.dtype),
    lambda b, x, y: build.cast(b, build.cast(b, x, DType.f32), x.dtype),
    lambda b, x, y: build.reshape(b, build.reshape(b, x, -1), *x.dims) if x.rank else y,
    lambda b, x, y: (
        build.reshape(b, b.add(ops.Transpose(order=[*range(x.rank)][::-1]), x), *x.dims)
        if x.rank
        else x
    ),
)
_TYPES = ("f32", "f32", "f32", "i32", "i64", "boolean", "u8", "i8", "f16", "f64", "i16", "u32")
_SHAPES = ((), (1,), (3,), (2, 3), (1, 4), (2, 8, 3, 3))


def random_program(seed):
    """A graph that moves whole numbers among its variables, and inputs for some calls."""
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype, shape = DType[chance.choice(_TYPES)], chance.choice(_SHAPES)

    def values():
        drawn = numbers.integers(0, 2 if dtype is DType.boolean else 4, shape)
        if dtype.is_integer and dtype.bits >= 32:  # Beyond what f32 holds.
            drawn = drawn + (drawn == 3) * 2**24
        return np.asarray(drawn).astype(dtype.numpy)

    b = Builder(Graph())
    variables = [Variable(f"v{i}", Tensor.of(values())) for i in range(chance.randint(1, 3))]
    ports = [b.add(ops.ReadVariable(variable=variable)) for variable in variables]
    ports += [b.parameter("x", dtype, shape), b.constant(values())]
    for _ in range(chance.randrange(6)):
        ports.append(chance.choice(_STEPS)(b, chance.choice(ports), chance.choice(ports)))
    for variable in variables:
        if chance.random() < 0.95:
            b.add_node(ops.WriteVariable(variable=variable), chance.choice(ports + ports[-2:]))
    for index in range(chance.randint(1, 2)):
        shown = chance.choice([dtype, dtype, DType.f32, DType.i64])
        b.result(f"y{index}", build.cast(b, chance.choice(ports), shown))
    b.graph.prune()
    return b.graph, [{"x": values()} for _ in range(4)]
