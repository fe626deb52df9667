"""One frame's boxes in the camera's own terms, which following and placing both work in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.boxes import EDGE, WHOLE_PICTURE, Box
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.record import Candidate
from vlm_genai_ros.imaging.lens import on_image_plane, unturned
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.things.geometry import Viewpoint


@dataclass(frozen=True, eq=False)
class Detection:
    """A candidate, with its box in the unturned picture and on the image plane at a depth of 1."""

    candidate: Candidate
    unturned: Box
    corners: np.ndarray

    @property
    def is_uncut(self) -> np.ndarray:
        """Whether each of its four sides is the thing's own, and not the picture's edge."""
        left, top, right, bottom = self.unturned
        return np.array([left, top, 1 - right, 1 - bottom]) > EDGE

    @property
    def is_at_side(self) -> bool:
        """Whether it touches the left or the right side of the turned picture."""
        left, _, right, _ = self.candidate.found.box
        return min(left, 1 - right) <= EDGE

    @property
    def is_whole(self) -> bool:
        """Whether the picture's edge cuts none of it off."""
        return bool(self.is_uncut.all())


@dataclass(eq=False)
class View:
    """It keeps no pixels. `viewpoint` is filled in when TF can tell."""

    stamp: int
    frame_id: str
    # Seconds on the camera's timeline.
    time: float
    detections: list[Detection]
    # The corners of the whole picture on the image plane.
    bounds: np.ndarray
    # Which of x and y is the height of a thing that stands upright.
    upright: int
    viewpoint: Viewpoint | None = None


def view_of(
    frame: Frame, candidates: Sequence[Candidate], lens: Calibration | None, rotation: int
) -> View:
    """Return a frame's view. With no `lens`, one of 53 degrees across is good enough to follow."""
    boxes = [unturned(each.found.box, rotation) for each in candidates]
    shares = np.array([WHOLE_PICTURE, *boxes])
    if lens:
        bounds, *corners = on_image_plane(lens, shares)
    else:
        size = np.array(size_of(frame.image))
        bounds, *corners = (shares - 0.5) * np.tile(size / size.max(), 2)
    return View(
        stamp=frame.stamp,
        frame_id=frame.frame_id,
        time=frame.time / SECOND,
        detections=list(map(Detection, candidates, boxes, corners)),
        bounds=bounds,
        upright=0 if rotation % 180 else 1,
    )
