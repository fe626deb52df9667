"""Image files, and folders of them."""

import io
import logging
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import SECOND, DeferredImage, Frame
from vlm_genai_ros.imaging.compressed import samples_of
from vlm_genai_ros.imaging.raw import (
    MAX_FRAME_BYTES,
    check_size,
    depth_to_rgb,
    has_readings_below_zero,
    to_bytes,
)
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import Loss, OnLoss, in_natural_order, warn
from vlm_genai_ros.things.evidence_folder import is_evidence

# Pillow lacks some of these. They count as pictures all the same, and so as losses.
SUFFIXES = frozenset(
    f'.{name}'
    for names in (
        'jpg jpeg jpe jfif png bmp tif tiff webp ppm pgm pbm pnm pfm gif jp2 j2k tga pcx qoi',
        'avif heic heif jxl exr hdr dng cr2 cr3 nef arw',
    )
    for name in names.split()
)
_log = logging.getLogger(__name__)
_DAMAGE = (OSError, EOFError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError)
_ORIENTATION, _BITS_PER_SAMPLE = 0x112, 0x102
_MOST_NAMED = 5
_MOST_IN_16_BITS = 65535


def load_image(path: str | Path) -> np.ndarray:
    """Return an image as height x width x 3 RGB bytes: upright, with transparency on white."""
    try:
        return _to_rgb(path, _read(path))
    except FrameError as error:
        raise InputError(str(error)) from None


class ImageSource:
    """Images in the given order, stamped one second apart from 0."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.topics: dict[str, int | None] = {'': len(paths)}

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        """Yield each image, with its file's name as the frame id. A bad file keeps its second."""
        bad = []
        layered = []
        for index, path in enumerate(self.paths):
            try:
                image, pages = _checked(path)
            except FrameError as error:
                if len(self.paths) == 1:
                    raise InputError(str(error)) from None
                bad.append(str(error))
                continue
            layered += [(path.name, pages - 1)] * (pages > 1)
            yield '', Frame(image, index * SECOND, path.name, arrival=index)
        if bad:
            lost(Loss(_some(bad, ' '), len(bad)))
        if layered:
            names, counts = zip(*layered, strict=True)
            lost(Loss(f'Only the first picture is read of {_some(names, ", ")}.', sum(counts)))


def image_folder(folder: Path) -> ImageSource:
    """Open a folder's pictures in natural order, and name what else is in it."""
    entries = in_natural_order(folder.glob('[!.]*'))
    files = [entry for entry in entries if entry.suffix.lower() in SUFFIXES]
    names = (entry.name for entry in entries if entry.suffix.lower() not in SUFFIXES)
    others = _some([name for name in names if not is_evidence(name)], ', ')
    if not files:
        raise InputError(
            f'{folder} holds neither a bag nor images. It has: {others or "nothing"}.'
        )
    if others:
        _log.warning('In %s, these are not pictures and are not read: %s.', folder, others)
    return ImageSource(files)


def _some(texts: Sequence[str], separator: str) -> str:
    more = f' ({len(texts) - _MOST_NAMED} more)' if len(texts) > _MOST_NAMED else ''
    return separator.join(texts[:_MOST_NAMED]) + more


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise FrameError(f'Cannot read the image {path}: its format is not known.') from None
    except _DAMAGE as error:
        raise FrameError(f'Cannot read the image {path}: {str(error).rstrip(".")}.') from None


def _read(path: str | Path) -> bytes:
    with _naming(path), typed_path(path).open('rb') as file:
        return file.read(min(typed_path(path).stat().st_size, MAX_FRAME_BYTES + 1))


def _checked(path: Path) -> tuple[DeferredImage, int]:
    """Return the image and its number of pages. A whole JPEG or PNG is not decoded for this."""
    data = _read(path)
    with _naming(path), Image.open(io.BytesIO(data)) as file:
        check_size(*file.size, len(data))
        size = file.size
        is_jpeg = file.format in ('JPEG', 'MPO')
        # A phone's second picture is a preview or a depth map.
        pages = 1 if is_jpeg else getattr(file, 'n_frames', 1)
        if file.format == 'PNG':
            is_turned = 'exif' in file.info and file.getexif().get(_ORIENTATION, 1) > 4
            Image.open(io.BytesIO(data)).verify()
        elif is_jpeg and data.endswith(b'\xff\xd9'):
            is_turned = file.getexif().get(_ORIENTATION, 1) > 4
        else:
            rgb = _upright_rgb(file, data)
            return DeferredImage(rgb.shape[1], rgb.shape[0], lambda: rgb), pages
    return DeferredImage(*(size[::-1] if is_turned else size), partial(_to_rgb, path, data)), pages


def _to_rgb(path: str | Path, data: bytes) -> np.ndarray:
    with _naming(path), Image.open(io.BytesIO(data)) as file:
        check_size(*file.size, len(data))
        return _upright_rgb(file, data)


def _upright_rgb(file: Image.Image, data: bytes) -> np.ndarray:
    image = file
    if file.mode in ('RGB', 'RGBA') and _has_16_bits(file, data):
        # Pillow would keep only the high bytes.
        samples = to_bytes(samples_of(data), is_grey=False)
        order = cv2.COLOR_BGR2RGB if samples.shape[2] == 3 else cv2.COLOR_BGRA2RGB
        deep = Image.fromarray(cv2.cvtColor(samples, order))
        deep.info = file.info
        if file.mode == 'RGBA':
            deep.putalpha(file.getchannel('A'))
        image = deep
    image = ImageOps.exif_transpose(image) or image
    if image.mode == 'F':
        return depth_to_rgb(np.asarray(image))
    if image.mode.startswith('I'):
        # Pillow would clip 16-bit grey to white.
        image = Image.fromarray(_grey_bytes(np.asarray(image, int)))
    if image.mode in ('RGBA', 'LA', 'PA') or 'transparency' in image.info:
        white = Image.new('RGBA', image.size, 'white')
        image = Image.alpha_composite(white, image.convert('RGBA'))
    return np.array(image.convert('RGB'))


def _grey_bytes(samples: np.ndarray) -> np.ndarray:
    """Stretch whole numbers that 16 unsigned bits cannot hold, such as tenths of a degree."""
    if has_readings_below_zero(samples) or samples.max() > _MOST_IN_16_BITS:
        low, high = np.percentile(samples, (1, 99))
        if low == high:
            low = samples.min()
            high = samples.max()
        return np.asarray(np.interp(samples, (low, high), (0, 255))).round().astype(np.uint8)
    return to_bytes(samples.clip(min=0).astype(np.uint16), is_grey=True)


def _has_16_bits(file: Image.Image, data: bytes) -> bool:
    if file.format == 'TIFF':
        return 16 in np.ravel(file.getexif().get(_BITS_PER_SAMPLE, 8))
    return file.format == 'PNG' and data[24] == 16
