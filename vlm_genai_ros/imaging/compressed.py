"""Decodes JPEG, PNG and compressedDepth messages, going by their bytes before their label."""

import io
import logging
import re
import struct
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import JpegImagePlugin

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import CompressedImage
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.raw import BAYER, check_size, colour_to_rgb, depth_to_rgb

_PNG = b'\x89PNG\r\n\x1a\n'
# compressedDepth puts this ahead of its PNG: a format number and two quantisation factors.
_DEPTH_HEADER = struct.Struct('<iff')
_FROM_PNG = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGB}
_DAMAGE = (OSError, SyntaxError, ValueError, struct.error)
_warnings = ThrottledLog(logging.getLogger(__name__))


@dataclass(frozen=True)
class Header:
    """What an image declares about itself."""

    width: int
    height: int
    # A JPEG that every decoder shows just as this one does.
    portable: bool = False


def read_header(image: CompressedImage) -> Header:
    """Return the declared size without decoding. Refuse what is not an image, or too large."""
    start = _png_start(image)
    if start is not None and len(image.data) >= start + 24:
        header = Header(*struct.unpack_from('>II', image.data, start + 16))
    else:
        jpeg = _open_jpeg(image)
        plain = jpeg.mode in ('RGB', 'L') and 'exif' not in jpeg.info and not _bayer_code(image)
        header = Header(*jpeg.size, plain and image.data.endswith(b'\xff\xd9'))
    check_size(header.width, header.height, len(image.data))
    if re.match(r'(yuv|uyvy|yuyv).*mono8', image.format.lower()):
        _warnings.once(
            'A YUV camera is being compressed as mono8, which loses or garbles its colours. '
            'Have the driver publish rgb8, or use image_transport raw.'
        )
    return header


def decode_compressed(image: CompressedImage) -> np.ndarray:
    """Return the image as RGB."""
    read_header(image)
    start = _png_start(image)
    if start is None:
        # Pillow refuses a JPEG that is cut short, where OpenCV fills the rest with grey.
        jpeg = _open_jpeg(image)
        try:
            pixels = np.asarray(jpeg if jpeg.mode in ('RGB', 'L') else jpeg.convert('RGB'))
        except _DAMAGE as error:
            raise FrameError(f'The JPEG is damaged: {error}.') from None
        if pixels.ndim == 3:
            return pixels
    else:
        png = cv2.imdecode(np.frombuffer(image.data, np.uint8, offset=start), cv2.IMREAD_UNCHANGED)
        if png is None:
            raise FrameError('The PNG is damaged.')
        pixels = png
    if pixels.ndim == 3:
        return colour_to_rgb(_FROM_PNG[pixels.shape[2]], pixels)
    label = image.format.lower()
    if start and label.startswith('32fc1'):
        _, factor, offset = _DEPTH_HEADER.unpack_from(image.data)
        with np.errstate(all='ignore'):
            return depth_to_rgb(np.where(pixels > 0, factor / (pixels - np.float64(offset)), 0))
    if start or label.startswith('16uc1') or 'compresseddepth' in label:
        return depth_to_rgb(pixels)
    return colour_to_rgb(_bayer_code(image) or _FROM_PNG[1], pixels)


def _png_start(image: CompressedImage) -> int | None:
    return next((at for at in (0, _DEPTH_HEADER.size) if image.data.startswith(_PNG, at)), None)


def _bayer_code(image: CompressedImage) -> int | None:
    label = image.format.lower()
    return BAYER.get(label[6:10]) if label.startswith('bayer_') else None


def _open_jpeg(image: CompressedImage) -> JpegImagePlugin.JpegImageFile:
    try:
        return JpegImagePlugin.JpegImageFile(io.BytesIO(image.data))
    except _DAMAGE:
        hint = ' Set the depth transport to png.' if 'rvl' in image.format.lower() else ''
        raise FrameError(
            f'The data labelled {image.format[:60]!r} is neither JPEG nor PNG.{hint}'
        ) from None
