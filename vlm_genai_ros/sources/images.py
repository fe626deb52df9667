"""Image files, and folders of them."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.imaging.raw import check_size
from vlm_genai_ros.settings.paths import typed_path

SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp', '.ppm', '.pgm')
_log = logging.getLogger(__name__)


def load_image(path: str | Path) -> np.ndarray:
    """Return an image as height x width x 3 RGB bytes: upright, with transparency on white."""
    try:
        with Image.open(typed_path(path)) as file:
            check_size(*file.size, 0)
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith('I'):
                # Pillow would clip 16-bit grey to white.
                image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
            if image.mode in ('RGBA', 'LA', 'PA') or 'transparency' in image.info:
                white = Image.new('RGBA', image.size, 'white')
                image = Image.alpha_composite(white, image.convert('RGBA'))
            return np.array(image.convert('RGB'))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f'Cannot read the image {path}: {error}') from None


class ImageSource:
    """Images in the given order, stamped one second apart from 0."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.topics: dict[str, int | None] = {'': len(paths)}

    def frames(self, topics: Collection[str]) -> Iterator[tuple[str, Frame]]:
        """Yield each image, with its file's name as the frame id."""
        for index, path in enumerate(self._paths):
            try:
                frame = Frame(from_rgb(load_image(path)), index * SECOND, path.name, arrival=index)
            except InputError as error:
                if len(self._paths) == 1:
                    raise
                # One bad file must not end a long run. It goes on as a frame that is refused.
                _log.warning('%s', error)
                frame = Frame(CompressedImage(path.name, b''), index * SECOND, arrival=index)
            yield '', frame
