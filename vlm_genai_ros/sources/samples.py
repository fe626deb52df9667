"""Named sample photos. They are public domain or CC0, and ship with scikit-image."""

import importlib.util
from collections.abc import Collection, Iterator
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.sources.images import ImageSource, load_image
from vlm_genai_ros.sources.source import OnLoss, Source, warn

PHOTOS = {
    'cat': 'chelsea.png',
    'astronaut': 'astronaut.png',
    'coffee': 'coffee.png',
    'rocket': 'rocket.jpg',
}
_SLIDESHOW = 'slideshow'
_RATE, _FRAMES_EACH = 10, 30


def sample_path(name: str) -> Path:
    """Return the file of a named photo."""
    if name not in PHOTOS:
        raise InputError(f'There is no sample {name!r}. Try: {", ".join([*PHOTOS, _SLIDESHOW])}.')
    package = importlib.util.find_spec('skimage')
    if package is None or package.origin is None:
        raise InputError('The samples come with scikit-image. Run: pip install scikit-image')
    return Path(package.origin).parent / 'data' / PHOTOS[name]


def open_sample(name: str) -> Source:
    """Return one photo, or the slideshow of all."""
    return _Slideshow() if name == _SLIDESHOW else ImageSource([sample_path(name)])


class _Slideshow:
    """A video that shows each photo for three seconds."""

    def __init__(self) -> None:
        self._paths = [sample_path(name) for name in PHOTOS]
        self.topics: dict[str, int | None] = {'': len(PHOTOS) * _FRAMES_EACH}

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        for number, path in enumerate(self._paths):
            image = from_rgb(load_image(path))
            for index in range(number * _FRAMES_EACH, (number + 1) * _FRAMES_EACH):
                yield '', Frame(image, index * SECOND // _RATE, 'camera', arrival=index / _RATE)
