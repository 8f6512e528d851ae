"""The small models that `mo_lines` converts. Each writer returns how its framework runs the model.

Such a reference takes arrays by the source's tensor names, inner ones too, and a list of outputs.
"""

import shutil
from pathlib import Path

import numpy as np
import onnx

from tests.caffe import caffe_models
from tests.onnx import onnx_models
from tests.onnx.onnx_models import floats
from tests.support.runtimes import run_onnx

_ONNX = {
    "net.onnx": """(float[1,3,8,8] image) => (float[1,5] scores, float[1,4,6,6] maps) {
        [conv] features = Conv(image, kernel, bias)
        [relu] maps = Relu(features)
        [pool] pooled = GlobalAveragePool(maps)
        [flatten] flat = Flatten(pooled)
        [dense] scores = MatMul(flat, weights)
    }""",
    "open.onnx": """(float[N,3,H,W] image) => (float[N,4,?] rows) {
        [conv] features = Conv(image, kernel, bias)
        [size] size = Shape<end=2>(features)
        rest = Constant<value_ints=[-1]>()
        [target] target = Concat<axis=0>(size, rest)
        [reshape] rows = Reshape(features, target)
    }""",
    "pair.onnx": """(float[1,3,4,4] left, float[1,3,4,4] right) => (float[1,2,2,2] y) {
        [bend] bent = Tanh(right)
        [difference] gap = Sub(left, bent)
        [conv] features = Conv(gap, kernel, bias)
        [halve] low, high = Split<axis=1>(features)
        [gate] gated = Mul(low, high)
        [sum] y = Add(gated, high)
    }""",
    "switch.onnx": """(float[1,4] x, bool training, int64[2] size, float rate) => (float[?,?] y) {
        [plain] plain = Mul(x, rate)
        [noisy] noisy = Sin(x)
        [choose] chosen = Where(training, noisy, plain)
        [reshape] y = Reshape(chosen, size)
    }""",
}

_PROTOTXT = """name: "Small"
layer { name: "input" type: "Input" top: "data" input_param { shape { dim: [1, 3, 8, 8] } } }
layer { name: "conv1" type: "Convolution" bottom: "data" top: "conv1"
        convolution_param { num_output: 4 kernel_size: 3 pad: 1 } }
layer { name: "relu1" type: "ReLU" bottom: "conv1" top: "conv1" }
layer { name: "pool1" type: "Pooling" bottom: "conv1" top: "pooled"
        pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layer { name: "conv2" type: "Convolution" bottom: "pooled" top: "conv2"
        convolution_param { num_output: 2 kernel_size: 3 } }
layer { name: "softmax" type: "Softmax" bottom: "conv2" top: "prob" }
"""


def write_onnx(folder):
    arrays = {"kernel": floats(4, 3, 3, 3) / 4, "bias": floats(4), "weights": floats(4, 5)}
    for name, text in _ONNX.items():
        used = {key: array for key, array in arrays.items() if key in text}
        onnx_models.write(folder, onnx_models.parse(text, **used), name)

    def reference(file, feeds, outputs):
        model = onnx.load(folder / file)
        graph = model.graph
        for node in graph.node:
            node.output[:] = [f"{name}/cut" if name in feeds else name for name in node.output]
        shapes = {v.name: v.type.tensor_type for v in graph.input if v.name not in feeds}
        unused = {
            name: np.zeros([d.dim_value or 8 for d in type.shape.dim], np.float32)
            for name, type in shapes.items()
        }
        feeds = {name: np.asarray(array) for name, array in (feeds | unused).items()}
        del graph.input[:], graph.output[:]
        for name, array in feeds.items():
            dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, array.shape))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return list(run_onnx(model.SerializeToString(), feeds).values())

    return reference


def write_caffe(folder):
    weights = {
        "conv1": [floats(4, 3, 3, 3) / 4, floats(4)],
        "conv2": [floats(2, 4, 3, 3) / 8, floats(2)],
    }
    caffe_models.write(folder, _PROTOTXT, weights)
    shutil.copy(folder / "net.caffemodel", folder / "iter_5000.caffemodel")
    shutil.copy(folder / "net.prototxt", folder / "deploy.prototxt")

    def reference(file, feeds, outputs):
        """OpenCV runs the layers from the one that reads the fed blob up to the named one."""
        import cv2

        ((blob, array),), (last,) = feeds.items(), outputs
        layers = _PROTOTXT.split("layer ")[2:]
        start = max(i for i, text in enumerate(layers) if f'bottom: "{blob}"' in text)
        end = next(i for i, text in enumerate(layers) if f'name: "{last}"' in text)
        head = f'input: "{blob}" input_shape {{ dim: {list(array.shape)} }}\n'
        text = "layer ".join([head, *layers[start : end + 1]])
        net = cv2.dnn.readNetFromCaffe(_bytes(text.encode()), _bytes((folder / file).read_bytes()))
        net.setInput(array)
        return [net.forward()]

    return reference


def _bytes(data):
    return np.frombuffer(data, np.uint8)


def write_tf(folder):
    """One network as frozen.pb, frozen.pbtxt, unfrozen.pb, model.ckpt, tagged/ and saved/."""
    from tests.tf.tf_graphs import session_of, tf

    v1, kernel, bias = tf.compat.v1, floats(3, 3, 3, 4) / 4, floats(4)

    def network(image, kernel, bias, gain):
        features = tf.nn.conv2d(image, kernel, 1, "VALID", name="conv")
        maps = tf.nn.relu(tf.nn.bias_add(features, bias, name="biased"), name="relu")
        return tf.multiply(tf.reduce_mean(maps, [1, 2], name="pool"), gain, name="scores")

    with tf.Graph().as_default() as graph, session_of(graph) as session:
        image = v1.placeholder(tf.float32, [None, 8, 8, 3], "image")
        variables = [v1.Variable(array, use_resource=False) for array in (kernel, bias)]
        scores = network(image, *variables, 2.0)
        (folder / "unfrozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
        session.run([variable.initializer for variable in variables])
        v1.train.Saver().save(session, str(folder / "model.ckpt"))
        (folder / "model.ckpt").touch()  # mo 2024.6 takes no prefix that is not also a file.
        builder = v1.saved_model.Builder(str(folder / "tagged"))
        signature = v1.saved_model.predict_signature_def({"image": image}, {"scores": scores})
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
        negated = tf.negative(scores, "negated")
        signature = v1.saved_model.predict_signature_def({"image": image}, {"negated": negated})
        builder.add_meta_graph(["eval", "cpu"], {"serving_default": signature})
        builder.save()

    for name in ("gain", "frozen"):
        with tf.Graph().as_default() as graph:
            image = v1.placeholder(tf.float32, [None, 8, 8, 3], "image")
            gain = v1.placeholder(tf.float32, [], "gain") if name == "gain" else 2.0
            network(image, kernel, bias, gain)
        (folder / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (folder / "frozen.pbtxt").write_text(str(graph.as_graph_def()))

    def heads():
        """Inputs and outputs that are made in no order of their names."""
        m, z, a = (v1.placeholder(tf.float32, [1, n], name) for n, name in enumerate("mza", 1))
        return tf.sin(z, "middle"), tf.cos(a, "zenith"), tf.tanh(m, "apex")

    with tf.Graph().as_default() as graph:
        heads()
    (folder / "heads.pb").write_bytes(graph.as_graph_def().SerializeToString())

    module = tf.Module()
    module.kernel, module.bias = tf.Variable(kernel), tf.Variable(bias)
    serve = tf.function(
        lambda image: {"scores": network(image, module.kernel, module.bias, 2.0)},
        input_signature=[tf.TensorSpec([None, 8, 8, 3], tf.float32, "image")],
        autograph=False,
    )
    tf.saved_model.save(module, str(folder / "saved"), serve)

    def reference(file, feeds, outputs):
        with tf.Graph().as_default() as graph, session_of(graph) as session:
            image = v1.placeholder(tf.float32, [None, None, None, 3], "image")
            gain = v1.placeholder_with_default(2.0, [], "gain")
            tf.negative(network(image, kernel, bias, gain), "negated")
            heads()
            fed = {f"{name}:0": array for name, array in feeds.items()}
            return session.run([f"{name}:0" for name in outputs], fed)

    return reference


def write_ssd(folder, shared):
    """The Object Detection API's SSD MobileNet. Its reference gives TensorFlow's detections."""
    from tests.tf import tf_ssd

    graph = tf_ssd.frozen_graph(shared)
    (folder / "frozen_inference_graph.pb").write_bytes(graph.SerializeToString())
    shutil.copyfile(Path(shared, tf_ssd.FOLDER, "pipeline.config"), folder / "pipeline.config")

    def reference(image):
        boxes, scores, classes, count = tf_ssd.run_graph(graph, {tf_ssd.INPUT: image}).values()
        return np.dstack([classes, scores, boxes])[0, : int(count[0])]

    return reference
