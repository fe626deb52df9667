"""Finds out what kind of source a name stands for, and which of its topics is meant."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources import images
from vlm_genai_ros.sources.device import DeviceSource
from vlm_genai_ros.sources.samples import open_sample
from vlm_genai_ros.sources.source import Source, in_natural_order

if TYPE_CHECKING:
    from vlm_genai_ros.sources.video import VideoSource

BAG_SUFFIXES = ('.mcap', '.db3', '.bag', '.zstd', '.active')
_SUBTOPICS = ('compressed', 'compressedDepth', 'ffmpeg', 'foxglove')


def open_source(name: str) -> Source:
    """Open a bag, video, image, folder of images, camera device or `sample:<name>`."""
    if name.startswith('sample:'):
        return open_sample(name.removeprefix('sample:'))
    path = typed_path(name)
    if name.isdecimal() and not path.exists():
        path = Path(f'/dev/video{name}')
    if not name or not path.exists():
        raise InputError(
            f'There is no source {name!r}. Give a bag, a video, an image, a folder of images, '
            'a camera such as /dev/video0, or sample:cat.'
        )
    if path.is_char_device():
        return DeviceSource(path)
    if path.name == 'metadata.yaml':
        path = path.parent
    if path.is_dir():
        files = _bag_files(path)
        return _bag(path, files) if files else images.image_folder(path)
    if path.suffix in BAG_SUFFIXES:
        return _bag(path, [path])
    is_image = path.suffix.lower() in images.SUFFIXES - {'.gif'}
    return images.ImageSource([path]) if is_image else open_video(path)


def open_video(path: str | Path) -> 'VideoSource':
    """Open a video file."""
    try:
        from vlm_genai_ros.sources.video import VideoSource
    except ImportError as error:
        raise InputError(f'Reading videos needs PyAV ({error}). Run: make setup') from None
    return VideoSource(path)


def matching_topics(wanted: str, topics: Collection[str]) -> list[str]:
    """Return the topics that a name can mean: itself, in a namespace, or with a transport."""
    tail = '/' + wanted.lstrip('~/')
    forms = (tail, *(f'{tail}/{name}' for name in _SUBTOPICS))
    for form in forms:
        if exact := [topic for topic in topics if '/' + topic.lstrip('/') == form]:
            return exact
    relative = not wanted.startswith('/')
    for form in forms if relative else ():
        if found := [topic for topic in topics if topic.endswith(form)]:
            return found
    return []


def choose_topic(source: Source, wanted: str | None, last: Collection[str] = ()) -> str:
    """Return the wanted topic, or the only one. Otherwise list what there is.

    The topics in `last` count only if no other fits.
    """
    topics = source.topics
    if '' in topics:
        return ''
    found = matching_topics(wanted, topics) if wanted else list(topics)
    found = [topic for topic in found if topic not in last] or found
    if len(found) != 1:
        problem = 'several image topics' if found else f'no image topic {wanted}'
        raise InputError(f'The bag has {problem}. Choose one with --topic:{list_topics(source)}')
    return found[0]


def list_topics(source: Source) -> str:
    """Return a line for each topic, for a message."""
    return ''.join(f'\n  {topic} ({count} frames)' for topic, count in source.topics.items())


def _bag_files(folder: Path) -> list[Path]:
    """Return the storage files in a folder. An unpacked file stands for its packed twin."""
    files = {path for path in folder.iterdir() if path.suffix in BAG_SUFFIXES}
    return in_natural_order(f for f in files if f.with_suffix('') not in files)


def _bag(path: Path, files: list[Path]) -> Source:
    try:
        from vlm_genai_ros.sources.bags.source import BagSource
    except ImportError as error:
        raise InputError(
            f'Reading bags needs rosbags and mcap ({error}). Run: make setup'
        ) from None
    return BagSource(path, files)
