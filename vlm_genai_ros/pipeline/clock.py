"""The clocks that a schedule can run on."""

import time
from dataclasses import dataclass
from typing import Protocol

from vlm_genai_ros.core.frames import Frame

# How often a schedule's owner calls `tick`. States expire this much early, so as never to be late.
TICK = 0.1


class Clock(Protocol):
    """Seconds, for timeouts and latencies."""

    def now(self) -> float:
        """Return the present."""

    def time_of(self, frame: Frame) -> float:
        """Return when the frame was seen."""

    def latency(self, frame: Frame) -> float:
        """Return how long the answer about a frame has taken."""
        return self.now() - self.time_of(frame)


class SteadyClock(Clock):
    """The machine's clock, which goes on while sim time is paused."""

    def now(self) -> float:
        """See `Clock`."""
        return time.monotonic()

    def time_of(self, frame: Frame) -> float:
        """See `Clock`."""
        return frame.arrival


@dataclass
class SetClock(Clock):
    """A clock that stands still until its owner sets `time`."""

    time: float = 0.0

    def now(self) -> float:
        """See `Clock`."""
        return self.time

    def time_of(self, frame: Frame) -> float:
        """See `Clock`."""
        return frame.arrival
