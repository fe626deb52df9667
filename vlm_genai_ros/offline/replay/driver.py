"""Runs the schedule's work without ROS, for replay and for the estimate of a live node."""

import bisect
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.replay.clocks import LiveClock
from vlm_genai_ros.offline.replay.wrappers import TaskBackend
from vlm_genai_ros.pipeline.answering.backend import Backend, Request
from vlm_genai_ros.pipeline.answering.look import Reason
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutJob
from vlm_genai_ros.pipeline.output.updates import Update
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.context import Context

# Does the work of the model or the scout, and returns its result with the seconds that it took.
Perform = Callable[[Task | ScoutJob], tuple[Any, float]]


@dataclass(frozen=True)
class Answered:
    """A record, with what the model was asked and the time that took it."""

    chunk: Chunk
    record: Record
    requests: list[Request]
    seconds: float
    # Why the model was asked. None for the scout.
    reason: Reason | None = Reason.CHUNK


@dataclass(frozen=True)
class _Work:
    task: Task | ScoutJob
    chunk: Chunk
    # It notes what the model is asked. The scout leaves it unused.
    backend: TaskBackend
    future: Future[tuple[Any, float]]
    end: float


def timed(task: Task | ScoutJob) -> tuple[Any, float]:
    """Do the work, and return its result with the seconds that it took on this machine."""
    started = time.monotonic()
    return task.run(), time.monotonic() - started


class Driver:
    """Put frames into its `schedule`, and after each take what `work` yields. Close it at the end.

    `room` is how many of the model's tasks may be unfinished, and `threads` how many really run.
    """

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        clock: LiveClock,
        *,
        room: int,
        threads: int = 1,
        scout: Scout | None = None,
        context: Context | None = None,
        perform: Perform = timed,
        on_event: Callable[[Event], object] = lambda event: None,
    ) -> None:
        self._backend = backend
        self._clock = clock
        self._room = room
        self._perform = perform
        self._on_event = on_event
        self._pool = ThreadPoolExecutor(threads)
        # In the order in which it ends.
        self._unfinished: list[_Work] = []
        # The work whose record is still to come, by camera and sequence. The scout's has none.
        self._unpublished: dict[tuple[str, int | None], _Work] = {}
        self._records: deque[Record] = deque()
        self.schedule = Schedule(
            replace(settings, periodic=True),
            ModelHost.holding(TaskBackend(backend, room)),
            clock,
            self._take,
            scout=scout,
            context=context,
        )
        self.schedule.activate()

    def work(self) -> Iterator[Answered]:
        """Start all that can start, and finish what the clock makes the recording wait for."""
        while self._start_one():
            while len(self._unfinished) > self._clock.most_unfinished:
                yield from self._finish_first()

    def finish(self, until: float = math.inf) -> Iterator[Answered]:
        """Finish the work that ends by this time, and start what has waited for it."""
        while self._unfinished and self._unfinished[0].end <= until:
            yield from self._finish_first()
            yield from self.work()

    def close(self) -> None:
        """Cancel the unfinished work, and end the open events."""
        for work in self._unfinished:
            work.future.cancel()
        self.schedule.deactivate('The recording has ended.')
        self._pool.shutdown()

    def _start_one(self) -> bool:
        backend = TaskBackend(self._backend, self._room)
        task = self.schedule.start_scout() or self.schedule.start(backend)
        if task is None:
            return False
        if isinstance(task, ScoutJob):
            chunk = Chunk(task.camera.name, (task.frame,))
        else:
            chunk = task.job.chunk
        future = self._pool.submit(self._perform, task)
        end = self._clock.end_of(lambda: future.result()[1])
        work = _Work(task, chunk, backend, future, end)
        bisect.insort(self._unfinished, work, key=lambda each: each.end)
        self._unpublished[chunk.camera, chunk.sequence] = work
        return True

    def _finish_first(self) -> Iterator[Answered]:
        work = self._unfinished[0]
        result, seconds = work.future.result()
        del self._unfinished[0]
        self._clock.reach(work.end, work.chunk.frames[-1], seconds)
        if isinstance(work.task, ScoutJob):
            self.schedule.finish_scout(work.task, result)
        else:
            self.schedule.finish(work.task, result)
        while self._records:
            yield self._answered(self._records.popleft())

    def _answered(self, record: Record) -> Answered:
        sequence = None if record.by else record.sequence
        work = self._unpublished.pop((record.camera or '', sequence))
        seconds = work.backend.model_seconds or work.future.result()[1]
        if isinstance(work.task, ScoutJob):
            return Answered(work.chunk, record, work.backend.requests, seconds, reason=None)
        job = work.task.job
        return Answered(job.chunk, record, work.backend.requests, seconds, job.look.reason)

    def _take(self, update: Update) -> None:
        if isinstance(update, Record):
            self._records.append(update)
        elif isinstance(update, Event):
            self._on_event(update)
