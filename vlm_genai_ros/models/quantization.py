"""Linear layers that multiply in 8-bit integers, over ranges that are measured beforehand.

They are 1x1 convolutions on [1, features, 1, tokens]. On AVX2, OpenVINO runs those twice as fast
in integers as in floats, while its matrix products gain nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import openvino as ov
import openvino.opset13 as ops

from vlm_genai_ros.models.layers import Node, floats

# These two were chosen for the least change in the locator's features, on the teaching parts of
# the `boxes` benchmark's sets.
# A measured range is widened by this factor.
_MARGIN = 1.2
# How far a feature's step follows its own range, from 0 to 1. The weights bear the rest.
_SMOOTHING = 0.5
_TOP_LEVEL = 255
_TOP_WEIGHT = 127
_CALIBRATION_PICTURES = 24


class Linear(NamedTuple):
    """A weight of outputs x inputs, and a bias."""

    weight: np.ndarray
    bias: np.ndarray


class Range(NamedTuple):
    """Each feature's least, greatest and mean value at one place in a network."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


class Arithmetic(Protocol):
    """How a network's linear layers compute."""

    def apply(self, x: Node, place: str, layers: Sequence[Linear]) -> list[Node]:
        """Return what each layer makes of `x`, which is at the `place` of this name."""


class Floats:
    """Computes in floats. A network that was built with it can have its `ranges` measured."""

    def __init__(self) -> None:
        self._inputs: dict[str, Node] = {}

    def apply(self, x: Node, place: str, layers: Sequence[Linear]) -> list[Node]:
        """See `Arithmetic`."""
        self._inputs[place] = x
        return [_convolved(x, floats(own.weight[..., None, None]), own.bias) for own in layers]

    def ranges(self, parameter: Node, samples: Iterable[np.ndarray]) -> dict[str, Range]:
        """Run the network that begins at this parameter, and return the range at each place."""
        probe = ov.Model(list(self._inputs.values()), [parameter])
        run = ov.Core().compile_model(probe, 'CPU', {'INFERENCE_PRECISION_HINT': 'f32'})
        axes = (0, 2, 3)
        seen = [
            [(x.min(axes), x.max(axes), x.mean(axes)) for x in run(sample).to_tuple()]
            for sample in samples
        ]
        ranges = {}
        for place, own in zip(self._inputs, zip(*seen, strict=True), strict=True):
            lows, highs, means = np.swapaxes(own, 0, 1)
            ranges[place] = Range(lows.min(0), highs.max(0), means.mean(0))
        return ranges


class Integers:
    """Computes in 8 bits. A value beyond its range is cut off."""

    def __init__(self, ranges: Mapping[str, Range]) -> None:
        self._ranges = ranges

    def apply(self, x: Node, place: str, layers: Sequence[Linear]) -> list[Node]:
        """See `Arithmetic`."""
        own = self._ranges[place]
        span = _MARGIN * (own.high - own.low)
        step = _steps(span, np.concatenate([layer.weight for layer in layers]))
        # AVX2 saturates a sum of two large products, so the levels are kept as low as can be.
        low = (own.low + own.high - span) / 2
        limits = per_feature(low), per_feature(low + _TOP_LEVEL * step)
        levels = ops.fake_quantize(x, *limits, floats(0), floats(_TOP_LEVEL), _TOP_LEVEL + 1)
        outputs = []
        for weight, bias in layers:
            scale = np.abs(weight * step).max(1, keepdims=True) / _TOP_WEIGHT
            rounded = np.round(weight * step / scale).astype(np.int8)
            stored = ops.convert(ops.constant(rounded[..., None, None]), np.float32)
            # The bias makes up for the rounded weights, so that the mean input gives what it did.
            shift = weight @ own.mean - (rounded * scale) @ ((own.mean - low) / step)
            kernel = ops.multiply(stored, floats(scale[..., None, None]))
            outputs.append(_convolved(levels, kernel, bias + shift))
        return outputs


def per_feature(values: np.ndarray) -> Node:
    """Return a constant with one value for each feature."""
    return floats(values[None, :, None, None])


def calibration_pictures(width: int, height: int) -> Iterator[np.ndarray]:
    """Yield pictures of random rectangles, from crowded and sharp to empty, tinted and blurred.

    They stand in for footage. A few photos would not do: their ranges are too narrow for water.
    """
    for seed in range(_CALIBRATION_PICTURES):
        random = np.random.default_rng(seed)
        picture = np.zeros((height, width, 3), np.uint8)
        colourfulness = random.uniform(0, 50)
        for number in range(1, int(10 ** random.uniform(0.7, 3.5))):
            colour = random.uniform(0, 255) + random.normal(0, colourfulness, 3)
            centre = random.uniform(0, 1, 2) * (width, height)
            sides = random.uniform(0.05, 1.5, 2) * width / number**0.5
            angle = random.uniform(0, 90) * (seed % 2)
            corners = cv2.boxPoints((centre.tolist(), sides.tolist(), angle)).astype(np.int32)
            cv2.fillPoly(picture, [corners], colour.clip(0, 255).tolist(), cv2.LINE_AA)
        blurred = cv2.GaussianBlur(picture, (0, 0), 10 ** random.uniform(-0.6, 0.8))
        contrast = random.uniform(0.1, 1)
        tinted = contrast * blurred + (1 - contrast) * random.uniform(0, 255, 3)
        noise = random.normal(0, random.uniform(0, 2), picture.shape)
        yield (tinted + noise).clip(0, 255).astype(np.uint8)[None]


def _steps(span: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return each feature's step between levels. One with large weights gets a finer one."""
    shares = weight / np.abs(weight).max(1, keepdims=True)
    importance = np.sqrt(np.square(shares).mean(0))
    wanted = span**_SMOOTHING / importance ** (1 - _SMOOTHING)
    return wanted * (span / wanted).max() / _TOP_LEVEL


def _convolved(x: Node, kernel: Node, bias: np.ndarray) -> Node:
    return ops.add(ops.convolution(x, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), per_feature(bias))
