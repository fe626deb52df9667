"""Where the robot was at a frame's stamp."""

import bisect
import math
import threading
from collections.abc import Iterable, Sequence

import numpy as np

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.core.stamps import Passes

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
# Below so many radians, the arc between two orientations is as good as a line.
_STRAIGHT = 1e-6


class PoseTrack:
    """Stamped poses: all those of a recording, or the latest that were added. Thread-safe."""

    def __init__(self, recorded: Iterable[tuple[int, Pose]] = (), kept: int = _KEPT) -> None:
        self._kept = kept
        usable = {stamp: pose for stamp, pose in recorded if is_usable(pose)}
        self._stamps = sorted(usable)
        self._poses = [usable[stamp] for stamp in self._stamps]
        self._course = Passes()
        # The stamps and poses from before the stamps last went far back.
        self._earlier: tuple[list[int], list[Pose]] = [], []
        self._misses = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, stamp: int, pose: Pose) -> None:
        """Take a pose as it arrives. One that is not finite, or has no orientation, is skipped."""
        if not is_usable(pose):
            return
        with self._lock:
            before = self._course.restarts
            restarts = self._course.add(stamp)
            if restarts > before:
                # The clock may have started again, so the poses held may be of another run.
                self._earlier = self._stamps, self._poses
                self._stamps, self._poses = [], []
            elif restarts < before:
                late = zip(self._stamps, self._poses, strict=True)
                self._stamps, self._poses = self._earlier
                self._earlier = [], []
                for each in late:
                    self._insert(*each)
            self._insert(stamp, pose)

    def at(self, stamp: int) -> Pose | None:
        """Return the pose at this stamp, in nanoseconds, or nothing if none is near."""
        pose = self._find(stamp)
        self._misses = 0 if pose else self._misses + 1
        return pose

    def between(self, stamp: int, reach: int, near: int) -> Pose | None:
        """Interpolate poses within `reach` on both sides, or else take one that is `near`."""
        with self._lock:
            is_earlier = self._course.may_resume(stamp)
            stamps, poses = self._earlier if is_earlier else (self._stamps, self._poses)
            if is_earlier and stamp < stamps[0]:
                stamps, poses = self._stamps, self._poses
            after = bisect.bisect_left(stamps, stamp)
            around = slice(max(after - 1, 0), after + 1)
            pairs = zip(stamps[around], poses[around], strict=True)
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

    def _insert(self, stamp: int, pose: Pose) -> None:
        stamps = self._stamps
        start = bisect.bisect_left(stamps, stamp)
        end = bisect.bisect_right(stamps, stamp)
        if start == len(stamps) > 1 and stamps[-1] - stamps[-2] < _STEP:
            start -= 1
        stamps[start:end] = [stamp]
        self._poses[start:end] = [pose]
        del stamps[: -self._kept], self._poses[: -self._kept]

    def _find(self, stamp: int) -> Pose | None:
        return self.between(stamp, _REACH, _NEAR)


def is_usable(pose: Pose) -> bool:
    """Say whether its numbers are finite, and it has an orientation."""
    numbers = (*pose.position, *pose.orientation)
    return all(abs(number) < 1e100 for number in numbers) and math.hypot(*pose.orientation) > 1e-6


def matrix_of(pose: Pose) -> np.ndarray:
    """Return the 4 x 4 matrix from a usable pose's own frame to the one that it is in."""
    x, y, z, w = _unit(pose.orientation)
    east, north, up = pose.position
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), east],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), north],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), up],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def _between(first: Pose, second: Pose, share: float) -> Pose:
    ends = zip(first.position, second.position, strict=True)
    position = tuple(a * (1 - share) + b * share for a, b in ends)
    return Pose(first.frame_id, position, _slerp(first.orientation, second.orientation, share))


def _slerp(first: Sequence[float], second: Sequence[float], share: float) -> tuple[float, ...]:
    """Turn evenly and the short way. SciPy takes many times as long for one rotation."""
    pairs = list(zip(_unit(first), _unit(second), strict=True))
    cosine = sum(a * b for a, b in pairs)
    angle = max(math.acos(min(abs(cosine), 1.0)), _STRAIGHT)
    of_first = math.sin((1 - share) * angle) / math.sin(angle)
    of_second = math.copysign(math.sin(share * angle) / math.sin(angle), cosine)
    return _unit([a * of_first + b * of_second for a, b in pairs])


def _unit(quaternion: Sequence[float]) -> tuple[float, float, float, float]:
    x, y, z, w = quaternion
    length = math.hypot(x, y, z, w)
    return x / length, y / length, z / length, w / length
