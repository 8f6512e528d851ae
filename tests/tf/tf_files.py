"""TensorFlow's files, as TensorFlow writes them."""

import numpy as np

from tests.tf.tf_graphs import tf, weights

X = weights(2, 4)
SPEC = tf.TensorSpec([None, 4], tf.float32, "x")


class Network(tf.Module):
    """Variables, nested calls, an embedding, and a loop that reads a variable."""

    def __init__(self):
        self.kernel = tf.Variable(weights(4, 300))
        self.table = tf.Variable(weights(300, 3))
        self.mixer = tf.Variable(weights(3, 3))

    @tf.function
    def embed(self, x):
        scores, best = tf.math.top_k(tf.matmul(x, self.kernel, name="project"), 2)
        return tf.gather(self.table, best[:, 1]), scores

    @tf.function(input_signature=[SPEC])
    def serve(self, x):
        state, scores = self.embed(x)
        for _ in tf.range(3):
            state = tf.tanh(state @ self.mixer)
        return {"scores": scores, "state": state}

    @tf.function(input_signature=[SPEC])
    def double(self, x):
        return {"twice": x * 2}


class Accumulator(tf.Module):
    """Keeps a total from one call to the next."""

    def __init__(self):
        self.total = tf.Variable(weights(4), name="total")

    @tf.function(input_signature=[SPEC])
    def serve(self, x):
        total = tf.add(self.total, tf.reduce_sum(x, 0), name="sum")
        self.total.assign(total)
        return {"y": total * 2}


def save_network(folder, options=None):
    """Save a `Network`, and return its outputs for `X`."""
    network = Network()
    tf.saved_model.save(network, str(folder), network.serve, options)
    return {name: np.array(value) for name, value in network.serve(X).items()}


def save_version_1(folder, *, resources=False, partitioned=False):
    """Write `graph.pb`, `model.ckpt.*` and `saved/`, and return `y` for `X`."""
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        kernel = v1.get_variable(
            "kernel",
            [4, 20_000 if partitioned else 3],
            initializer=v1.random_normal_initializer(seed=1),
            partitioner=v1.fixed_size_partitioner(3, axis=1) if partitioned else None,
            use_resource=resources,
        )
        bias = v1.get_variable("bias", initializer=0.5, use_resource=resources)
        y = tf.add(tf.matmul(x, kernel, name="product"), bias, name="y")
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver({"kernel": kernel, "saved_under_another_name": bias})
        saver.save(session, str(folder / "model.ckpt"))
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        builder = v1.saved_model.Builder(str(folder / "saved"))
        signatures = {"predict": v1.saved_model.predict_signature_def({"in": x}, {"out": y})}
        builder.add_meta_graph_and_variables(session, ["serve", "gpu"], signatures)
        signatures = {"predict": v1.saved_model.predict_signature_def({"in": x}, {"out": -y})}
        builder.add_meta_graph(["eval"], signatures)
        builder.save()
        return session.run(y, {x: X})


def write_graph(path, build):
    """Write the GraphDef of what `build` adds."""
    with tf.Graph().as_default() as graph:
        build()
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def placeholder(shape=(2, 4), name="x", dtype=tf.float32):
    return tf.compat.v1.placeholder(dtype, shape, name)
