"""Where the robot was at a frame's stamp."""

import bisect
import math
import threading
from collections.abc import Iterable, Sequence

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose

# A pose is interpolated between two that are each within `_REACH`, or else is one within `_NEAR`.
_REACH, _NEAR = SECOND, SECOND // 5
# Poses are thinned to about 200 a second, so that the bound holds 100 s even of a fast source.
_STEP, _KEPT = SECOND // 200, 20_000
_REWIND = SECOND
# So many stamps in a row without a pose suggest two clocks, and not a brief dropout.
_MISSES = 3


class PoseTrack:
    """Stamped poses: all those of a recording, or the latest that were added. Thread-safe."""

    def __init__(self, recorded: Iterable[tuple[int, Pose]] = ()) -> None:
        usable = {stamp: pose for stamp, pose in recorded if _is_usable(pose)}
        self._stamps = sorted(usable)
        self._poses = [usable[stamp] for stamp in self._stamps]
        self._misses = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, stamp: int, pose: Pose) -> None:
        """Take a pose as it arrives. One that is not finite, or has no orientation, is skipped."""
        if not _is_usable(pose):
            return
        with self._lock:
            stamps = self._stamps
            start, end = bisect.bisect_left(stamps, stamp), bisect.bisect_right(stamps, stamp)
            if stamps and stamps[-1] - stamp > _REWIND:
                # The clock has started again, so the poses held are those of another run.
                start, end = 0, len(stamps)
            elif start == len(stamps) > 1 and stamps[-1] - stamps[-2] < _STEP:
                start -= 1
            stamps[start:end], self._poses[start:end] = [stamp], [pose]
            del stamps[:-_KEPT], self._poses[:-_KEPT]

    def at(self, stamp: int) -> Pose | None:
        """Return the pose at this stamp, in nanoseconds, or nothing if none is near."""
        pose = self._find(stamp)
        self._misses = 0 if pose else self._misses + 1
        return pose

    def warning(self, topic: str) -> str:
        """Return a warning if the last three calls of `at` found no pose, or else nothing."""
        if self._misses < _MISSES:
            return ''
        return f"No pose on {topic} is near the frames' stamps. Are both on one clock?"

    def _find(self, stamp: int) -> Pose | None:
        with self._lock:
            after = bisect.bisect_left(self._stamps, stamp)
            around = slice(max(after - 1, 0), after + 1)
            pairs = zip(self._stamps[around], self._poses[around], strict=True)
        near = [(abs(own - stamp), pose) for own, pose in pairs if abs(own - stamp) <= _REACH]
        if len(near) == 2 and near[1][0] and near[0][1].frame_id == near[1][1].frame_id:
            return _between(near[0][1], near[1][1], near[0][0] / (near[0][0] + near[1][0]))
        distance, pose = min(near, key=lambda each: each[0], default=(0, None))
        return pose if distance <= _NEAR else None


def _is_usable(pose: Pose) -> bool:
    numbers = (*pose.position, *pose.orientation)
    return all(abs(number) < 1e100 for number in numbers) and math.hypot(*pose.orientation) > 1e-6


def _between(first: Pose, second: Pose, share: float) -> Pose:
    position = _mixed(first.position, 1 - share, second.position, share)
    return Pose(first.frame_id, position, _slerp(first.orientation, second.orientation, share))


def _slerp(first: Sequence[float], second: Sequence[float], share: float) -> tuple[float, ...]:
    first, second = _unit(first), _unit(second)
    cosine = sum(a * b for a, b in zip(first, second, strict=True))
    angle = max(math.acos(min(abs(cosine), 1)), 1e-9)
    # A quaternion and its negative are one orientation. The sign picks the short way round.
    weight = math.copysign(math.sin(share * angle), cosine)
    return _unit(_mixed(first, math.sin((1 - share) * angle), second, weight))


def _mixed(a: Sequence[float], of_a: float, b: Sequence[float], of_b: float) -> tuple[float, ...]:
    return tuple(x * of_a + y * of_b for x, y in zip(a, b, strict=True))


def _unit(vector: Sequence[float]) -> tuple[float, ...]:
    return tuple(number / math.hypot(*vector) for number in vector)
