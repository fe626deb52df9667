"""Chooses frames at a steady rate by their times."""

from vlm_genai_ros.core.frames import SECOND


class Sampler:
    """Keeps the frames nearest to a fixed grid, so that the rate does not drift."""

    def __init__(self, rate: float) -> None:
        self.period = round(min(SECOND / rate, 2**62)) if rate else 0
        self._due: int | None = None
        self._last = 0

    def keeps(self, time: int) -> bool:
        """Say whether to keep the frame at `time`, in nanoseconds."""
        if not self.period:
            return True
        step = time - self._last
        self._last = time
        if self._due is None:
            self._due = time
        # A frame that jitter made a little early is closer to the grid than the next will be.
        if time < self._due - 2 * min(max(step, 0), self.period) // 5:
            return False
        # After a stall the grid starts anew. Catching up would give a burst.
        self._due = (time if time - self._due >= self.period else self._due) + self.period
        return True
