"""Where a camera should see a thing whose place is known."""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.boxes import WHOLE_PICTURE, Box, area, overlap
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.imaging.lens import in_picture, on_image_plane
from vlm_genai_ros.things.estimate import Estimate

# This share of a thing's box must be in the picture.
_IN_PICTURE = 0.6
# A view is from a known side if it is within this angle of one in which the thing was found.
_SAME_SIDE = np.radians(30)


@dataclass(frozen=True)
class Expected:
    """A thing's box in the unturned picture. Lengths are metres."""

    box: Box
    distance: float
    # Along the optical axis, as a depth image has it.
    depth: float
    # Whether the thing has been found from this direction, so that no wall is in the way.
    is_known_side: bool

    @property
    def is_whole(self) -> bool:
        """Whether the picture's edge cuts none of it off."""
        return min(self.box) > 0 and max(self.box) < 1


def expected(
    thing: Estimate, camera: np.ndarray, lens: Calibration, rotation: int
) -> Expected | None:
    """Return how a thing should look, or None if it is out of the picture.

    `camera` is the 4 x 4 matrix from the optical frame to the map.
    """
    towards = thing.point - camera[:3, 3]
    x, y, depth = towards @ camera[:3, :3]
    if depth <= 0 or not thing.size:
        return None
    middle = np.array([x, y]) / depth
    # A lens model folds what is far outside its view back into the picture.
    (bounds,) = on_image_plane(lens, np.array([WHOLE_PICTURE]))
    if (middle < bounds[:2]).any() or (middle > bounds[2:]).any():
        return None
    height = thing.height or thing.size
    sides = np.array([thing.size**2 / height, height])[:: -1 if rotation % 180 else 1] / depth
    box = in_picture(lens, np.append(middle - sides / 2, middle + sides / 2))
    if not overlap(box, WHOLE_PICTURE) > _IN_PICTURE * area(box):
        return None
    distance = float(np.linalg.norm(towards))
    least = np.cos(_SAME_SIDE) * thing.distances * distance
    return Expected(
        box=tuple(np.clip(box, 0, 1).tolist()),
        distance=distance,
        depth=float(depth),
        is_known_side=bool(((thing.point - thing.viewpoints) @ towards >= least).any()),
    )
