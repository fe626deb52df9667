"""Says of each patch of a frame with boxes whether it is on a thing, and what that looks like."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.boxes import area
from vlm_genai_ros.offline.labels.marks import Mark, are_all
from vlm_genai_ros.offline.teaching.examples import Example
from vlm_genai_ros.scout.locator import PATCH_COSTS
from vlm_genai_ros.scout.patches import centres, in_region
from vlm_genai_ros.scout.voting import CORE, reach

# Patches. Those this near to a box show some of its thing, and so are no background.
_RIM = 0.2
# Patches. A point's thing is taken to be no wider, since only tiny ones are clicked among boxes.
_POINT_SIZE = 3.0
# Patches. Three things in four should be this large, as the side of a square of their area.
_LARGE_ENOUGH = 1.2


@dataclass(frozen=True)
class PatchLabels:
    """Each array has a row for each patch. One at a box's rim is neither of the two."""

    is_thing: np.ndarray
    is_background: np.ndarray
    # See `scout.voting`. They are NaN where no box is known.
    outlines: np.ndarray
    # For a patch on a thing, how many patches that thing has.
    siblings: np.ndarray


def patch_labels(example: Example, region: Sequence[float]) -> PatchLabels:
    """Return what a frame's labels say about its patches. Those outside the region say nothing."""
    shape = example.features.shape[:2]
    places = centres(shape).reshape(-1, 2)
    inside = in_region(shape, region).ravel()
    is_background = inside & (are_all(example.marks) or not example.is_there)
    owners = np.zeros(len(places), int)
    nearest = np.full(len(places), np.inf)
    outlines = np.full((len(places), 4), np.nan)
    for number, mark in enumerate(example.marks, 1):
        to_centre = np.multiply(mark.point, shape[::-1]) - places
        size = np.subtract(mark.box[2:], mark.box[:2]) * shape[::-1] if mark.box else np.zeros(2)
        covered = size + 2 * _RIM if mark.box else _POINT_SIZE
        is_background &= (np.abs(to_centre) > covered / 2).any(axis=1)
        offsets = to_centre / reach(size)
        distances = np.linalg.norm(offsets, axis=1)
        # A patch in two boxes belongs to the one whose middle it is nearer to.
        is_own = inside & (np.abs(offsets) <= CORE / 2).all(axis=1) & (distances < nearest)
        owners[is_own] = number
        nearest[is_own] = distances[is_own]
        outlines[is_own, :2] = offsets[is_own]
        outlines[is_own, 2:] = np.log(size) if mark.box else np.nan
    return PatchLabels(
        is_thing=owners > 0,
        is_background=is_background & (owners == 0),
        outlines=outlines,
        siblings=np.bincount(owners)[owners],
    )


def patches_for(marks: Iterable[Mark]) -> int:
    """Return the fewest patches a picture in which most of these things fill a patch."""
    small = small_area(marks)
    enough = (patches for patches in PATCH_COSTS if small * patches >= _LARGE_ENOUGH**2)
    return next(enough, max(PATCH_COSTS))


def small_area(marks: Iterable[Mark]) -> float:
    """Return the share of the picture that three of four of these things cover at least."""
    return float(np.quantile([area(mark.box) if mark.box else 0.0 for mark in marks], 0.25))
