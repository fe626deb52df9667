"""What is known of the cameras' lenses and places, and of the depth that they see."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.lens import ray
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.transforms import NoTransformError, TransformTree


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """Where a camera was for one frame, in a frame of reference that does not jump."""

    # The continuous frame, such as odom. It is the map's own where TF has no other.
    frame_id: str
    # 4 x 4, from the camera's optical frame to that one.
    matrix: np.ndarray


@dataclass
class Geometry:
    """What the owner of a schedule knows of the cameras' lenses and places."""

    calibration: Callable[[str], Calibration | None] = lambda camera: None
    tree: TransformTree | None = None

    def with_bearing(self, entry: CheckAnswer, camera: Camera) -> CheckAnswer:
        """Add the bearing to an answer's box, if the camera's calibration is known."""
        if not (entry.box and entry.is_sighting and (lens := self.calibration(camera.name))):
            return entry
        _, bearing = ray(lens, entry.box, camera.rotation)
        return replace(entry, bearing=round(bearing, 4))

    def viewpoint(
        self, camera: str, frame_id: str, stamp: int, map_frame: str
    ) -> Viewpoint | None:
        """Return where the camera was for a frame with this header, if TF can tell yet."""
        if not (map_frame and self.tree and (lens := self.calibration(camera))):
            return None
        try:
            matrix = self.tree.locate(frame_id or lens.frame_id, map_frame, stamp)
        except NoTransformError:
            return None
        return Viewpoint(map_frame, matrix)

    def correction(self, frame_id: str, map_frame: str) -> np.ndarray | None:
        """Return the latest 4 x 4 matrix from a viewpoint's frame to the map, if there is one."""
        return np.eye(4) if frame_id == map_frame else None

    def depth(self, camera: str, stamp: int) -> np.ndarray | None:
        """Return the depth image of the frame with this stamp, if it has come and is still held.

        It is unturned, in metres along the optical axis, and NaN where there is no reading.
        """
        return None

    def problem(self, camera: str, frame: Frame, map_frame: str) -> str:
        """Say why a thing in this frame could get no bearing or position, or nothing."""
        if not (lens := self.calibration(camera)):
            return 'There is no usable camera_info, so events have no bearing and no position.'
        try:
            if map_frame:
                tree = self.tree or TransformTree()
                tree.locate(frame.frame_id or lens.frame_id, map_frame, frame.stamp)
        except NoTransformError as error:
            return f'{error} Events have no position.'
        return ''
