"""Decodes compressed pictures and depth, going by their bytes before their label."""

import io
import logging
import re
import struct
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import BmpImagePlugin, ImageFile, JpegImagePlugin, TiffImagePlugin

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import CompressedImage
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.raw import BAYER, check_size, colour_to_rgb, depth_to_rgb

_PNG = b'\x89PNG\r\n\x1a\n'
# compressedDepth puts this ahead of its PNG: a format number and two quantisation factors.
_DEPTH_HEADER = struct.Struct('<iff')
_FROM_OPENCV = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGB}
_DAMAGE = (OSError, SyntaxError, ValueError, struct.error)
# Pillow's `open` would warn of large pictures before the limits here can refuse them.
_READERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b'II': TiffImagePlugin.TiffImageFile,
    b'MM': TiffImagePlugin.TiffImageFile,
    b'BM': BmpImagePlugin.BmpImageFile,
}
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
    start = png_start(image)
    if start is not None and len(image.data) >= start + 24:
        header = Header(*struct.unpack_from('>II', image.data, start + 16))
    else:
        file = _open(image)
        header = Header(*file.size, _is_portable(image, file))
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
    start = png_start(image)
    if start is None and (file := _open(image)).format == 'JPEG':
        # Pillow refuses a JPEG that is cut short, where OpenCV fills the rest with grey.
        try:
            pixels = np.asarray(file if file.mode in ('RGB', 'L') else file.convert('RGB'))
        except _DAMAGE as error:
            raise FrameError(f'The JPEG is damaged: {error}.') from None
        if pixels.ndim == 3:
            return pixels
    else:
        pixels = samples_of(image.data, start or 0)
    if pixels.ndim == 3:
        return colour_to_rgb(_FROM_OPENCV[pixels.shape[2]], pixels)
    label = image.format.lower()
    if start or label.startswith('16uc1') or 'compresseddepth' in label or is_measured(pixels):
        return depth_to_rgb(dequantised(image, pixels))
    return colour_to_rgb(_bayer_code(image) or _FROM_OPENCV[1], pixels)


def dequantised(image: CompressedImage, pixels: np.ndarray) -> np.ndarray:
    """Return metres for compressedDepth's inverse depth, and any other samples as they are."""
    if not (png_start(image) and image.format.lower().startswith('32fc1')):
        return pixels
    _, factor, offset = _DEPTH_HEADER.unpack_from(image.data)
    with np.errstate(all='ignore'):
        return np.where(pixels > 0, factor / (pixels - np.float64(offset)), 0)


def samples_of(data: bytes, start: int = 0) -> np.ndarray:
    """Decode a PNG, TIFF or BMP at its full depth, with colours in OpenCV's order."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8, offset=start), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise FrameError('The picture is damaged.')
    if pixels.ndim == 3 and (is_measured(pixels) or pixels.shape[2] not in _FROM_OPENCV):
        raise FrameError(f'{pixels.shape[2]} channels of {pixels.dtype} are not supported.')
    return pixels


def is_measured(pixels: np.ndarray) -> bool:
    """Say whether the samples are numbers such as metres, which have no black and white."""
    return pixels.dtype not in (np.uint8, np.uint16)


def _is_portable(image: CompressedImage, file: ImageFile.ImageFile) -> bool:
    if file.format != 'JPEG' or file.mode not in ('RGB', 'L') or 'exif' in file.info:
        return False
    # Webcams leave out the standard Huffman tables, and some servers' decoders need them. The
    # header has just been read, up to the first scan. Thumbnails in it have tables of their own.
    head = image.data[: file.fp.tell()]  # type: ignore[union-attr]
    for _, segment in file.applist:  # type: ignore[attr-defined]
        head = head.replace(segment, b'', 1)
    return b'\xff\xc4' in head and image.data.endswith(b'\xff\xd9') and not _bayer_code(image)


def png_start(image: CompressedImage) -> int | None:
    """Return where its PNG starts, if it holds one."""
    return next((at for at in (0, _DEPTH_HEADER.size) if image.data.startswith(_PNG, at)), None)


def _bayer_code(image: CompressedImage) -> int | None:
    label = image.format.lower()
    return BAYER.get(label[6:10]) if label.startswith('bayer_') else None


def _open(image: CompressedImage) -> ImageFile.ImageFile:
    try:
        return _READERS.get(image.data[:2], JpegImagePlugin.JpegImageFile)(io.BytesIO(image.data))
    except _DAMAGE:
        hint = ' Set the depth transport to png.' if 'rvl' in image.format.lower() else ''
        raise FrameError(
            f'The data labelled {image.format[:60]!r} is neither JPEG nor PNG, nor TIFF, BMP, '
            f'H.264 or H.265.{hint}'
        ) from None
