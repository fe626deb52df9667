"""Boxes in a picture, and which of them are on the same thing."""

from collections.abc import Sequence

# Left, top, right and bottom, as shares of the rotated picture.
Box = tuple[float, ...]
# A place in a frame: x and y, as shares of the rotated picture.
Point = tuple[float, float]
# The things of one check in one frame, both in labels and in answers.
MOST_BOXES = 100
# A share of the picture. A box that is this near to its edge holds only a part of the thing.
EDGE = 0.01
WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)


def centre(box: Box) -> Point:
    """Return the middle of a box."""
    left, top, right, bottom = box
    return (left + right) / 2, (top + bottom) / 2


def area(box: Box) -> float:
    """Return the share of the picture that a box covers."""
    left, top, right, bottom = box
    return max(right - left, 0) * max(bottom - top, 0)


def contains(box: Box, point: Point) -> bool:
    """Say whether a point is in a box or on its edge."""
    left, top, right, bottom = box
    return left <= point[0] <= right and top <= point[1] <= bottom


def overlap(first: Box, second: Box) -> float:
    """Return the area that two boxes share."""
    return area((*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])))


def iou(first: Box, second: Box) -> float:
    """Return the intersection of two boxes over their union."""
    shared = overlap(first, second)
    return shared / (area(first) + area(second) - shared) if shared else 0.0


def matches(found: Sequence[Box], labelled: Sequence[Box]) -> list[int | None]:
    """Return the index of the labelled thing that each found box is on, or None if it is wrong.

    A box is right if its centre is on a thing that no box before it took, so give the likeliest
    first. Of several such things, it takes the one that it overlaps most.
    """
    free = dict(enumerate(labelled))
    taken: list[int | None] = []
    for box in found:
        middle = centre(box)
        overlaps = {n: iou(box, thing) for n, thing in free.items() if contains(thing, middle)}
        best = max(overlaps, key=overlaps.__getitem__, default=None)
        if best is not None:
            del free[best]
        taken.append(best)
    return taken
