"""Make cases of larger models for `latency.py`.

    python benchmarks/make_cases.py FOLDER [--exported FOLDER]

They are the three ResNets of `conversion.py`. With the folder that `hugging_face.py` filled, they
are also its models, and its ResNet as onnxruntime's quantizer writes it.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from make_models import RANDOM, caffe_resnet, keras_resnet
from onnxruntime import quantization


def new_case(folder, feeds):
    folder.mkdir(parents=True)
    np.savez(folder / "case.npz", **{f"in:{name}": array for name, array in feeds.items()})
    return folder


def resnets(folder):
    image = RANDOM.random((1, 224, 224, 3), np.float32)
    keras_resnet(new_case(folder / "resnet50_graphdef", {"args_0:0": image}) / "model.pb")
    keras_resnet(new_case(folder / "resnet50_savedmodel", {"keras_tensor": image}) / "saved_model")
    case = new_case(folder / "resnet50_caffe", {"data": image.transpose(0, 3, 1, 2)})
    caffe_resnet(case / "deploy.prototxt")
    (case / "deploy.caffemodel").rename(case / "weights.caffemodel")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.batches = iter([feeds])

    def get_next(self):
        return next(self.batches, None)


def exported(source, folder):
    feeds = dict(np.load(source.with_suffix(".0.npz")))
    case = new_case(folder / f"hf_{source.stem}", feeds)
    shutil.copy(source, case / "model.onnx")
    shutil.copy(source.with_suffix(".onnx.data"), case)
    if source.stem == "resnet50":
        quantized = new_case(folder / "hf_resnet50_qdq", feeds) / "model.onnx"
        quantization.quantize_static(source, quantized, Calibration(feeds), per_channel=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exported", type=Path)
    arguments = parser.parse_args()
    resnets(arguments.folder)
    for source in arguments.exported.glob("*.onnx") if arguments.exported else ():
        exported(source, arguments.folder)
