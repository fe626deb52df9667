"""Plays a recording to the schedule. Where the live node would drop a chunk, this waits."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterator

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.found import truncation_warnings
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.clocks import WaitingClock
from vlm_genai_ros.offline.replay.driver import Answered, Driver
from vlm_genai_ros.offline.replay.unjudged import Coverage
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.scout import Scout
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.intake.timeline import Break
from vlm_genai_ros.sources.source import uniform_indices
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.known import KnownThings, known_things_for

_log = logging.getLogger(__name__)
# So many chunks are read ahead for each further request that a server takes at once. That keeps
# it busy behind one slow request.
_READ_AHEAD = 4


def replay(
    recording: Recording,
    backend: Backend,
    scout: Scout | None = None,
    on_frame: Callable[[], object] = lambda: None,
    whole: bool = False,
    evidence: Evidence | None = None,
    on_event: Callable[[Event], object] = lambda event: None,
    things: KnownThings | None = None,
) -> Generator[Answered, None, None]:
    """Yield each chunk's answer. Closing the iterator cancels what is unfinished.

    With `whole`, each camera gives one chunk, of `chunk_size` frames spread over the recording.
    Recordings that share their `things` give one id to a thing that several of them show.
    """
    settings = recording.settings
    companions = Companions(recording)
    coverage = Coverage(recording)

    def take_event(event: Event) -> None:
        coverage.add_event(event)
        on_event(event)

    # The change gate needs each answer before the next chunk, and so do tracks and their events.
    is_in_turn = settings.change_threshold or scout or settings.follows_events
    threads = 1 if is_in_turn else backend.concurrency(settings)
    ahead = _READ_AHEAD * (threads - 1)
    driver = Driver(
        settings,
        backend,
        WaitingClock(ahead, recording.poses),
        room=ahead + 1,
        threads=threads,
        scout=scout,
        context=Context(
            poses=recording.poses,
            evidence=evidence,
            geometry=companions.geometry,
            things=known_things_for(settings) if things is None else things,
            recording=recording.name,
        ),
        on_event=take_event,
    )
    if whole:
        answers = _one_chunk_each(recording, driver, on_frame)
    else:
        answers = _every_chunk(recording, driver, companions, on_frame)
    warnings = ThrottledLog(_log)
    try:
        for answered in answers:
            if problem := _why_no_place(answered, companions.geometry, settings.map_frame):
                warnings.once(f'{recording.given}: {problem}')
                recording.place_problem = recording.place_problem or problem
            recording.had_viewpoint = recording.had_viewpoint or _is_placed(
                answered, companions.geometry, settings.map_frame
            )
            for warning in truncation_warnings(answered.record):
                warnings.once(warning)
            if evidence:
                evidence.wait()
            coverage.add(answered)
            yield answered
        conditions = driver.schedule.conditions()
        driver.close()
        recording.unjudged = coverage.unjudged()
        recording.unjudged_seconds = coverage.seconds()
        recording.notes = coverage.notes(conditions)
    finally:
        driver.close()
        if evidence:
            evidence.wait()


def _every_chunk(
    recording: Recording, driver: Driver, companions: Companions, on_frame: Callable[[], object]
) -> Iterator[Answered]:
    """Answer every chunk, those that a break or the end cuts short included."""
    schedule = driver.schedule
    for entry, frame in recording.read(on_frame):
        taken = schedule.take(entry.camera, frame)
        _count_refusal(recording, taken)
        if taken.cut_short:
            schedule.deliver(entry.camera, Taken(chunk=taken.cut_short))
            yield from driver.work()
        if taken.after is Break.REWIND:
            schedule.hurry(entry.camera)
            yield from driver.work()
        if taken.after is Break.REWIND or taken.outage or (taken.frame and taken.frame.frozen):
            # Each of these voids the answers that are still to come.
            yield from driver.finish()
        companions.read_transforms(entry)
        companions.read_depth(entry)
        schedule.deliver(entry.camera, taken)
        for topic, detections in companions.detections(entry):
            schedule.detect(topic, detections)
        yield from driver.work()
    for camera in recording.topics:
        schedule.deliver(camera, Taken(chunk=schedule.flush(camera)))
        yield from driver.work()
    yield from driver.finish()
    recording.losses += companions.losses()


def _one_chunk_each(
    recording: Recording, driver: Driver, on_frame: Callable[[], object]
) -> Iterator[Answered]:
    """Answer one chunk a camera."""
    count = recording.settings.chunk_size
    totals = Counter(entry.camera for entry, _ in recording.read_again())
    if (fewest := min(totals.values(), default=count)) < count:
        _log.warning('%s has only %d frames, so all are used.', recording.given, fewest)
    wanted = {camera: set(uniform_indices(total, count)) for camera, total in totals.items()}
    kept: dict[str, list[Frame]] = {}
    for entry, frame in recording.read(on_frame):
        taken = driver.schedule.take(entry.camera, frame, sample=False)
        _count_refusal(recording, taken)
        if taken.frame and entry.number in wanted[entry.camera]:
            kept.setdefault(entry.camera, []).append(taken.frame)
    for camera, frames in kept.items():
        driver.schedule.deliver(camera, Taken(chunk=tuple(frames)))
        yield from driver.work()
    yield from driver.finish()


def _count_refusal(recording: Recording, taken: Taken) -> None:
    # The intake has logged why.
    if taken.frame is None:
        recording.refused_frames += 1


def _is_placed(answered: Answered, geometry: Geometry, map_frame: str) -> bool:
    frame = answered.chunk.frames[-1]
    return bool(geometry.viewpoint(answered.chunk.camera, frame.frame_id, frame.stamp, map_frame))


def _why_no_place(answered: Answered, geometry: Geometry, map_frame: str) -> str:
    record = answered.record
    camera = answered.chunk.camera
    has_box = record.by and any(entry.box for entry in record.answers.values())
    is_wanted = map_frame or geometry.has_depth(camera) or camera in geometry.lens_problems
    if not (is_wanted and has_box):
        return ''
    return geometry.problem(camera, answered.chunk.frames[-1], map_frame)
