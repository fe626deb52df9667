"""Drives the schedule with a recording. Where the live node would drop a chunk, this waits."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.frames import SECOND, Chunk, Frame
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.wrappers import TaskBackend
from vlm_genai_ros.pipeline.answering.backend import Backend, Request
from vlm_genai_ros.pipeline.answering.scout import Scout
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.intake.timeline import Break
from vlm_genai_ros.pipeline.schedule.clock import SetClock
from vlm_genai_ros.pipeline.schedule.listener import Collector, Context
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.sources.source import uniform_indices
from vlm_genai_ros.things.evidence import Evidence

_log = logging.getLogger(__name__)
T = TypeVar('T')


@dataclass(frozen=True)
class Answered:
    """A record, with what the model was asked and the time that took it."""

    chunk: Chunk
    record: Record
    requests: list[Request]
    seconds: float


class _StampClock(SetClock):
    """Runs on the frames' own stamps, so that no state depends on this machine's speed."""

    # What the work that is being handed in took. On the clock itself, it takes no time.
    elapsed = 0.0

    def time_of(self, frame: Frame) -> float:
        return frame.time / SECOND

    def latency(self, frame: Frame) -> float:
        return self.elapsed


def replay(
    recording: Recording,
    backend: Backend,
    scout: Scout | None = None,
    on_frame: Callable[[], object] = lambda: None,
    whole: bool = False,
    evidence: Evidence | None = None,
    on_event: Callable[[Event], object] = lambda event: None,
) -> Generator[Answered, None, None]:
    """Yield each chunk's answer. Closing the iterator cancels what is unfinished.

    With `whole`, each camera gives one chunk, of `chunk_size` frames spread over the recording.
    """
    settings = recording.settings
    # The change gate needs each answer before the next chunk, and so do the scout's states.
    workers = 1 if settings.change_threshold or scout else backend.concurrency(settings)
    with ThreadPoolExecutor(workers) as pool:
        # Reading ahead keeps a server busy behind one slow request.
        context = Context(recording.poses, evidence, recording=recording.name)
        run = _Player(recording, backend, scout, context, on_event, pool, ahead=4 * (workers - 1))
        try:
            yield from run.whole(on_frame) if whole else run.chunks(on_frame)
            yield from run.finish(leaving=0)
        finally:
            run.cancel()


class _Player:
    def __init__(
        self,
        recording: Recording,
        backend: Backend,
        scout: Scout | None,
        context: Context,
        on_event: Callable[[Event], object],
        pool: ThreadPoolExecutor,
        ahead: int,
    ) -> None:
        self._recording, self._backend, self._pool, self._ahead = recording, backend, pool, ahead
        self._clock, self._results = _StampClock(), Collector(on_event)
        self._companions, self._warnings = Companions(recording), ThrottledLog(_log)
        context.geometry = self._companions.geometry
        host = ModelHost.holding(TaskBackend(backend, ahead + 1))
        settings = replace(recording.settings, periodic=True)
        self._schedule = Schedule(settings, host, self._results, self._clock, context=context)
        self._schedule.configure(settings, scout)
        self._schedule.activate()
        self._started: deque[tuple[Task, TaskBackend, Future[tuple[Outcome, float]]]] = deque()

    def chunks(self, on_frame: Callable[[], object]) -> Iterator[Answered]:
        """Answer every chunk, those that a break or the end cuts short included."""
        for entry, frame in self._recording.read(on_frame):
            taken = self._take(entry.camera, frame)
            if taken.cut_short:
                self._schedule.deliver(entry.camera, Taken(chunk=taken.cut_short))
                yield from self._work()
            if taken.after is Break.REWIND or taken.outage or (taken.frame and taken.frame.frozen):
                yield from self.finish(leaving=0)
            self._companions.read_transforms(entry)
            self._schedule.deliver(entry.camera, taken)
            for topic, detections in self._companions.detections(entry):
                self._schedule.detect(topic, detections)
            yield from self._work()
        for camera in self._recording.topics:
            if frames := self._schedule.flush(camera):
                self._schedule.put(camera, frames)
            yield from self._work()

    def whole(self, on_frame: Callable[[], object]) -> Iterator[Answered]:
        """Answer one chunk a camera."""
        recording, count = self._recording, self._recording.settings.chunk_size
        totals = Counter(entry.camera for entry, _ in recording.read_again())
        if (fewest := min(totals.values(), default=count)) < count:
            _log.warning('%s has only %d frames, so all are used.', recording.given, fewest)
        wanted = {camera: set(uniform_indices(total, count)) for camera, total in totals.items()}
        kept: dict[str, list[Frame]] = {}
        for entry, frame in recording.read(on_frame):
            placed = self._take(entry.camera, frame, sample=False).frame
            if placed and entry.number in wanted[entry.camera]:
                kept.setdefault(entry.camera, []).append(placed)
        for camera, frames in kept.items():
            self._schedule.put(camera, tuple(frames))
            yield from self._work()

    def finish(self, leaving: int) -> Iterator[Answered]:
        """Wait for the oldest tasks, until only `leaving` are unfinished."""
        while len(self._started) > leaving:
            task, backend, future = self._started[0]
            outcome, self._clock.elapsed = future.result()
            self._started.popleft()
            self._go_to(task.job.chunk.frames[-1])
            self._schedule.finish(task, outcome)
            seconds = backend.model_seconds or self._clock.elapsed
            yield Answered(task.job.chunk, self._record(), backend.requests, seconds)

    def cancel(self) -> None:
        """Stop the unfinished tasks, and end the open events."""
        for task, _, future in self._started:
            future.cancel()
            task.cancel()
        self._schedule.deactivate('The recording has ended.')
        if evidence := self._schedule.context.evidence:
            evidence.wait()

    def _go_to(self, frame: Frame) -> None:
        self._clock.time = self._clock.time_of(frame)
        if self._recording.poses is not None:
            self._recording.poses.received = frame.received or 0

    def _record(self) -> Record:
        if evidence := self._schedule.context.evidence:
            evidence.wait()
        return self._results.records.popleft()

    def _warn_of_geometry(self, record: Record, frame: Frame) -> None:
        map_frame, camera = self._recording.settings.map_frame, record.camera or ''
        if map_frame and any(entry.box for entry in record.answers.values()):
            problem = self._companions.geometry.problem(camera, frame, map_frame)
            if problem:
                self._warnings.once(f'{self._recording.given}: {problem}')

    def _take(self, camera: str, frame: Frame, sample: bool = True) -> Taken:
        taken = self._schedule.take(camera, frame, sample, keep_partial=True)
        # The intake has logged why.
        self._recording.refused_frames += taken.frame is None
        return taken

    def _work(self) -> Iterator[Answered]:
        if scout_task := self._schedule.start_scout():
            result, self._clock.elapsed = _timed(scout_task.run)
            self._go_to(scout_task.frame)
            self._schedule.finish_scout(scout_task, result)
            if self._results.records:
                chunk = Chunk(scout_task.camera.name, (scout_task.frame,))
                self._warn_of_geometry(record := self._record(), scout_task.frame)
                yield Answered(chunk, record, [], self._clock.elapsed)
        while task := self._schedule.start(own := TaskBackend(self._backend, self._ahead + 1)):
            self._started.append((task, own, self._pool.submit(_timed, task.run)))
            yield from self.finish(leaving=self._ahead)


def _timed(run: Callable[[], T]) -> tuple[T, float]:
    started = time.monotonic()
    return run(), time.monotonic() - started
