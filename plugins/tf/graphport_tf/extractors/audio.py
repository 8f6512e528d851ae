"""The features that TensorFlow's speech recipes compute."""

import math

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, extractor
from graphport_ops import RealDFT
from graphport_ops.terms import Term

_LEAST_ENERGY = 1e-12


def _ramp(b: Builder, count: int) -> Term:
    return Term(b, b.constant(count)).count_up()


@extractor("AudioSpectrogram")
def audio_spectrogram(
    b: Builder, x: OutPort, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> OutPort:
    """From [samples, channels] to [channels, frames, bins]."""
    if window_size < 2 or stride < 1:
        raise ModelError(f"its window size {window_size} or its stride {stride} is too small")
    length = 1 << (window_size - 1).bit_length()
    signal, offsets = Term(b, x).apply(ops.Transpose(order=(1, 0))), _ramp(b, window_size)
    count = (signal.size(1) - window_size + stride).at_least(0) / stride
    frames = signal.take((count.count_up() * stride).unsqueeze([1]) + offsets, 1)
    hann = 0.5 - (offsets.to(DType.f32) * (2 * math.pi / window_size)).apply(ops.Cos()) * 0.5
    padded = (frames * hann).apply(ops.Pad(), [0, 0, 0], [0, 0, length - window_size])
    spectrum = padded.apply(RealDFT(axis=2, length=length))
    power = (spectrum * spectrum).sum(3)
    return (power if magnitude_squared else power.apply(ops.Sqrt())).port


@extractor("Mfcc")
def mfcc(
    b: Builder,
    spectrogram: OutPort,
    sample_rate: OutPort,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> OutPort:
    low, high, bands = lower_frequency_limit, upper_frequency_limit, filterbank_channel_count
    if not (0 <= low < high and 0 < dct_coefficient_count <= bands):
        raise ModelError("its frequency limits or its numbers of channels are out of order")
    power = Term(b, spectrogram)
    rate, count = Term(b, sample_rate).to(DType.f32), power.size(-1)
    width = rate * 0.5 / (count - 1).to(DType.f32)
    bins = count.count_up().to(DType.f32).unsqueeze([1])
    # Triangular bands, evenly spaced in mels. On this scale, band k peaks at k + 1.
    first, last = math.log1p(low / 700), math.log1p(high / 700)
    mels = ((bins * width / 700 + 1).apply(ops.Log()) - first) * ((bands + 1) / (last - first))
    band = _ramp(b, bands).to(DType.f32)
    triangles = (1 - abs(mels - band - 1)).at_least(0)
    filters = (bins >= (low / width + 1.5).floor()).select(triangles, 0)
    energies = power.apply(ops.Sqrt()).apply(ops.MatMul(), filters).at_least(_LEAST_ENERGY)
    angles = (band + 0.5).unsqueeze([1]) * _ramp(b, dct_coefficient_count).to(DType.f32)
    cosines = (angles * (math.pi / bands)).apply(ops.Cos()) * math.sqrt(2 / bands)
    return energies.apply(ops.Log()).apply(ops.MatMul(), cosines).port
