"""Where the robot was at a frame's stamp."""

import bisect
import importlib
import math
import threading
from collections.abc import Iterable
from types import ModuleType

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.core.stamps import has_restarted

# A pose is interpolated if there is one within so many nanoseconds on each side of the stamp.
_REACH = SECOND
# Otherwise the nearest is used, if it is within so many.
_NEAR = SECOND // 5
# Poses are thinned to about one in so many nanoseconds.
_STEP = SECOND // 200
# So many poses then cover at least 100 s.
_KEPT = 20_000
# So many stamps in a row without a pose suggest two clocks, and not a brief dropout.
_MISSES = 3


class PoseTrack:
    """Stamped poses: all those of a recording, or the latest that were added. Thread-safe."""

    def __init__(self, recorded: Iterable[tuple[int, Pose]] = (), kept: int = _KEPT) -> None:
        self._kept = kept
        # Import it now, because the schedule calls `at` while it holds its lock.
        scipy_transform()
        usable = {stamp: pose for stamp, pose in recorded if is_usable(pose)}
        self._stamps = sorted(usable)
        self._poses = [usable[stamp] for stamp in self._stamps]
        self._misses = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, stamp: int, pose: Pose) -> None:
        """Take a pose as it arrives. One that is not finite, or has no orientation, is skipped."""
        if not is_usable(pose):
            return
        with self._lock:
            stamps = self._stamps
            start = bisect.bisect_left(stamps, stamp)
            end = bisect.bisect_right(stamps, stamp)
            if stamps and has_restarted(stamp, stamps[-1]):
                # The clock has started again, so the poses held are those of another run.
                start = 0
                end = len(stamps)
            elif start == len(stamps) > 1 and stamps[-1] - stamps[-2] < _STEP:
                start -= 1
            stamps[start:end] = [stamp]
            self._poses[start:end] = [pose]
            del stamps[: -self._kept], self._poses[: -self._kept]

    def at(self, stamp: int) -> Pose | None:
        """Return the pose at this stamp, in nanoseconds, or nothing if none is near."""
        pose = self._find(stamp)
        self._misses = 0 if pose else self._misses + 1
        return pose

    def between(self, stamp: int, reach: int, near: int) -> Pose | None:
        """Interpolate poses within `reach` on both sides, or else take one that is `near`."""
        with self._lock:
            after = bisect.bisect_left(self._stamps, stamp)
            around = slice(max(after - 1, 0), after + 1)
            pairs = zip(self._stamps[around], self._poses[around], strict=True)
        found = [(abs(own - stamp), pose) for own, pose in pairs if abs(own - stamp) <= reach]
        if len(found) == 2 and found[1][0] and found[0][1].frame_id == found[1][1].frame_id:
            return _between(found[0][1], found[1][1], found[0][0] / (found[0][0] + found[1][0]))
        distance, pose = min(found, key=lambda each: each[0], default=(0, None))
        return pose if distance <= near else None

    def warning(self, topic: str) -> str:
        """Return a warning if the last three calls of `at` found no pose, or else nothing."""
        if self._misses < _MISSES:
            return ''
        return f"No pose on {topic} is near the frames' stamps. Are both on one clock?"

    def _find(self, stamp: int) -> Pose | None:
        return self.between(stamp, _REACH, _NEAR)


def is_usable(pose: Pose) -> bool:
    """Say whether its numbers are finite, and it has an orientation."""
    numbers = (*pose.position, *pose.orientation)
    return all(abs(number) < 1e100 for number in numbers) and math.hypot(*pose.orientation) > 1e-6


def _between(first: Pose, second: Pose, share: float) -> Pose:
    ends = zip(first.position, second.position, strict=True)
    position = tuple(a * (1 - share) + b * share for a, b in ends)
    transform = scipy_transform()
    rotations = transform.Rotation.from_quat([first.orientation, second.orientation])
    orientation = transform.Slerp([0, 1], rotations)(share).as_quat()
    return Pose(first.frame_id, position, tuple(orientation.tolist()))


def scipy_transform() -> ModuleType:
    """Import SciPy on demand, since it is slow to import and most nodes have no `pose_topic`."""
    return importlib.import_module('scipy.spatial.transform')
