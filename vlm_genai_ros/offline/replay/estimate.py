"""Estimates what a live node would have said when, from the times that its work takes."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.clocks import LiveClock
from vlm_genai_ros.offline.replay.driver import Answered, Driver, timed
from vlm_genai_ros.offline.replay.wrappers import TaskBackend
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.look import Reason
from vlm_genai_ros.pipeline.answering.scout import ScoutJob
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.settings.fields import Settings

_NO_PIXELS = CompressedImage('', b'')
# The clock goes on for so many seconds after the last frame, so that the model gets what the
# scout has caught. That is more than any useful period between looks.
_SECONDS_AFTER = 60


@dataclass(frozen=True)
class Timed:
    """A chunk without its pixels: its frames' numbers, when it was complete, and what it took."""

    camera: str
    numbers: Sequence[int]
    arrival: float
    seconds: float
    record: Record
    reason: Reason | None = Reason.CHUNK

    @classmethod
    def of(cls, answered: Answered) -> 'Timed':
        """Leave out the pixels."""
        frames = answered.chunk.frames
        return cls(
            camera=answered.chunk.camera,
            numbers=[frame.number for frame in frames],
            arrival=frames[-1].arrival,
            seconds=answered.seconds,
            record=answered.record,
            reason=answered.reason,
        )


def live_records(
    recording: Recording, backend: Backend, scout: LocalScout | None, replayed: Sequence[Timed]
) -> Iterator[Timed]:
    """Yield the records that a live node would publish. Their `seconds` are their delays.

    Sampled chunks are the same live, so their answers and times are enough. Any other look depends
    on when the model is free. Then the recording is read again, and the backend is asked.
    """
    cameras = [each.for_chunks() for each in recording.settings.active_cameras().values()]
    may_catch_up = any(x.prompt for x in cameras) and any(x.checks for x in cameras)
    if not (scout or may_catch_up) and all(each.reason is Reason.CHUNK for each in replayed):
        return simulate(replayed, recording.settings, backend)
    return (
        replace(Timed.of(answered), seconds=(answered.record.latency_ms or 0) / 1000)
        for answered in _play_again(recording, backend, scout)
    )


def simulate(chunks: Sequence[Timed], settings: Settings, backend: Backend) -> Iterator[Timed]:
    """Yield each chunk that the node would not drop, with its states and its delay."""
    chunks = sorted(chunks, key=lambda chunk: chunk.arrival)
    clock = LiveClock()

    def recall(task: Task | ScoutJob) -> tuple[Any, float]:
        assert isinstance(task, Task)
        chunk = chunks[task.job.look.last_frame.number]
        return chunk.record, chunk.seconds

    def as_live(answered: Answered) -> Timed:
        chunk = chunks[answered.chunk.frames[-1].number]
        record = replace(chunk.record, checks=answered.record.checks)
        return replace(chunk, record=record, seconds=clock.time - chunk.arrival)

    driver = Driver(settings, backend, clock, room=backend.concurrency(settings), perform=recall)
    with closing(driver):
        for index, chunk in enumerate(chunks):
            yield from map(as_live, driver.finish(until=chunk.arrival))
            clock.time = chunk.arrival
            stand_in = Frame(_NO_PIXELS, stamp=index, arrival=chunk.arrival, number=index)
            driver.schedule.deliver(chunk.camera, Taken(chunk=(stand_in,)))
            yield from map(as_live, driver.work())
        yield from map(as_live, driver.finish())


def _play_again(
    recording: Recording, backend: Backend, scout: LocalScout | None
) -> Iterator[Answered]:
    def perform(task: Task | ScoutJob) -> tuple[Any, float]:
        """Return what the work takes without the caches, which a live node does not have."""
        result, seconds = timed(task)
        if isinstance(task, ScoutJob):
            return result, scout.encoder.seconds if scout and task.scout is scout else seconds
        assert isinstance(task.job.backend, TaskBackend)
        return result, task.job.backend.model_seconds or seconds

    clock = LiveClock()
    companions = Companions(recording)
    room = backend.concurrency(recording.settings)
    driver = Driver(recording.settings, backend, clock, room=room, scout=scout, perform=perform)
    schedule = driver.schedule
    with closing(driver):
        for entry, frame in recording.read_again():
            yield from driver.finish(until=frame.arrival)
            clock.time = frame.arrival
            schedule.push(entry.camera, frame)
            for topic, detections in companions.detections(entry):
                schedule.detect(topic, detections)
            yield from driver.work()
        for camera in recording.topics:
            # A live node never answers a partial chunk.
            schedule.flush(camera)
        end = clock.time
        for second in range(1, _SECONDS_AFTER + 1):
            yield from driver.finish(until=end + second)
            clock.time = end + second
            schedule.tick()
            yield from driver.work()
        yield from driver.finish()
