"""What other nodes tell about a frame: the camera's lens, its place, and what a detector saw."""

from dataclasses import dataclass

from vlm_genai_ros.core.record import Pose


@dataclass(frozen=True)
class Calibration:
    """From a `CameraInfo`, for the pictures of one topic. The matrix is 3 x 3, row by row."""

    frame_id: str
    # The part of the sensor that a picture shows: left, top, width and height, in pixels.
    view: tuple[int, int, int, int]
    matrix: tuple[float, ...]
    distortion: tuple[float, ...] = ()
    is_fisheye: bool = False


@dataclass(frozen=True)
class Transform:
    """Where the frame `child` is, in its parent `pose.frame_id`. A static one has no stamp."""

    child: str
    stamp: int | None
    pose: Pose


@dataclass(frozen=True)
class Detected:
    """One thing that a detector saw, with its likeliest class."""

    class_id: str
    score: float = 1.0
    # Left, top, right and bottom, in pixels of the frame as it was sent.
    pixels: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Detections:
    """What a detector saw in the frame with this header."""

    stamp: int
    frame_id: str
    found: tuple[Detected, ...]

    @property
    def classes(self) -> frozenset[str]:
        """The classes among them."""
        return frozenset(each.class_id for each in self.found)
