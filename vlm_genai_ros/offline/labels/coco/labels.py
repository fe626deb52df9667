"""Makes the rows that a CSV file would have for what a COCO file says."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.lens import unturned
from vlm_genai_ros.offline.labels.coco.categories import Categories
from vlm_genai_ros.offline.labels.coco.document import Image, parse_document
from vlm_genai_ros.offline.labels.coco.outlines import box_of, is_crowd
from vlm_genai_ros.offline.labels.coco.targets import Target, Targets
from vlm_genai_ros.offline.labels.frame_answers import deciding_rows
from vlm_genai_ros.offline.labels.reading import NO_TIME, Choices, Label

_log = logging.getLogger(__name__)


def parse_coco(text: str, path: Path, checks: Choices, targets: Targets) -> list[Label]:
    """Return the labels in a file's text, or raise an error that names the image or annotation.

    An image or a category that fits nothing gets a label too, so that a `LabelSet` reports it.
    """
    with _naming(f'{path}: '):
        document = parse_document(text)
        categories = Categories(document, checks)
    labels = []
    taken: dict[Target, Image] = {}
    for image in document.images:
        with _naming(f'{path}, {image.title}: '):
            target = targets.find(image, path)
            if target and taken.setdefault(target, image) is not image:
                raise InputError(
                    f'it is the same frame as {taken[target].title}. Export each picture once and '
                    'without augmentation, or give the exported pictures as the source.'
                )
        labels += _unknown(image, categories)
        if target:
            labels += _on_cameras(_rows(image, target, targets, categories, path), target)
        else:
            labels += [
                Label(NO_TIME, NO_TIME, check, '', file=image.file_name, entry=image.title)
                for check in categories.absent
            ]
    _say_what_is_assumed(path, document.images, categories, checks)
    # A line tells one row of a file from the others, and JSON has none of its own to give.
    return [replace(label, origin=path, line=n) for n, label in enumerate(labels, start=1)]


def _unknown(image: Image, categories: Categories) -> list[Label]:
    unknown = filter(categories.is_unknown, image.annotations)
    return [Label(NO_TIME, NO_TIME, x.category, '', entry=x.title) for x in unknown]


def _rows(
    image: Image, target: Target, targets: Targets, categories: Categories, path: Path
) -> Iterator[Label]:
    """Yield the rows of one image, with boxes in the picture as it is before any `rotation`."""
    blank = Label(target.time, target.time, '', '', entry=image.title)
    things: dict[str, list[Label]] = defaultdict(list)
    crowded = set()
    size = image.size
    for annotation in image.annotations:
        for check, answer in categories.answers(annotation).items():
            with _naming(f'{path}, {annotation.title} of {image.file_name}: '):
                size = size or targets.size(target)
                box = box_of(annotation, size)
            thing = replace(blank, check=check, answer=answer, box=box, entry=annotation.title)
            things[check].append(thing)
            if is_crowd(annotation):
                crowded.add(check)
    for check, absent in categories.absent.items():
        if check in crowded:
            # Boxes would claim to be all the things in the frame.
            yield replace(deciding_rows(things[check])[0], box=None)
        elif things[check]:
            yield from things[check]
        elif absent:
            yield replace(blank, check=check, answer=absent)


def _on_cameras(rows: Iterator[Label], target: Target) -> Iterator[Label]:
    """Yield each row for each camera that has its check, with its box turned as that camera is."""
    for row in rows:
        for name, camera in target.recording.cameras.items():
            if row.check in camera.checks:
                yield replace(
                    row,
                    source='' if target.picture else str(target.recording.path),
                    file=str(target.picture or ''),
                    topic=name,
                    box=row.box and unturned(row.box, -camera.rotation % 360),
                )


def _say_what_is_assumed(
    path: Path, images: Sequence[Image], categories: Categories, checks: Choices
) -> None:
    about = [[x for x in image.annotations if categories.answers(x)] for image in images]
    if crowded := sum(any(map(is_crowd, things)) for things in about):
        text = '%s: images with a crowd give only their answer, and no boxes. There are %d.'
        _log.warning(text, path, crowded)
    for check, absent in categories.absent.items():
        if checks[check] and any(
            all(check not in categories.answers(x) for x in things) for things in about
        ):
            outcome = f'have the answer {absent}' if absent else 'are not used for it'
            _log.warning('%s: the images with no thing of %s %s.', path, check, outcome)


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'{where}{error}') from None
