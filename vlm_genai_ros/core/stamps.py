"""The one rule for stamps that start again, for frames, poses, transforms and detections."""

from collections.abc import Container

from vlm_genai_ros.core.frames import SECOND

# A message may be so many nanoseconds behind the one before it, and still be only late.
_LATE_LIMIT = SECOND
# Like tf2, a history waits so many nanoseconds for what is late.
VERY_LATE = 10 * SECOND
# So many messages in a row may be far behind before they look like another pass.
LATE_IN_A_ROW = 2


def has_restarted(stamp: int, last: int, earlier: Container[int] = ()) -> bool:
    """Say whether a stamp that follows `last` belongs to another pass, as when a bag loops.

    A loop of under a second shows only by coming back to one of the `earlier` stamps.
    """
    return stamp < last - _LATE_LIMIT or (stamp < last and stamp in earlier)


class Passes:
    """Counts how often a stream's stamps have started again.

    A stamp that is far behind starts a pass. If the stamps then leap back to their old course,
    those messages were only late, and the count goes down again.
    """

    def __init__(self) -> None:
        self.restarts = 0
        # How many stamps this pass has had, and its newest.
        self.length = 0
        self.newest = 0
        self._step = 0
        # Where the pass before this one ended, while the stamps may still go back there.
        self._left_at: int | None = None

    def add(self, stamp: int, elapsed: int = 0) -> int:
        """Take the next stamp, and return the count as it is now.

        `elapsed` is the time since the last message came, if known. A leap is longer than that.
        """
        step = stamp - self.newest if self.length else 0
        is_in_doubt = self._left_at is not None and self.length <= LATE_IN_A_ROW
        if self.length and has_restarted(stamp, self.newest) and not is_in_doubt:
            self.restarts += 1
            self._left_at = self.newest
            self.length = 0
        elif self._left_at is not None and stamp >= self._left_at:
            if step - elapsed > max(_LATE_LIMIT, 2 * self._step):
                self.restarts -= 1
            self._left_at = None
        self._step = max(step, 0)
        self.newest = max(stamp, self.newest) if self.length else stamp
        self.length += 1
        return self.restarts

    def may_resume(self, stamp: int) -> bool:
        """Say whether the pass before this one may be the right one for a stamp."""
        if self._left_at is None or self._left_at - self.newest > VERY_LATE:
            return False
        return self.length <= LATE_IN_A_ROW or has_restarted(self.newest, stamp)
