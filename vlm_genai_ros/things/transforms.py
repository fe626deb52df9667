"""The TF tree. tf2 needs ROS, and bags are read without it, so this serves both."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Transform
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.core.stamps import LATE_IN_A_ROW, VERY_LATE
from vlm_genai_ros.things.poses import PoseTrack, is_usable, matrix_of

# A link is interpolated across a pause of so many nanoseconds.
_REACH = 5 * SECOND
# Beyond its last transform, a turning robot allows hardly any guess.
_NEAR = SECOND // 50
# So many transforms are kept for each link, which is at least 15 s.
_KEPT = 3000
# So many links are kept, which bounds the memory.
_MOST_FRAMES = 2000


class NoTransformError(LookupError):
    """The tree cannot tell where a frame was. The text says why."""


class Step(NamedTuple):
    """One link at one stamp. It has no pose if no transform is near that stamp."""

    child: str
    parent: str
    pose: Pose | None
    is_moving: bool


@dataclass
class _Link:
    latest: Pose
    # A static link has no history.
    track: PoseTrack | None = None
    stamp: int = 0
    # How many in a row have been older than the latest.
    behind: int = 0

    def hear(self, stamp: int, pose: Pose) -> None:
        """Make it the latest, unless it is only late."""
        self.behind += 1
        if not 0 < self.stamp - stamp <= VERY_LATE or self.behind > LATE_IN_A_ROW:
            self.latest = pose
            self.stamp = stamp
            self.behind = 0


class TransformTree:
    """The latest transforms of each frame to its parent. Thread-safe."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        # The frames that have had each frame as their parent.
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        self._lock = threading.Lock()

    def __contains__(self, frame: str) -> bool:
        return frame.lstrip('/') in self._links

    def add(self, transform: Transform, is_ahead: bool = False) -> None:
        """Take a transform as it arrives. One that was read ahead waits for `reach`."""
        if not is_usable(transform.pose):
            return
        child, pose = _plain(transform)
        with self._lock:
            link = self._links.get(child)
            if not link and len(self._links) >= _MOST_FRAMES:
                return
            if pose.frame_id in self._children or len(self._children) < _MOST_FRAMES:
                self._children[pose.frame_id].add(child)
            if transform.stamp is None:
                self._links[child] = _Link(pose)
                return
            if not link or link.track is None:
                link = self._links[child] = _Link(pose, PoseTrack(kept=_KEPT), transform.stamp)
            assert link.track is not None
            link.track.add(transform.stamp, pose)
            if not is_ahead:
                link.hear(transform.stamp, pose)

    def reach(self, transform: Transform) -> None:
        """Let a transform that was read ahead count as the latest, now that its time has come."""
        child, pose = _plain(transform)
        with self._lock:
            link = self._links.get(child)
            if link and link.track is not None and is_usable(pose):
                link.hear(transform.stamp or 0, pose)

    def locate(self, frame: str, within: str, stamp: int | None) -> np.ndarray:
        """Return the 4 x 4 matrix from `frame` to `within`, or raise `NoTransformError`.

        With no stamp, each link's latest transform holds, however old it is.
        """
        return joined(*self.route(frame, within, stamp))

    def route(self, frame: str, within: str, stamp: int | None) -> tuple[list[Step], list[Step]]:
        """Return the steps up from each of two frames to where they meet."""
        starts = frame.lstrip('/'), within.lstrip('/')
        with self._lock:
            up, down = (self._ancestors(start, stamp) for start in starts)
        others = [starts[1], *(step.parent for step in down)]
        for index, name in enumerate((starts[0], *(step.parent for step in up))):
            if name in others:
                return up[:index], down[: others.index(name)]
        raise NoTransformError(f'TF does not connect {frame or "an empty frame_id"} to {within}.')

    def near(self, frame: str, metres: float) -> dict[str, np.ndarray]:
        """Return the latest matrix to a frame from each one below it that is as near as this."""
        found = {frame.lstrip('/'): np.eye(4)}
        parents = list(found)
        with self._lock:
            for parent in parents:
                for child in self._children.get(parent, ()):
                    pose = self._links[child].latest
                    if pose.frame_id == parent and child not in found:
                        matrix = found[parent] @ matrix_of(pose)
                        if math.hypot(*matrix[:3, 3]) <= metres:
                            found[child] = matrix
                            parents.append(child)
        return found

    def _ancestors(self, frame: str, stamp: int | None) -> list[Step]:
        steps = []
        seen = {frame}
        while link := self._links.get(frame):
            pose: Pose | None = link.latest
            if link.track is not None and stamp is not None:
                pose = link.track.between(stamp, _REACH, _NEAR)
            parent = (pose or link.latest).frame_id
            if parent in seen:
                break
            steps.append(Step(frame, parent, pose, link.track is not None))
            seen.add(frame := parent)
        return steps


def joined(up: Sequence[Step], down: Sequence[Step]) -> np.ndarray:
    """Return the matrix along a route, or raise `NoTransformError`."""
    return np.linalg.inv(product(down)) @ product(up) if down else product(up)


def product(steps: Sequence[Step]) -> np.ndarray:
    """Return the matrix from the first child to the last parent, or raise `NoTransformError`."""
    matrices = []
    for step in steps:
        if step.pose is None:
            raise NoTransformError(
                f"TF has no transform from {step.parent} to {step.child} at the frames' stamps. "
                'Are both on one clock?'
            )
        matrices.append(matrix_of(step.pose))
    return reduce(np.dot, reversed(matrices)) if matrices else np.eye(4)


def _plain(transform: Transform) -> tuple[str, Pose]:
    """Return its child and its pose, without the slashes that ROS 1 put before names."""
    pose = transform.pose
    if pose.frame_id.startswith('/'):
        pose = replace(pose, frame_id=pose.frame_id.lstrip('/'))
    return transform.child.lstrip('/'), pose
