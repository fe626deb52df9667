"""Decodes uncompressed images to 8-bit RGB."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import RawImage

MAX_PIXELS = 50_000_000
MAX_SIDE = 16384
MAX_FRAME_BYTES = 256 << 20
_WHITE = 65535

# OpenCV names a Bayer pattern by its second row and column.
BAYER = {
    'rggb': cv2.COLOR_BayerBG2RGB,
    'bggr': cv2.COLOR_BayerRG2RGB,
    'gbrg': cv2.COLOR_BayerGR2RGB,
    'grbg': cv2.COLOR_BayerGB2RGB,
}
_ORDERS = {
    'rgb': None,
    'bgr': cv2.COLOR_BGR2RGB,
    'rgba': cv2.COLOR_RGBA2RGB,
    'bgra': cv2.COLOR_BGRA2RGB,
    'mono': cv2.COLOR_GRAY2RGB,
}
_PLANAR = {
    'nv12': cv2.COLOR_YUV2RGB_NV12,
    'nv21': cv2.COLOR_YUV2RGB_NV21,
    'i420': cv2.COLOR_YUV2RGB_I420,
}
# The half rows of data for each row of pixels, where colour has planes of its own.
_HALF_ROWS = {**dict.fromkeys(_PLANAR, 3), 'nv24': 6}
_ALIASES = {
    **dict.fromkeys(('rgbx', 'rgbx8', 'rgba'), 'rgba8'),
    **dict.fromkeys(('bgrx', 'bgrx8', 'bgra', '8uc4'), 'bgra8'),
    **dict.fromkeys(('bgr', '8uc3'), 'bgr8'),
    **dict.fromkeys(('yuv422', 'yuv422_uyvy', 'y422'), 'uyvy'),
    **dict.fromkeys(('yuv422_yuy2', 'yuv422_yuyv', 'yuy2'), 'yuyv'),
    **dict.fromkeys(('yuv420', 'yuv420p', 'iyuv', 'yu12'), 'i420'),
    **{'rgb': 'rgb8', '8uc1': 'mono8', '16uc3': 'bgr16', '16uc4': 'bgra16'},
}


def has_readings_below_zero(samples: np.ndarray) -> bool:
    """Say whether they are such as degrees in frost. One value alone, as -1, marks a hole."""
    negative = samples[np.isfinite(samples) & (samples < 0)]
    return bool(negative.size and negative.min() < negative.max())


def depth_to_rgb(depth: np.ndarray) -> np.ndarray:
    """Show near, or low, as white and far as dark grey. A pixel with no reading is black."""
    depth = depth.reshape(depth.shape[:2])
    valid = np.isfinite(depth)
    if not has_readings_below_zero(depth):
        valid[valid] = depth[valid] > 0
    grey = np.zeros(depth.shape, np.uint8)
    if valid.any():
        values = depth[valid].astype(np.float64)
        near, far = np.percentile(values, (1, 99))
        share = (np.clip(values, near, far) - near) / (far - near or 1)
        grey[valid] = np.round(255 - 215 * share)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def to_bytes(pixels: np.ndarray, is_grey: bool) -> np.ndarray:
    """Keep the high byte of 16-bit samples, or stretch them if they use little of that range."""
    if pixels.itemsize == 1:
        return pixels
    colours = pixels[..., :3] if pixels.ndim == 3 else pixels
    # An odd stride meets all four cells of a Bayer pattern.
    stride = min(colours.shape[:2]) // 256 | 1
    some = colours[::stride, ::stride]
    # The two extremes are how sensors say that they have no reading.
    readings = some[(some > 0) & (some < _WHITE)]
    low, high = np.percentile(readings, (1, 99)) if readings.size else (0, 0)
    if low == high:
        low = int(colours.min())
        high = int(colours.max())
    # A thermal camera's range starts anywhere. Colours stay true only if black stays at zero.
    low = low if is_grey else 0
    if not 0 < high - low <= _WHITE / 4:
        return (pixels >> 8).astype(np.uint8)
    levels = np.interp(np.arange(_WHITE + 1), (low, high), (0, 255))
    return levels.round().astype(np.uint8)[pixels]


def colour_to_rgb(code: int | None, pixels: np.ndarray) -> np.ndarray:
    """Bring the samples to 8 bits, and apply an OpenCV colour conversion."""
    pixels = to_bytes(pixels, is_grey=code == cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(pixels) if code is None else cv2.cvtColor(pixels, code)


def _nv24_to_rgb(luma: np.ndarray, colour: np.ndarray) -> np.ndarray:
    # OpenCV has BT.601's limited range only for subsampled layouts, so each pixel goes in twice.
    yuyv = np.dstack((luma, colour[:, ::2], luma, colour[:, 1::2])).reshape(len(luma), -1, 2)
    return np.ascontiguousarray(cv2.cvtColor(yuyv, cv2.COLOR_YUV2RGB_YUY2)[:, ::2])


@dataclass(frozen=True)
class _Layout:
    sample: str
    channels: int
    to_rgb: Callable[[np.ndarray], np.ndarray]


def _colour(sample: str, channels: int, code: int | None) -> _Layout:
    return _Layout(sample, channels, partial(colour_to_rgb, code))


_DEPTHS = (('8', 'u1'), ('16', 'u2'))
_LAYOUTS = {
    **{
        order + bits: _colour(sample, 1 if order == 'mono' else len(order), code)
        for order, code in _ORDERS.items()
        for bits, sample in _DEPTHS
    },
    **{
        f'bayer_{pattern}{bits}': _colour(sample, 1, code)
        for pattern, code in BAYER.items()
        for bits, sample in _DEPTHS
    },
    **{name: _colour('u1', 1, code) for name, code in _PLANAR.items()},
    'nv24': _colour('u1', 1, None),
    'uyvy': _colour('u1', 2, cv2.COLOR_YUV2RGB_UYVY),
    'yuyv': _colour('u1', 2, cv2.COLOR_YUV2RGB_YUY2),
    '16uc1': _Layout('u2', 1, depth_to_rgb),
    '32fc1': _Layout('f4', 1, depth_to_rgb),
    '64fc1': _Layout('f8', 1, depth_to_rgb),
}


def check_size(width: int, height: int, size: int) -> None:
    """Refuse an image that is empty or past the limits. `size` is its data's length."""
    if width < 1 or height < 1:
        raise FrameError(f'The image is empty: {width}x{height}.')
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE or size > MAX_FRAME_BYTES:
        raise FrameError(
            f'{width}x{height} in {size} bytes is past the limit of {MAX_PIXELS // 10**6} '
            f'megapixels, {MAX_SIDE} pixels a side and {MAX_FRAME_BYTES >> 20} MiB.'
        )


def check_raw(image: RawImage) -> None:
    """Refuse an image whose encoding is unknown, or whose size, step and data disagree."""
    name = _name(image)
    width = image.width
    height = image.height
    step = _step(image)
    check_size(width, height, len(image.data))
    layout = _LAYOUTS[name]
    planar = name in _PLANAR
    if ((planar or layout.channels == 2) and width % 2) or (planar and height % 2):
        raise FrameError(f'{image.encoding} needs even sides, not {width}x{height}.')
    if name.startswith('bayer') and min(width, height) < 3:
        raise FrameError(f'{width}x{height} is too small for a Bayer pattern.')
    row = width * layout.channels * int(layout.sample[1])
    if step < row or (name == 'i420' and step % 2):
        raise FrameError(f'A step of {step} does not fit {width} pixels of {image.encoding}.')
    expected = step * (height * _HALF_ROWS.get(name, 2) // 2)
    if len(image.data) != expected:
        raise FrameError(
            f'{width}x{height} {image.encoding} with a step of {step} takes {expected} bytes, '
            f'but the data has {len(image.data)}.'
        )


def decode_raw(image: RawImage) -> np.ndarray:
    """Return the image as RGB."""
    check_raw(image)
    name = _name(image)
    width = image.width
    height = image.height
    layout = _LAYOUTS[name]
    rows = image.data.reshape(-1, _step(image))
    if name == 'i420':
        # Its two colour planes have rows of half the step.
        colour = rows[height:].reshape(height, -1)[:, : width // 2]
        return layout.to_rgb(np.vstack([rows[:height, :width], colour.reshape(-1, width)]))
    if name == 'nv24':
        # Its colour plane has rows of twice the step.
        colour = rows[height:].reshape(height, -1)[:, : 2 * width]
        return _nv24_to_rgb(rows[:height, :width], colour)
    return layout.to_rgb(raw_samples(image))


def raw_samples(image: RawImage) -> np.ndarray:
    """Return a checked image's rows, columns and channels, unpadded and in native byte order."""
    layout = _LAYOUTS[_name(image)]
    rows = image.data.reshape(-1, _step(image))
    sample = np.dtype(('>' if image.big_endian else '<') + layout.sample)
    packed = np.ascontiguousarray(rows[:, : image.width * layout.channels * sample.itemsize])
    pixels = packed.view(sample).astype(layout.sample, copy=False)
    return pixels.reshape(len(rows), image.width, layout.channels)


def _name(image: RawImage) -> str:
    name = image.encoding.strip().lower()
    name = _ALIASES.get(name, name)
    if name not in _LAYOUTS:
        hint = (
            ' Publish it as CompressedImage.' if re.search('jpe?g|png|26[45]|hevc', name) else ''
        )
        raise FrameError(f'The encoding {image.encoding[:40]!r} is not supported.{hint}')
    return name


def _step(image: RawImage) -> int:
    # Drivers that keep len(data) == step * height count the colour planes into the step.
    halves = _HALF_ROWS.get(_name(image))
    if halves and len(image.data) == image.step * image.height:
        return image.step * 2 // halves if image.step * 2 >= image.width * halves else image.step
    return image.step
