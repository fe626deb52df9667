"""A camera's latest frames, held because a detection comes after its frame."""

from collections import OrderedDict, deque
from collections.abc import Iterable

from vlm_genai_ros.core.frames import SECOND, Frame

# This is 0.7 s of raw 1080p at 30 Hz, which is longer than a detector usually takes.
MAX_BYTES = 128 << 20
# Small frames are bounded by their number.
_MOST_FRAMES = 1000
# Some drivers stamp a detection a little off its frame. So much of a frame period is allowed.
_NEAR = 0.1
# Until the period is known, so many nanoseconds are.
_NEAR_AT_FIRST = SECOND // 1000


def stamp_tolerance(periods: Iterable[int]) -> int:
    """Return the nanoseconds by which a detection may miss its frame, given the frame periods."""
    shortest = min((period for period in periods if period > 0), default=0)
    return round(_NEAR * shortest) or _NEAR_AT_FIRST


class HeldFrames:
    """Frames by their stamps. The oldest go first."""

    def __init__(self) -> None:
        self._frames: OrderedDict[int, Frame] = OrderedDict()
        self._sizes: dict[int, int] = {}
        self._bytes = 0
        self._periods: deque[int] = deque(maxlen=8)

    @property
    def latest(self) -> Frame | None:
        """The frame that was added last."""
        return next(reversed(self._frames.values()), None)

    def add(self, frame: Frame, size: int) -> None:
        """Hold a frame that takes so many bytes."""
        if self.latest:
            self._periods.append(frame.stamp - self.latest.stamp)
        if frame.stamp in self._frames:
            self._drop(frame.stamp)
        self._frames[frame.stamp] = frame
        self._sizes[frame.stamp] = size
        self._bytes += size
        while len(self._frames) > _MOST_FRAMES or (
            len(self._frames) > 1 and self._bytes > MAX_BYTES
        ):
            self._drop(next(iter(self._frames)))

    def at(self, stamp: int) -> Frame | None:
        """Return the frame that a detection with this stamp is about, if it is held."""
        if stamp in self._frames or not self._frames:
            return self._frames.get(stamp)
        nearest = min(self._frames, key=lambda own: abs(own - stamp))
        return self._frames[nearest] if self.is_near(nearest, stamp) else None

    def is_near(self, first: int, second: int) -> bool:
        """Say whether two stamps mean one frame."""
        return abs(first - second) <= stamp_tolerance(self._periods)

    def _drop(self, stamp: int) -> None:
        del self._frames[stamp]
        self._bytes -= self._sizes.pop(stamp)
