"""A recording's frames without their pixels, each with its time as labels give it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING, TypeVar

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.intake.timeline import Break, Timeline
from vlm_genai_ros.sources.source import uniform_indices

if TYPE_CHECKING:
    from vlm_genai_ros.offline.recordings.recording import Recording

# If the stamps are back on their old course within so many frames, those frames were only late.
_MOST_LATE_FRAMES = 3
# A pause between two frames is a gap if it is over this many seconds and this many usual steps.
_GAP_SECONDS, _GAP_STEPS = 1.0, 3
T = TypeVar('T')


@dataclass(frozen=True, slots=True)
class IndexedFrame:
    """One frame of one camera of a recording. `number` counts that camera's usable frames."""

    recording: 'Recording' = field(repr=False)
    camera: str
    number: int
    # Seconds from the camera's first frame. In a folder, the picture's position.
    time: float
    # The header's stamp and the recorder's receive time, in nanoseconds.
    stamp: int
    received: int | None
    # How often the stamps had started again before it.
    restarts: int

    @property
    def rotation(self) -> int:
        """The degrees by which its picture is turned."""
        return self.recording.cameras[self.camera].rotation

    @property
    def file(self) -> str:
        """Its name, if it is a picture in a folder."""
        pictures = self.recording.pictures
        return pictures[round(self.time)].name if pictures else ''


class Indexer:
    """Indexes one camera's frames in recorded order.

    Where the stamps start again, the times go on counting, so that each frame has its own.
    """

    def __init__(self, recording: 'Recording', camera: str) -> None:
        self._recording, self._camera = recording, camera
        self._timeline = Timeline()
        self._count = self._restarts = 0
        # What is added to a stamp to give its time. A folder's stamps count its pictures already.
        self._offset = 0 if recording.pictures else None
        self._last: Frame | None = None
        self._time = self._latest = 0
        self._step = SECOND // 10
        # The offset and the number of the frame at the latest restart, and the time before it.
        self._before_restart: tuple[int, int, int] | None = None

    def add(self, frame: Frame) -> IndexedFrame:
        """Return the entry of the camera's next frame."""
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
                offset, self._before_restart = old_offset, None
        time = frame.stamp + offset
        if self._last and frame.stamp == self._last.stamp:
            # The stamps are stuck, and the timeline has gone on by the receive times.
            time = self._time + frame.time - self._last.time
        if not found and time > self._time:
            self._step = time - self._time
        self._offset, self._last, self._time = offset, frame, time
        self._latest, self._count = max(self._latest, time), self._count + 1
        facts = (time / SECOND, frame.stamp, frame.received, self._restarts)
        return IndexedFrame(self._recording, self._camera, self._count - 1, *facts)

    def _has_jumped(self, frame: Frame) -> bool:
        return bool(self._last and frame.stamp - self._last.stamp > 1.5 * self._step)


class RateFilter:
    """Keeps the frames of one camera that the node would sample at this rate."""

    def __init__(self, rate: float) -> None:
        self._rate, self._sampler, self._restarts = rate, Sampler(rate), 0

    def keeps(self, frame: IndexedFrame) -> bool:
        """Say whether the camera's next frame is sampled."""
        if frame.restarts != self._restarts:
            self._sampler, self._restarts = Sampler(self._rate), frame.restarts
        return self._sampler.keeps(round(frame.time * SECOND))


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most so many of the items, evenly spaced."""
    return [items[index] for index in uniform_indices(len(items), most)]


def gaps(times: Sequence[float]) -> list[tuple[float, float]]:
    """Return the pauses in which a camera sent nothing, given its frames' sorted times."""
    steps = [after - before for before, after in pairwise(times)]
    longest = max(_GAP_SECONDS, _GAP_STEPS * median(steps or [0]))
    return [(before, after) for before, after in pairwise(times) if after - before > longest]
