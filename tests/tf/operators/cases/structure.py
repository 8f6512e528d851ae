"""Cases of operators that hold or pass on values, and of one that TensorFlow has retired."""

from tests.tf.tf_graphs import Case, floats, raw, tf, weights

X = floats("N H W 4")


def retired(case):
    """TensorFlow still runs old operators in a graph that is marked as old."""

    def function(*tensors):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 6}))
        return case.function(*tensors)

    return Case(case.op_type, function, *case.operands)


def host_constant(x):
    attributes = tf.constant(weights(4)).op.node_def.attr
    return x + x.graph.create_op("HostConst", [], attrs=dict(attributes)).outputs[0]


def call(op_type):
    def function(x):
        callee = tf.function(lambda y: (y * 2, y[0]), autograph=False).get_concrete_function(x)
        callee.add_to_graph()
        return getattr(tf.raw_ops, op_type)(args=[x], Tout=[x.dtype] * 2, f=callee)

    return Case(op_type, function, X)


CASES = [
    *(raw(op, X) for op in ("Identity", "Snapshot", "StopGradient", "PreventGradient")),
    *(raw(op, X, message="") for op in ("CheckNumerics", "CheckNumericsV2")),
    *(raw(op, X, shape=[None, None, None, 4]) for op in ("EnsureShape", "PlaceholderWithDefault")),
    raw("IdentityN", (X, floats("N W"))),
    Case("Const", lambda x: x + weights(4), X),
    Case("HostConst", host_constant, X),
    *map(call, ("PartitionedCall", "StatefulPartitionedCall")),
    *(
        retired(
            raw(
                "BatchNormWithGlobalNormalization",
                *(X, floats("4"), floats("4", 0.1, 2), floats("4"), floats("4")),
                variance_epsilon=0.01,
                scale_after_normalization=scaled,
            )
        )
        for scaled in (False, True)
    ),
]
