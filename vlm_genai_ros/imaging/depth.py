"""Reads a depth image as metres, in the forms of REP 118 and of compressedDepth."""

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import CompressedImage, Image, RawImage
from vlm_genai_ros.imaging.compressed import dequantised, png_start, read_header, samples_of
from vlm_genai_ros.imaging.raw import check_raw, raw_samples

_ENCODINGS = ('16uc1', 'mono16', '32fc1', '64fc1')
_NEEDED = 'It must be 16UC1, mono16, 32FC1, or compressedDepth with PNG.'
# Whole numbers are millimetres.
_MILLIMETRE = np.float32(0.001)
# Some sensors give the greatest whole number for what is out of their range.
_SATURATED = 65535
# A PNG gives its bits a sample and its colour type so many bytes from its start.
_PNG_KIND_AT = 24
_GREY_16 = bytes([16, 0])


def depth_size(image: Image) -> tuple[int, int]:
    """Return the width and height without decoding. Raise `FrameError` if it is not depth."""
    if isinstance(image, RawImage):
        if image.encoding.strip().lower() not in _ENCODINGS:
            raise FrameError(f'Its encoding is {image.encoding[:40]!r}. {_NEEDED}')
        check_raw(image)
        return image.width, image.height
    assert isinstance(image, CompressedImage)
    label = image.format.lower()
    if (start := png_start(image)) is None and 'rvl' in label:
        raise FrameError("It is compressed with RVL. Set the depth transport's format to png.")
    if start is None or not image.data.startswith(_GREY_16, start + _PNG_KIND_AT):
        raise FrameError(f'{image.format[:60]!r} is not a 16-bit grey PNG. {_NEEDED}')
    if not start and label.startswith('32fc1'):
        raise FrameError('It is 32FC1 in a PNG that has no scale. Use compressedDepth.')
    header = read_header(image)
    return header.width, header.height


def to_metres(image: Image) -> np.ndarray:
    """Return rows of float32, with NaN where there is no reading, or raise `FrameError`."""
    depth_size(image)
    if isinstance(image, RawImage):
        samples = raw_samples(image)[..., 0]
    else:
        assert isinstance(image, CompressedImage)
        samples = dequantised(image, samples_of(image.data, png_start(image) or 0))
    if samples.dtype == np.uint16:
        metres = samples * _MILLIMETRE
        metres[(samples == 0) | (samples == _SATURATED)] = np.nan
        return metres
    with np.errstate(all='ignore'):
        metres = samples.astype(np.float32)
        metres[(metres <= 0) | np.isinf(metres)] = np.nan
    return metres
