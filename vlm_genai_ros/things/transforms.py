"""The TF tree. tf2 needs ROS, and bags are read without it, so this serves both."""

import threading

import numpy as np

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Transform
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.things.poses import PoseTrack, is_usable, scipy_transform

# A link is interpolated across a pause of so many nanoseconds.
_REACH = 5 * SECOND
# Beyond its last transform, a turning robot allows hardly any guess.
_NEAR = SECOND // 50
# So many transforms are kept for each link, and so many links, which bounds the memory.
_KEPT = 3000
_MOST_FRAMES = 2000


class NoTransformError(LookupError):
    """The tree cannot tell where a frame was. The text says why."""


class TransformTree:
    """The latest transforms of each frame to its parent. Thread-safe."""

    def __init__(self) -> None:
        scipy_transform()
        self._links: dict[str, tuple[str, Pose | PoseTrack]] = {}
        self._lock = threading.Lock()

    def add(self, transform: Transform) -> None:
        """Take a transform as it arrives."""
        child = transform.child.lstrip('/')
        parent = transform.pose.frame_id.lstrip('/')
        with self._lock:
            known = self._links.get(child)
            if not is_usable(transform.pose) or (not known and len(self._links) >= _MOST_FRAMES):
                return
            if transform.stamp is None:
                self._links[child] = parent, transform.pose
                return
            track = known[1] if known and known[0] == parent else None
            if not isinstance(track, PoseTrack):
                self._links[child] = parent, (track := PoseTrack(kept=_KEPT))
        track.add(transform.stamp, transform.pose)

    def locate(self, frame: str, within: str, stamp: int) -> np.ndarray:
        """Return the 4 x 4 matrix from `frame` to `within`, or raise `NoTransformError`."""
        up = self._ancestors(frame.lstrip('/'))
        down = self._ancestors(within.lstrip('/'))
        if (common := next((name for name in up if name in down), None)) is None:
            raise NoTransformError(
                f'TF does not connect {frame or "an empty frame_id"} to {within}.'
            )
        there, back = (self._along(path[: path.index(common)], stamp) for path in (up, down))
        return np.linalg.inv(back) @ there

    def _ancestors(self, frame: str) -> list[str]:
        with self._lock:
            path = [frame]
            while (link := self._links.get(path[-1])) and link[0] not in path:
                path.append(link[0])
            return path

    def _along(self, children: list[str], stamp: int) -> np.ndarray:
        matrix = np.eye(4)
        for child in children:
            parent, link = self._links[child]
            pose = link.between(stamp, _REACH, _NEAR) if isinstance(link, PoseTrack) else link
            if pose is None:
                raise NoTransformError(
                    f"TF has no transform from {parent} to {child} at the frames' stamps. Are "
                    'both on one clock?'
                )
            step = np.eye(4)
            step[:3, :3] = scipy_transform().Rotation.from_quat(pose.orientation).as_matrix()
            step[:3, 3] = pose.position
            matrix = step @ matrix
        return matrix
