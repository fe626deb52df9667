"""What is known of the cameras' lenses and places, and of the depth that they see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.lens import ray
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.alignment import doubt, misalignment
from vlm_genai_ros.things.depth_buffer import DepthBuffer
from vlm_genai_ros.things.frame_roles import check_optical, optical_frame, steps_to_continuous
from vlm_genai_ros.things.transforms import NoTransformError, TransformTree, joined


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
    # The depth of each camera that has a `depth_topic`.
    depths: dict[str, DepthBuffer] = field(default_factory=dict)
    # Why a camera's `camera_info` was refused.
    lens_problems: Mapping[str, str] = field(default_factory=dict)
    # Why none of a bag's TF topics is read.
    tf_problem: str = ''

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
            return _viewpoint(self.tree, frame_id, lens, stamp, map_frame)
        except NoTransformError:
            return None

    def correction(self, frame_id: str, map_frame: str) -> np.ndarray | None:
        """Return the latest 4 x 4 matrix from a viewpoint's frame to the map, if there is one."""
        if frame_id == map_frame:
            return np.eye(4)
        try:
            return self.tree.locate(frame_id, map_frame, None) if self.tree else None
        except NoTransformError:
            return None

    def on_map(self, viewpoint: Viewpoint | None, map_frame: str) -> np.ndarray | None:
        """Return the 4 x 4 matrix from a viewpoint's optical frame to the map, if there is one."""
        if not viewpoint or (correction := self.correction(viewpoint.frame_id, map_frame)) is None:
            return None
        return np.asarray(correction @ viewpoint.matrix)

    def has_depth(self, camera: str) -> bool:
        """Say whether the camera has a depth topic, so that depth is worth waiting for."""
        return camera in self.depths

    def depth(self, camera: str, stamp: int) -> np.ndarray | None:
        """Return the depth image of the frame with this stamp, if it has come and is still held.

        It is unturned, in metres along the optical axis, and NaN where there is no reading. It
        may have another size than the picture, and it cannot be written to.
        """
        if not (depth := self.depths.get(camera)):
            return None
        if (lens := self.calibration(camera)) and misalignment(depth, lens, self.tree):
            return None
        return depth.metres(stamp)

    def problem(self, camera: str, frame: Frame, map_frame: str) -> str:
        """Say why a thing in this frame could get no bearing, position or depth, or nothing."""
        if not (lens := self.calibration(camera)):
            if problem := self.lens_problems.get(camera):
                return f'{problem} Events have no bearing and no position.'
            return 'There is no usable camera_info, so events have no bearing and no position.'
        problems = (
            self._place_problem(frame, lens, map_frame),
            self._depth_problem(camera, frame, lens, map_frame),
        )
        return ' '.join(filter(None, problems))

    def _place_problem(self, frame: Frame, lens: Calibration, map_frame: str) -> str:
        try:
            if map_frame:
                tree = self.tree or TransformTree()
                _viewpoint(tree, frame.frame_id, lens, frame.stamp, map_frame)
        except NoTransformError as error:
            return f'{self.tf_problem or error} Events have no position.'
        return ''

    def _depth_problem(self, camera: str, frame: Frame, lens: Calibration, map_frame: str) -> str:
        if not (depth := self.depths.get(camera)):
            return ''
        if not map_frame:
            return 'depth_topic gives no position without map_frame.'
        return (
            misalignment(depth, lens, self.tree)
            or depth.problem(frame.stamp)
            or doubt(depth, lens, self.tree)
        )


def _viewpoint(
    tree: TransformTree, frame_id: str, lens: Calibration, stamp: int, map_frame: str
) -> Viewpoint:
    optical = optical_frame(tree, frame_id or lens.frame_id, lens.frame_id)
    up, down = tree.route(optical, map_frame, stamp)
    within = map_frame
    if count := steps_to_continuous(up, down):
        up, down = up[:count], []
        within = up[-1].parent
    check_optical(optical, up)
    return Viewpoint(within, joined(up, down))
