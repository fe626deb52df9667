"""Notices a camera that has stopped, or that repeats its last picture."""

from collections import deque

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.imaging.pictures import same_bytes

# A camera is silent after so many seconds without a frame, which keeps `unknown` within 3 s.
_SILENCE = 2.5
# A slow camera is silent only after so many of its usual pauses.
_USUAL_PAUSES = 3
# Its pace is known once so many pauses have been seen.
_PAUSES_TO_LEARN = 3
# A sensor's noise changes each picture. A stream is live after so many quick changes in a row.
_CHANGES = 4
# A change is quick if the picture before it stood for under so many nanoseconds.
_QUICK = SECOND // 2
# A picture is repeating once it has stood for this long, and has come again this often.
_REPEATING_AFTER = 3 * SECOND
_FEWEST_REPEATS = 3


def longest_pause(usual: float) -> float:
    """Return the seconds without a frame after which a camera with this usual pause is silent."""
    return max(_SILENCE, _USUAL_PAUSES * usual)


class Liveness:
    """Follows one camera's frames. A slide show or a played still picture is never live."""

    def __init__(self) -> None:
        self.last: Frame | None = None
        self.was_live = False
        self._expected_since: float | None = None
        self._pauses: deque[float] = deque(maxlen=8)
        self._changes = 0
        self._repeats = 0
        self._shown_for = 0

    @property
    def is_repeating(self) -> bool:
        """Whether the latest picture has come again and again, for seconds."""
        return self._repeats >= _FEWEST_REPEATS and self._shown_for >= _REPEATING_AFTER

    def expect(self, now: float) -> None:
        """Take note that frames should be coming, so that it shows if the first never does."""
        if self._expected_since is None:
            self._expected_since = now

    def add(self, frame: Frame) -> None:
        """Take the next frame, with its `time`."""
        last = self.last
        self.last = frame
        if last is None:
            return
        self._pauses.append(frame.arrival - last.arrival)
        if same_bytes(last.image, frame.image):
            self._repeats += 1
            self._shown_for += frame.time - last.time
        else:
            self._changes = self._changes + 1 if self._shown_for < _QUICK else 0
            self._repeats = 0
            self._shown_for = 0
            self.was_live |= self._changes >= _CHANGES

    def silence(self, now: float) -> float:
        """Return the seconds since the camera counts as silent, by its own pace, or else 0."""
        heard = self.last.arrival if self.last else self._expected_since
        if heard is None:
            return 0.0
        # One long pause was an outage, and says nothing about the pace.
        usual = sorted(self._pauses)[-2] if len(self._pauses) > 1 else 0.0
        return max(now - heard - longest_pause(usual), 0.0)

    def outage(self, now: float) -> float:
        """Return the `silence`, once it cannot be the normal pause of a slow camera."""
        return self.silence(now) if len(self._pauses) >= _PAUSES_TO_LEARN else 0.0
