"""A camera's latest frames, held because a detection comes after its frame."""

from collections import OrderedDict

from vlm_genai_ros.core.frames import Frame

# This is 0.7 s of raw 1080p at 30 Hz, which is longer than a detector usually takes.
MAX_BYTES = 128 << 20
# Small frames are bounded by their number.
_MOST_FRAMES = 1000


class HeldFrames:
    """Frames by their stamps. The oldest go first."""

    def __init__(self) -> None:
        self._frames: OrderedDict[int, Frame] = OrderedDict()
        self._sizes: dict[int, int] = {}
        self._bytes = 0

    @property
    def latest(self) -> Frame | None:
        """The frame that was added last."""
        return next(reversed(self._frames.values()), None)

    def add(self, frame: Frame, size: int) -> None:
        """Hold a frame that takes so many bytes."""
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
        """Return the frame with this stamp, if it is held."""
        return self._frames.get(stamp)

    def _drop(self, stamp: int) -> None:
        del self._frames[stamp]
        self._bytes -= self._sizes.pop(stamp)
