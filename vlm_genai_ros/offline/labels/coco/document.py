"""Reads the images, categories and annotations of a COCO file, and checks how they refer."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.table import LONGEST_CELL

# An image, a category or an annotation, as it stands in the file.
Entry = Mapping[str, Any]
# Width and height, in pixels.
Size = tuple[float, float]
_LISTS = ('images', 'annotations', 'categories')
# Characters of a wrong value that a message quotes. More would bury its reason.
_LONGEST_QUOTE = 80


@dataclass(frozen=True)
class Annotation:
    """One thing. `title` is what messages call it."""

    title: str
    category: str
    entry: Entry

    @property
    def attributes(self) -> Entry:
        """What CVAT says of it beside its outline."""
        found = self.entry.get('attributes')
        return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Image:
    """One labelled picture. `first_name` is the name that it had before Roboflow changed it."""

    title: str
    file_name: str
    first_name: str
    size: Size | None
    annotations: list[Annotation] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    """A file's images, and the names of the categories that were looked for in them."""

    images: list[Image]
    categories: list[str]


def parse_document(text: str) -> Document:
    """Return what the text holds, or raise an error that names the entry."""
    data = _loaded(text)
    categories = _by_id(data, 'categories')
    names = {key: _text(entry, 'name', f'category {key}') for key, entry in categories.items()}
    images = {key: _image(key, entry) for key, entry in _by_id(data, 'images').items()}
    if not images:
        raise InputError('it lists no images. Export it again after labelling.')
    used = set()
    for position, entry in _entries(data, 'annotations'):
        title = f'annotation {_id(entry.get("id")) or f"number {position}"}'
        category = _reference(entry, 'category_id', names, title)
        image = images[_reference(entry, 'image_id', images, title)]
        image.annotations.append(Annotation(title, names[category], entry))
        used.add(category)
    # Roboflow adds a category that stands for the whole project. It is the others' parent.
    parents = {str(entry.get('supercategory')) for entry in categories.values()}
    placeholders = {
        key
        for key, entry in categories.items()
        if entry.get('supercategory') == 'none' and names[key] in parents and key not in used
    }
    real = [name for key, name in names.items() if key not in placeholders]
    return Document(images=list(images.values()), categories=list(dict.fromkeys(real)))


def number(value: object) -> float | None:
    """Return a finite number, which may be written as a string, or else None."""
    if isinstance(value, int | float | str):
        with suppress(ValueError, OverflowError):
            return float(value) if math.isfinite(float(value)) else None
    return None


def quoted(value: object) -> str:
    """Return the start of a value, for a message."""
    return json.dumps(value)[:_LONGEST_QUOTE]


def _loaded(text: str) -> Entry:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f'it is not valid JSON ({error}). Export it again.') from None
    for name in _LISTS:
        if not (isinstance(data, dict) and isinstance(data.get(name), list)):
            raise InputError(f'it has no list of {name}. Export it in the format COCO.')
    return data


def _entries(data: Entry, name: str) -> Iterator[tuple[int, Entry]]:
    for position, entry in enumerate(data[name], start=1):
        if not isinstance(entry, dict):
            raise InputError(f'entry {position} of {name} is no object, but {quoted(entry)}.')
        yield position, entry


def _by_id(data: Entry, name: str) -> dict[str, Entry]:
    found = {}
    for position, entry in _entries(data, name):
        key = _id(entry.get('id'))
        if not key or key in found:
            raise InputError(f'entry {position} of {name} needs an id that no other has.')
        found[key] = entry
    return found


def _id(value: object) -> str:
    """Return the same text for 1, 1.0 and "1", and none for what is no id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value)[:LONGEST_CELL] if isinstance(value, int | str) else ''


def _reference(entry: Entry, name: str, known: Mapping[str, object], title: str) -> str:
    key = _id(entry.get(name))
    if key not in known:
        raise InputError(
            f'{title} has the {name} {quoted(entry.get(name))}, which the file does not list.'
        )
    return key


def _text(entry: Entry, name: str, title: str) -> str:
    value = entry.get(name)
    if not isinstance(value, str | int) or not 0 < len(str(value).strip()) <= LONGEST_CELL:
        raise InputError(f'{title} needs a {name}, and has {quoted(value)}.')
    return str(value).strip()


def _image(key: str, entry: Entry) -> Image:
    title = f'image {key}'
    extra = entry.get('extra')
    first_name = extra.get('name') if isinstance(extra, dict) else None
    width = number(entry.get('width')) or 0
    height = number(entry.get('height')) or 0
    return Image(
        title=title,
        file_name=_text(entry, 'file_name', title),
        first_name=first_name[:LONGEST_CELL] if isinstance(first_name, str) else '',
        size=(width, height) if min(width, height) >= 1 else None,
    )
