"""Run the networks on BVLC Caffe 1.0, and store its weights and outputs in values.npz.

    micromamba create -p ENV -c conda-forge caffe
    ENV/bin/python tests/caffe/reference/make_values.py

If Caffe does not find libopencv_{core,imgcodecs,imgproc}.so.4.2, link those names to the
versions in ENV/lib.
"""

import os
import tempfile
import zlib
from pathlib import Path

import numpy as np
from networks import NETWORKS


def input_values(name, shape, rng):
    if name == "marks":
        return np.arange(np.prod(shape)).reshape(shape) % 5 % 4 > 0
    if name in ("indices", "ties"):
        return rng.randint(0, 3, shape)
    return rng.randint(8 if name == "positive" else -64, 64, shape) / 32


def fill_weights(name, net, rng):
    for layer in net.layers:
        for blob in layer.blobs:
            blob.data[...] = rng.randint(-32, 32, blob.data.shape) / 64
        if layer.type == "BatchNorm":
            layer.blobs[1].data[...] = np.abs(layer.blobs[1].data) + 0.25
            layer.blobs[2].data[...] = 0 if name.endswith("uncounted") else 3


def record(caffe, name, text, folder):
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    prototxt, caffemodel = folder / "net.prototxt", folder / "net.caffemodel"
    prototxt.write_text(text)
    net = caffe.Net(str(prototxt), caffe.TEST)
    values = {"prototxt": np.array(text)}
    if not name.endswith("unstored"):
        fill_weights(name, net, rng)
        net.save(str(caffemodel))
        values["caffemodel"] = np.frombuffer(caffemodel.read_bytes(), np.uint8)
    for blob in net.inputs:
        values["in:" + blob] = np.float32(input_values(blob, net.blobs[blob].data.shape, rng))
    if name in ("LSTM", "RNN"):
        values["in:marks"][0] = 0
    for _ in range(2):  # The second run shows any state that the first has left.
        for blob in net.inputs:
            net.blobs[blob].data[...] = values["in:" + blob]
        net.forward()
    values.update({"out:" + blob: net.blobs[blob].data.copy() for blob in net.outputs})
    return {name + "|" + key: value for key, value in values.items()}


def main():
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    import caffe

    values = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in NETWORKS.items():
            values.update(record(caffe, name, text, Path(folder)))
    np.savez_compressed(str(Path(__file__).with_name("values.npz")), **values)


if __name__ == "__main__":
    main()
