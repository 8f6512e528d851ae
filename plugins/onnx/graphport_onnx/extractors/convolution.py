"""Convolutions."""

from typing import Any, Literal

import graphport_ops as ops
from graphport import Builder, ModelError, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.common import Ints

AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""]


def geometry(auto_pad: AutoPad, pads: Ints, strides: Ints, dilations: Ints) -> dict[str, Any]:
    """ONNX's window attributes as those of `ops.Windowed`."""
    if len(pads) % 2:
        raise ModelError(f"its pads {list(pads)} are not a begin and an end for each axis")
    if auto_pad not in ("NOTSET", "") and any(pads):
        raise ModelError(f"it has both auto_pad {auto_pad} and the pads {list(pads)}")
    return {
        "strides": strides,
        "dilations": dilations,
        "pads_begin": pads[: len(pads) // 2],
        "pads_end": pads[len(pads) // 2 :],
        "auto_pad": auto_pad.lower() if auto_pad.startswith("SAME") else "explicit",
    }


def check_kernel(weights: OutPort, kernel_shape: Ints) -> list[int]:
    kernel = ops.kernel_of(weights)
    if kernel_shape and list(kernel_shape) != kernel:
        raise ModelError(
            f"its kernel_shape {list(kernel_shape)} differs from its weights' {kernel}"
        )
    return kernel


@extractor("Conv")
def conv(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    bias: OutPort | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    check_kernel(weights, kernel_shape)
    op = ops.Convolution(groups=group, **geometry(auto_pad, pads, strides, dilations))
    return b.add(op, x, weights, *([bias] if bias else []))


@extractor("ConvTranspose")
def conv_transpose(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    bias: OutPort | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    kernel = check_kernel(weights, kernel_shape)
    window = geometry(auto_pad, pads, strides, dilations)
    window["auto_pad"] = "explicit"
    op = ops.ConvolutionTranspose(groups=group, output_padding=output_padding, **window)
    if output_shape or auto_pad.startswith("SAME"):
        op = _pad_to_size(op, x, kernel, output_shape[-len(kernel) :], auto_pad == "SAME_UPPER")
    return b.add(op, x, weights, *([bias] if bias else []))


def _pad_to_size(
    op: ops.ConvolutionTranspose, x: OutPort, kernel: Ints, sizes: Ints, upper: bool
) -> ops.ConvolutionTranspose:
    """Choose the pads that give `sizes` or, without any, the input's size times the stride."""
    begins, ends, extras = [], [], list(op.output_padding or [0] * len(kernel))
    for axis, window in enumerate(op.windows(kernel)):
        total = extras[axis] + window.extent - window.stride
        if sizes:
            size = x.dims[2 + axis]
            if not isinstance(size, int):
                remedy = "Fix the input's size with --input."
                raise UnsupportedError("its output_shape needs a fixed input size", remedy)
            total += size * window.stride - sizes[axis]
        extras[axis] += max(-total, 0)
        total = max(total, 0)
        begins.append(total // 2 if upper else total - total // 2)
        ends.append(total - begins[-1])
    return op.replace(pads_begin=begins, pads_end=ends, output_padding=extras)
