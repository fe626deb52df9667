"""Turns an annotation's outline in pixels into a box in shares of the picture."""

import math

from vlm_genai_ros.core.boxes import Box, centre
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.box_rules import fitted
from vlm_genai_ros.offline.labels.coco.document import Annotation, Size, number, quoted

# A share of the picture. Drawing at the edge and resizing leave a box this far outside.
_MARGIN = 0.02
# In a small picture, rounding to whole pixels does more than that.
_MARGIN_PIXELS = 2
# A polygon has an x and a y for each of at least three corners.
_FEWEST_COORDINATES = 6


def box_of(annotation: Annotation, size: Size) -> Box:
    """Return the upright box around a thing, in a picture of this size."""
    pixels = _pixels(annotation)
    written = f'from ({pixels[0]:g}, {pixels[1]:g}) to ({pixels[2]:g}, {pixels[3]:g})'
    if 0 < max(pixels) <= 1 and any(side % 1 for side in pixels):
        raise InputError(f'the box {written} seems to be in shares. COCO gives it in pixels.')
    width, height = size
    margin = max(_MARGIN, _MARGIN_PIXELS / min(size))
    # CVAT gives a tilted box as it was before the tilt. Its corners may well leave the picture.
    degrees = number(annotation.attributes.get('rotation'))
    left, top, right, bottom = _around_tilted(pixels, degrees) if degrees else pixels
    return fitted(
        (left / width, top / height, right / width, bottom / height),
        math.inf if degrees else margin,
        f'{written} in {width:g} x {height:g} pixels',
    )


def is_crowd(annotation: Annotation) -> bool:
    """Say whether it is one outline around many things."""
    # CVAT, which alone says whether a thing is occluded, marks each painted mask as a crowd.
    is_mask = isinstance(annotation.entry.get('segmentation'), dict)
    is_from_cvat = 'occluded' in annotation.attributes
    return bool(number(annotation.entry.get('iscrowd'))) and not (is_mask and is_from_cvat)


def _pixels(annotation: Annotation) -> Box:
    bbox = annotation.entry.get('bbox')
    if not bbox and (around := _around_polygons(annotation.entry.get('segmentation'))):
        return around
    try:
        left, top, width, height = _numbers(bbox)
    except ValueError:
        raise InputError(
            f'its bbox must be [x, y, width, height] in pixels, not {quoted(bbox)}.'
        ) from None
    return left, top, left + width, top + height


def _around_polygons(polygons: object) -> Box | None:
    parts = [_numbers(each) for each in polygons] if isinstance(polygons, list) else []
    if not parts or any(len(part) < _FEWEST_COORDINATES for part in parts):
        return None
    xs = [x for part in parts for x in part[::2]]
    ys = [y for part in parts for y in part[1::2]]
    return min(xs), min(ys), max(xs), max(ys)


def _around_tilted(box: Box, degrees: float) -> Box:
    left, top, right, bottom = box
    x, y = centre(box)
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    across = ((right - left) * cos + (bottom - top) * sin) / 2
    down = ((right - left) * sin + (bottom - top) * cos) / 2
    return x - across, y - down, x + across, y + down


def _numbers(values: object) -> list[float]:
    """Return a list's numbers, or none if it has anything else."""
    found = [number(value) for value in values] if isinstance(values, list) else []
    return [] if None in found else [value for value in found if value is not None]
