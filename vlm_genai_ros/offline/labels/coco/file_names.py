"""Undoes what labelling tools do to the names of pictures."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from vlm_genai_ros.offline.labels.coco.document import Image

# Label Studio serves a file of a local folder under this address.
_LOCAL_FILES = re.compile(r'^.*/local-files/?\?d=')
# It puts a hash before a file's name when that is uploaded, and another when it is exported.
_HASHES = re.compile(r'^(?:[0-9a-f]{8}(?:-|__))+')
# Roboflow turns 12.png into 12_png.rf.<hash>.jpg.
_ROBOFLOW = re.compile(r'(.+)_([a-z0-9]{3,4})\.rf\.[a-z0-9]+\.\w+', re.IGNORECASE)
# The folders that the tools' exports keep pictures in. Any other one tells recordings apart.
_EXPORT_FOLDERS = ('', 'images', 'default')
# CVAT counts a video's frames from 0.
_VIDEO_FRAME = re.compile(r'frame_(\d{6,9})(?:\.\w+)?')


def path_of(image: Image) -> PurePosixPath:
    """Return the image's path, as it would be on a disk."""
    return PurePosixPath(unquote(_LOCAL_FILES.sub('', image.file_name)).replace('\\', '/'))


def bare_names(image: Image) -> list[str]:
    """Return the names that the picture may have had before labelling, the likeliest first."""
    path = path_of(image)
    names = [image.first_name]
    if path.parent.name in _EXPORT_FOLDERS or _HASHES.match(path.name):
        names += [path.name, _HASHES.sub('', path.name)]
    if mangled := _ROBOFLOW.fullmatch(path.name):
        names.append(f'{mangled[1]}.{mangled[2]}')
    return [name for name in dict.fromkeys(names) if name]


def loosely(name: str) -> str:
    """Return a name without the marks that tools replace, such as spaces, dots and brackets."""
    return re.sub(r'[\W_]+', '_', name.casefold())


def frame_number(image: Image) -> int | None:
    """Return which frame of a video the image is, if CVAT named it as one."""
    found = _VIDEO_FRAME.fullmatch(path_of(image).name)
    return int(found[1]) if found else None
