"""The one rule for stamps that start again, for frames, poses, transforms and detections."""

from collections.abc import Container

from vlm_genai_ros.core.frames import SECOND

# A message may be so many nanoseconds behind the one before it, and still be only late.
_LATE_LIMIT = SECOND


def has_restarted(stamp: int, last: int, earlier: Container[int] = ()) -> bool:
    """Say whether a stamp that follows `last` belongs to another pass, as when a bag loops.

    A loop of under a second shows only by coming back to one of the `earlier` stamps.
    """
    return stamp < last - _LATE_LIMIT or (stamp < last and stamp in earlier)
