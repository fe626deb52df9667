"""What one box says about where its thing is, in a frame of reference that does not jump."""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.things.geometry import Viewpoint
from vlm_genai_ros.things.motion import centred
from vlm_genai_ros.things.view import Detection, View

# The standard deviation of a box's side, as a share of the box.
_SIDE_SPREAD = 0.08
# Radians. With the errors of the poses, no side is surer than this.
_LEAST_SPREAD = 0.005
# The sides of a faint box are so many times less sure.
_IF_FAINT = 1.5


@dataclass(frozen=True, eq=False)
class Sight:
    """The line of sight to a box's middle, and a plane for each side that is not cut off."""

    time: float
    origin: np.ndarray
    direction: np.ndarray
    # The thing's size over its distance. The same of its height, or 0 if the box is only a part.
    size: float
    height: float
    # Each plane's normal, which points at the thing, and its standard deviation in radians.
    normals: np.ndarray
    spreads: np.ndarray
    is_faint: bool = False


def sight_of(detection: Detection, view: View, viewpoint: Viewpoint) -> Sight:
    """Return a box's sight. The planes of a box that is only a part go through its middle."""
    candidate = detection.candidate
    box = centred(detection.corners)
    towards = np.append(box[:2], 1)
    length = float(np.linalg.norm(towards))
    sizes = box[2:] / length
    left, top, right, bottom = detection.corners if candidate.is_outline else np.tile(box[:2], 2)
    normals = np.array([[1, 0, -left], [0, 1, -top], [-1, 0, right], [0, -1, bottom]])
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    spreads = np.hypot(_SIDE_SPREAD * np.tile(sizes, 2), _LEAST_SPREAD)
    kept = detection.is_uncut if candidate.is_outline else np.full(4, detection.is_whole)
    turn = viewpoint.matrix[:3, :3]
    return Sight(
        time=view.time,
        origin=viewpoint.matrix[:3, 3],
        direction=turn @ towards / length,
        size=float(np.sqrt(sizes.prod())),
        height=float(sizes[view.upright]) if candidate.is_outline else 0.0,
        normals=normals[kept] @ turn.T,
        spreads=spreads[kept] * (_IF_FAINT if candidate.lead < 0 else 1),
        is_faint=candidate.lead < 0,
    )
