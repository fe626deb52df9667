"""Drives the schedule with a recording. Where the live node would drop a chunk, this waits."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TypeVar

from vlm_genai_ros.answering.backend import Backend, Request
from vlm_genai_ros.answering.scout import Scout
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Chunk, Frame
from vlm_genai_ros.core.record import Outcome, Record, milliseconds
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.wrappers import Roomy, Witness
from vlm_genai_ros.events.evidence import Evidence
from vlm_genai_ros.events.evidence_folder import EvidenceFolder
from vlm_genai_ros.events.poses import PoseTrack
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.intake.intake import Taken
from vlm_genai_ros.intake.timeline import Break
from vlm_genai_ros.schedule.clock import SetClock
from vlm_genai_ros.schedule.loading import ModelHost
from vlm_genai_ros.schedule.output import Collector
from vlm_genai_ros.schedule.schedule import Schedule
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.sources.source import uniform_indices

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

    def time_of(self, frame: Frame) -> float:
        return frame.time / SECOND


def replay(
    feed: Feed,
    backend: Backend,
    on_frame: Callable[[], object] = lambda: None,
    whole: bool = False,
    with_evidence: bool = False,
) -> Generator[Answered, None, None]:
    """Yield each chunk's answer. Closing the iterator cancels what is unfinished.

    With `whole`, each camera gives one chunk, of `chunk_size` frames spread over the source.
    Only `with_evidence` is `evidence_path` used, since a robot's own evidence may be there.
    """
    settings = feed.settings
    # The change gate needs each answer before the next chunk, and so do the scout's states.
    serial = settings.change_threshold or settings.scouted_checks()
    workers = 1 if serial else backend.concurrency(settings)
    with ExitStack() as stack:
        pool, scout = stack.enter_context(ThreadPoolExecutor(workers)), None
        if settings.scouted_checks():
            if whole:
                raise InputError('The scout looks at single frames, so --num-frames cannot apply.')
            encoder = stack.enter_context(closing(CachedEncoder(settings)))
            scout = make_scout(settings, encoder=encoder)
        # Reading ahead keeps a server busy behind one slow request.
        run = _Replay(feed, backend, scout, pool, ahead=4 * (workers - 1))
        if with_evidence and settings.evidence_path:
            run.save_evidence(EvidenceFolder(settings.evidence_path))
        try:
            yield from run.whole(on_frame) if whole else run.chunks(on_frame)
            yield from run.finish(leaving=0)
        finally:
            run.cancel()


class _Replay:
    def __init__(
        self,
        feed: Feed,
        backend: Backend,
        scout: Scout | None,
        pool: ThreadPoolExecutor,
        ahead: int,
    ) -> None:
        self._feed, self._pool, self._ahead = feed, pool, ahead
        self._backend = Roomy(backend, ahead + 1)
        self._clock, self._results = _StampClock(), Collector()
        host = ModelHost.holding(self._backend)
        settings = replace(feed.settings, periodic=True)
        self._schedule = Schedule(settings, host, OpenCvImaging(), self._results, self._clock)
        self._schedule.configure(settings, scout)
        if settings.pose_topic:
            self._schedule.poses = PoseTrack(feed.poses())
        self._schedule.activate()
        # What the work that is being handed in took.
        self._elapsed = 0.0
        self._started: deque[tuple[Task, Witness, Future[tuple[Outcome, float]]]] = deque()

    def save_evidence(self, folder: EvidenceFolder) -> None:
        """Leave each alert's picture and record in the folder."""
        evidence = self._schedule.evidence = Evidence(
            to_json=lambda record: self._with_latency(record).to_json()
        )
        evidence.configure(folder, self._feed.settings.evidence_max_mb)

    def chunks(self, on_frame: Callable[[], object]) -> Iterator[Answered]:
        """Answer every chunk, those that a break or the end cuts short included."""
        for camera, frame in self._feed.frames(on_frame):
            taken = self._take(camera, frame)
            if taken.cut_short:
                self._schedule.deliver(camera, Taken(chunk=taken.cut_short))
                yield from self._work()
            if taken.after is Break.REWIND:
                yield from self.finish(leaving=0)
            self._schedule.deliver(camera, taken)
            yield from self._work()
        for camera in self._feed.topics:
            if frames := self._schedule.flush(camera):
                self._schedule.put(camera, frames)
            yield from self._work()

    def whole(self, on_frame: Callable[[], object]) -> Iterator[Answered]:
        """Answer one chunk a camera."""
        feed, count = self._feed, self._feed.settings.chunk_size
        if feed.is_endless:
            raise InputError('--num-frames needs a source that ends.')
        totals = Counter(camera for camera, _ in feed.frames())
        if (fewest := min(totals.values())) < count:
            _log.warning('%s has only %d frames, so all of them are used.', feed.name, fewest)
        wanted = {camera: set(uniform_indices(total, count)) for camera, total in totals.items()}
        seen: Counter[str] = Counter()
        kept: dict[str, list[Frame]] = {}
        for camera, frame in feed.frames(on_frame):
            placed = self._take(camera, frame, sample=False).frame
            if placed and seen[camera] in wanted[camera]:
                kept.setdefault(camera, []).append(placed)
            seen[camera] += 1
        for camera, frames in kept.items():
            self._schedule.put(camera, tuple(frames))
            yield from self._work()

    def finish(self, leaving: int) -> Iterator[Answered]:
        """Wait for the oldest tasks, until only `leaving` are unfinished."""
        while len(self._started) > leaving:
            task, witness, future = self._started[0]
            outcome, self._elapsed = future.result()
            self._started.popleft()
            self._clock.time = self._clock.time_of(task.job.chunk.frames[-1])
            self._schedule.finish(task, outcome)
            seconds = witness.model_seconds or self._elapsed
            yield Answered(task.job.chunk, self._record(), witness.requests, seconds)

    def cancel(self) -> None:
        """Stop the unfinished tasks."""
        for task, _, future in self._started:
            future.cancel()
            task.cancel()

    def _record(self) -> Record:
        if evidence := self._schedule.evidence:
            evidence.wait()
        return self._with_latency(self._results.records.popleft())

    def _with_latency(self, record: Record) -> Record:
        # On this clock an answer takes no time, so the record gets the inference's own.
        return replace(record, latency_ms=milliseconds(self._elapsed))

    def _take(self, camera: str, frame: Frame, sample: bool = True) -> Taken:
        taken = self._schedule.take(camera, frame, sample, keep_partial=True)
        self._feed.note(camera, taken.frame)
        return taken

    def _work(self) -> Iterator[Answered]:
        if scout_task := self._schedule.start_scout():
            result, self._elapsed = _timed(scout_task.run)
            self._clock.time = self._clock.time_of(scout_task.frame)
            self._schedule.finish_scout(scout_task, result)
            if self._results.records:
                chunk = Chunk(scout_task.camera.name, (scout_task.frame,))
                yield Answered(chunk, self._record(), [], self._elapsed)
        while task := self._schedule.start(witness := Witness(self._backend)):
            self._started.append((task, witness, self._pool.submit(_timed, task.run)))
            yield from self.finish(leaving=self._ahead)


def _timed(run: Callable[[], T]) -> tuple[T, float]:
    started = time.monotonic()
    return run(), time.monotonic() - started
