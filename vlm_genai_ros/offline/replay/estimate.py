"""Drives the schedule with recorded times, to estimate what a live node would have said when."""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from vlm_genai_ros.core.frames import Chunk, CompressedImage, Frame
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.wrappers import TaskBackend
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.pipeline.schedule.clock import SetClock
from vlm_genai_ros.pipeline.schedule.listener import Collector
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.settings.fields import Settings

_NO_PIXELS = CompressedImage('', b'')
# Seconds, which are more than any useful period between looks.
_TICKS_AFTER = 60
# Something that happens to the schedule, and when.
_Event = tuple[float, Callable[[], None]]


@dataclass(frozen=True)
class Timed:
    """A chunk without its pixels: its frames' numbers, when it was complete, and what it took."""

    camera: str
    numbers: Sequence[int]
    arrival: float
    seconds: float
    record: Record

    @classmethod
    def of(cls, chunk: Chunk, seconds: float, record: Record) -> 'Timed':
        """Leave out a chunk's pixels."""
        numbers = [frame.number for frame in chunk.frames]
        return cls(chunk.camera, numbers, chunk.frames[-1].arrival, seconds, record)


def live_records(
    recording: Recording, backend: Backend, scout: LocalScout | None, timed: Sequence[Timed]
) -> Iterator[Timed]:
    """Yield the records that a live node would publish. Their `seconds` are their delays.

    With a scout, the model sees other frames live than in replay. So the recording is read again,
    and the backend is asked about those.
    """
    if not scout:
        return simulate(timed, recording.settings, backend)
    node = _Node(recording.settings, backend, _ask, scout)
    companions = Companions(recording)

    def push(entry: IndexedFrame, frame: Frame) -> None:
        node.schedule.push(entry.camera, frame)
        for topic, detections in companions.detections(entry):
            node.schedule.detect(topic, detections)

    pushes = ((f.arrival, partial(push, entry, f)) for entry, f in recording.read_again())
    return (Timed.of(c, (r.latency_ms or 0) / 1000, r) for c, r in node.play(pushes))


def simulate(chunks: Sequence[Timed], settings: Settings, backend: Backend) -> Iterator[Timed]:
    """Yield each chunk that the node would not drop, with its states and its delay."""
    chunks = sorted(chunks, key=lambda chunk: chunk.arrival)

    # A stand-in frame's stamp is its chunk's index.
    def recall(task: Task, unused: TaskBackend) -> tuple[Outcome, float]:
        chunk = chunks[task.job.chunk.frames[-1].stamp]
        return chunk.record, chunk.seconds

    # The chunks have been chosen already, so no check waits for a detector here.
    checks = {name: replace(check, when_topic='') for name, check in settings.checks.items()}
    node = _Node(replace(settings, checks=checks), backend, recall)
    frames = (Frame(_NO_PIXELS, index, arrival=c.arrival) for index, c in enumerate(chunks))
    puts = ((f.arrival, partial(node.schedule.put, chunks[f.stamp].camera, (f,))) for f in frames)
    for stand_in, live in node.play(puts):
        chunk = chunks[stand_in.frames[-1].stamp]
        record = replace(chunk.record, checks=live.checks)
        yield replace(chunk, record=record, seconds=node.clock.time - chunk.arrival)


class _Node:
    """A schedule whose workers are done at once, and hand in their results when they would be."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        answer: Callable[[Task, TaskBackend], tuple[Outcome, float]],
        scout: LocalScout | None = None,
    ) -> None:
        self.clock, self._results = SetClock(), Collector()
        self._new_backend = partial(TaskBackend, backend, backend.concurrency(settings))
        self._answer, self._scout = answer, scout
        # The chunks that were started, by camera and sequence. The scout's has no sequence.
        self._chunks: dict[tuple[str, int | None], Chunk] = {}
        host, settings = ModelHost.holding(self._new_backend()), replace(settings, periodic=True)
        self.schedule = Schedule(settings, host, self._results, self.clock)
        self.schedule.configure(settings, scout)
        self.schedule.activate()
        self._ends: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def play(self, events: Iterable[_Event]) -> Iterator[tuple[Chunk, Record]]:
        for at, event in self._until_the_end(events):
            while self._ends and self._ends[0][0] <= at:
                self.clock.time, _, finish = heapq.heappop(self._ends)
                finish()
                while self._results.records:
                    record = self._results.records.popleft()
                    sequence = None if record.by == SCOUT else record.sequence
                    yield self._chunks.pop((record.camera or '', sequence)), record
                self._start_work()
            self.clock.time = at
            event()
            self._start_work()

    def _until_the_end(self, events: Iterable[_Event]) -> Iterator[_Event]:
        """Go on ticking after the last frame, so that the model gets what the scout caught."""
        yield from events
        for camera in self.schedule.counts():
            self.schedule.flush(camera)
        for _ in range(_TICKS_AFTER if self._scout else 0):
            yield self.clock.time + 1, self.schedule.tick
        yield math.inf, lambda: None

    def _start_work(self) -> None:
        while task := self.schedule.start(own := self._new_backend()):
            chunk = task.job.chunk
            self._chunks[chunk.camera, chunk.sequence] = chunk
            outcome, seconds = self._answer(task, own)
            self._after(seconds, partial(self.schedule.finish, task, outcome))
        if self._scout and (scout_task := self.schedule.start_scout()):
            camera = scout_task.camera.name
            self._chunks[camera, None] = Chunk(camera, (scout_task.frame,))
            finish = partial(self.schedule.finish_scout, scout_task, scout_task.run())
            self._after(self._scout.encoder.seconds, finish)

    def _after(self, seconds: float, finish: Callable[[], None]) -> None:
        heapq.heappush(self._ends, (self.clock.time + seconds, next(self._order), finish))


def _ask(task: Task, backend: TaskBackend) -> tuple[Outcome, float]:
    started = time.monotonic()
    return task.run(), backend.model_seconds or time.monotonic() - started
