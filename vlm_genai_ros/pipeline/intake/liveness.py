"""Notices a camera that has stopped, or that repeats its last picture."""

from collections import deque

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.imaging.pictures import same_bytes

# A camera has stopped after so many seconds, or so many of its longest recent pauses.
_SILENCE, _PAUSES = 2.5, 3
# A sensor's noise changes each picture. A stream is live after so many quick changes in a row.
_CHANGES, _QUICK = 4, SECOND // 2
_FROZEN_AFTER, _FEWEST_REPEATS = 3 * SECOND, 3


class Liveness:
    """Follows one camera's frames. A slide show or a played still picture is never live."""

    def __init__(self) -> None:
        self.last: Frame | None = None
        self._pauses: deque[float] = deque(maxlen=8)
        self._changes = self._repeats = self._shown_for = 0
        self.was_live = False

    @property
    def is_repeating(self) -> bool:
        """Whether the latest picture has come again and again, for seconds."""
        return self._repeats >= _FEWEST_REPEATS and self._shown_for >= _FROZEN_AFTER

    def add(self, frame: Frame) -> None:
        """Take the next frame, with its `time`."""
        last, self.last = self.last, frame
        if last is None:
            return
        self._pauses.append(frame.arrival - last.arrival)
        if same_bytes(last.image, frame.image):
            self._repeats, self._shown_for = (
                self._repeats + 1,
                self._shown_for + frame.time - last.time,
            )
        else:
            self._changes = self._changes + 1 if self._shown_for < _QUICK else 0
            self._repeats = self._shown_for = 0
            self.was_live |= self._changes >= _CHANGES

    def overdue(self, now: float) -> float:
        """Return the seconds since the camera counts as stopped, by its own pace, or else 0."""
        if not self.last or len(self._pauses) < _PAUSES:
            return 0.0
        # One long pause was an outage, and says nothing about the pace.
        usual = sorted(self._pauses)[-2]
        return max(now - self.last.arrival - max(_SILENCE, _PAUSES * usual), 0.0)
