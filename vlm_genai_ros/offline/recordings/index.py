"""Gives each of a camera's recorded frames its number, and its time as labels give it."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple, TypeVar

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.intake.timeline import Break, Timeline
from vlm_genai_ros.sources.source import uniform_indices

# If the stamps are back on their old course within so many frames, those frames were only late.
_MOST_LATE_FRAMES = 3
# A pause between two frames is a gap if it is over this many seconds.
_GAP_SECONDS = 1.0
# On a slow camera, it must also be over this many of its usual steps.
_GAP_STEPS = 3
T = TypeVar('T')


class Position(NamedTuple):
    """Where a frame is in its recording. `IndexedFrame` explains the fields."""

    number: int
    time: float
    stamp: int
    received: int | None
    restarts: int


class Indexer:
    """Indexes one camera's frames in recorded order.

    Where the stamps start again, the times go on counting, so that each frame has its own.
    """

    def __init__(self, is_folder: bool) -> None:
        self._timeline = Timeline()
        self._count = self._restarts = 0
        # What is added to a stamp to give its time. A folder's stamps count its pictures already.
        self._offset = 0 if is_folder else None
        self._last: Frame | None = None
        self._time = self._latest = 0
        self._step = SECOND // 10
        # The offset and the number of the frame at the latest restart, and the time before it.
        self._before_restart: tuple[int, int, int] | None = None

    def add(self, frame: Frame) -> Position:
        """Return the position of the camera's next frame."""
        frame, found = self._timeline.place(frame, 0)
        offset = -frame.stamp if self._offset is None else self._offset
        if found is Break.REWIND:
            self._before_restart = (offset, self._count, self._latest)
            self._restarts += 1
            offset = self._latest + self._step - frame.stamp
        elif self._before_restart:
            old_offset, number, latest = self._before_restart
            if self._count - number > _MOST_LATE_FRAMES:
                self._before_restart = None
            elif frame.stamp + old_offset > latest and self._has_jumped(frame):
                offset = old_offset
                self._before_restart = None
        time = frame.stamp + offset
        if self._last and frame.stamp == self._last.stamp:
            # The stamps are stuck, and the timeline has gone on by the receive times.
            time = self._time + frame.time - self._last.time
        if not found and time > self._time:
            self._step = time - self._time
        self._offset = offset
        self._last = frame
        self._time = time
        self._latest = max(self._latest, time)
        self._count += 1
        return Position(
            number=self._count - 1,
            time=time / SECOND,
            stamp=frame.stamp,
            received=frame.received,
            restarts=self._restarts,
        )

    def _has_jumped(self, frame: Frame) -> bool:
        return bool(self._last and frame.stamp - self._last.stamp > 1.5 * self._step)


class RateFilter:
    """Keeps the frames of one camera that the node would sample at this rate."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._sampler = Sampler(rate)
        self._restarts = 0

    def keeps(self, time: float, restarts: int) -> bool:
        """Say whether the camera's next frame is sampled."""
        if restarts != self._restarts:
            self._sampler = Sampler(self._rate)
            self._restarts = restarts
        return self._sampler.keeps(round(time * SECOND))


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most so many of the items, evenly spaced."""
    return [items[index] for index in uniform_indices(len(items), most)]


def gaps(times: Sequence[float]) -> list[tuple[float, float]]:
    """Return the pauses in which a camera sent nothing, given its frames' sorted times."""
    steps = [after - before for before, after in pairwise(times)]
    longest = max(_GAP_SECONDS, _GAP_STEPS * median(steps or [0]))
    return [(before, after) for before, after in pairwise(times) if after - before > longest]
