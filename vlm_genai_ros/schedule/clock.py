"""The clocks that a schedule can run on."""

import time
from dataclasses import dataclass
from typing import Protocol

from vlm_genai_ros.core.frames import Frame


class Clock(Protocol):
    """Seconds, for timeouts and latencies."""

    def now(self) -> float:
        """Return the present."""

    def time_of(self, frame: Frame) -> float:
        """Return when the frame was seen."""


class SteadyClock:
    """The machine's clock, which goes on while sim time is paused."""

    def now(self) -> float:
        """See `Clock`."""
        return time.monotonic()

    def time_of(self, frame: Frame) -> float:
        """See `Clock`."""
        return frame.arrival


@dataclass
class SetClock:
    """A clock that stands still until its owner sets `time`."""

    time: float = 0.0

    def now(self) -> float:
        """See `Clock`."""
        return self.time

    def time_of(self, frame: Frame) -> float:
        """See `Clock`."""
        return frame.arrival
