"""Drives the schedule with recorded times, to estimate what a live node would have said when."""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.answering.scout import Scout
from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.wrappers import Roomy, Witness
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.schedule.clock import SetClock
from vlm_genai_ros.schedule.loading import ModelHost
from vlm_genai_ros.schedule.output import Collector
from vlm_genai_ros.schedule.schedule import Schedule
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.fields import Settings

_NO_PIXELS = CompressedImage('', b'')
# Seconds, which are more than any useful period between looks.
_TICKS_AFTER = 60
# Something that happens to the schedule, and when.
_Event = tuple[float, Callable[[], None]]


@dataclass(frozen=True)
class Timed:
    """A replayed chunk without its pixels: when it was complete, and what its inference took."""

    camera: str
    arrival: float
    seconds: float
    record: Record


def live_records(
    feed: Feed, backend: Backend, timed: Sequence[Timed]
) -> Iterator[tuple[Record, float]]:
    """Yield the records that a live node would publish, each with its delay in seconds.

    With a scout, the model sees other frames live than in replay. So the feed is read again, and
    the backend is asked about those.
    """
    if not feed.settings.scouted_checks():
        yield from ((c.record, delay) for c, delay in simulate(timed, feed.settings, backend))
        return
    with ExitStack() as stack:
        encoder = stack.enter_context(closing(CachedEncoder(feed.settings)))
        scout = make_scout(feed.settings, encoder=encoder)
        node = _Node(feed.settings, backend, _ask, scout, lambda: encoder.seconds)
        push = node.schedule.push
        for record in node.play((f.arrival, partial(push, name, f)) for name, f in feed.frames()):
            yield record, (record.latency_ms or 0) / 1000


def simulate(
    chunks: Sequence[Timed], settings: Settings, backend: Backend
) -> Iterator[tuple[Timed, float]]:
    """Yield each chunk that the node would not drop, with its states and its delay."""
    chunks = sorted(chunks, key=lambda chunk: chunk.arrival)

    # A stand-in frame's stamp is its chunk's index.
    def recall(task: Task) -> tuple[Outcome, float]:
        chunk = chunks[task.job.chunk.frames[-1].stamp]
        return chunk.record, chunk.seconds

    node = _Node(settings, backend, recall)
    frames = (Frame(_NO_PIXELS, index, arrival=c.arrival) for index, c in enumerate(chunks))
    put = node.schedule.put
    for live in node.play((f.arrival, partial(put, chunks[f.stamp].camera, (f,))) for f in frames):
        chunk = chunks[live.timestamp or 0]
        record = replace(chunk.record, checks=live.checks)
        yield replace(chunk, record=record), node.clock.time - chunk.arrival


class _Node:
    """A schedule whose workers are done at once, and hand in their results when they would be."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        answer: Callable[[Task], tuple[Outcome, float]],
        scout: Scout | None = None,
        scout_seconds: Callable[[], float] = float,
    ) -> None:
        self.clock, self._results = SetClock(), Collector()
        self._model = Roomy(backend, backend.concurrency(settings))
        self._scouted = scout is not None
        self._answer, self._scout_seconds = answer, scout_seconds
        host, settings = ModelHost.holding(self._model), replace(settings, periodic=True)
        self.schedule = Schedule(settings, host, OpenCvImaging(), self._results, self.clock)
        self.schedule.configure(settings, scout)
        self.schedule.activate()
        self._ends: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def play(self, events: Iterable[_Event]) -> Iterator[Record]:
        for at, event in self._until_the_end(events):
            while self._ends and self._ends[0][0] <= at:
                self.clock.time, _, finish = heapq.heappop(self._ends)
                finish()
                while self._results.records:
                    yield self._results.records.popleft()
                self._start_work()
            self.clock.time = at
            event()
            self._start_work()

    def _until_the_end(self, events: Iterable[_Event]) -> Iterator[_Event]:
        """A node lives on after its last frame, and a caught frame then gets its look."""
        yield from events
        for _ in range(_TICKS_AFTER if self._scouted else 0):
            yield self.clock.time + 1, self.schedule.tick
        yield math.inf, lambda: None

    def _start_work(self) -> None:
        while task := self.schedule.start(self._model):
            outcome, seconds = self._answer(task)
            self._after(seconds, partial(self.schedule.finish, task, outcome))
        if scout_task := self.schedule.start_scout():
            finish = partial(self.schedule.finish_scout, scout_task, scout_task.run())
            self._after(self._scout_seconds(), finish)

    def _after(self, seconds: float, finish: Callable[[], None]) -> None:
        heapq.heappush(self._ends, (self.clock.time + seconds, next(self._order), finish))


def _ask(task: Task) -> tuple[Outcome, float]:
    witness = task.job.backend = Witness(task.job.backend)
    started = time.monotonic()
    return task.run(), witness.model_seconds or time.monotonic() - started
