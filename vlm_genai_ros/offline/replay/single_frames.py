"""Asks about chosen frames of recordings, whatever the settings would sample."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice

from vlm_genai_ros.core.frames import SECOND, Chunk, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import CheckAnswer, Outcome, Record, chunk_record
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.replay.clocks import WaitingClock
from vlm_genai_ros.offline.replay.driver import Driver
from vlm_genai_ros.pipeline.answering.answerer import Answerer, scout_first
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import DETECTOR, Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.looks.gating import why_not_asked
from vlm_genai_ros.settings.about import lineage
from vlm_genai_ros.settings.cameras_and_checks import Check


def answer_frames(
    wanted: Mapping[IndexedFrame, Collection[str]],
    backend: Backend,
    scout: Scout | None = None,
    crops: Mapping[IndexedFrame, Mapping[str, tuple[float, ...]]] | None = None,
    *,
    obey_detectors: bool = False,
    at_hand: Mapping[IndexedFrame, Frame] | None = None,
) -> Iterator[tuple[IndexedFrame, Record]]:
    """Yield the records of each frame's checks. A frame stands alone, so its answer is its state.

    With a `scout`, it answers the taught checks, and the model gets only its doubts about them.
    Without one, `crops` may name the part of a frame that the model sees for a check. With
    `obey_detectors`, a check is asked only where its detector saw something, as in the node.
    A caller that has read the frames gives them as `at_hand`, and they are not read again.
    """
    companions = cache(Companions)

    def look_at(entry: IndexedFrame, frame: Frame, messages: Mapping[str, Detections]) -> Look:
        camera = entry.recording.cameras[entry.camera].only(wanted[entry])
        camera = camera.only([name for name, own in camera.checks.items() if not _has_things(own)])
        own_crops = (crops or {}).get(entry)
        scouted = ScoutResult(crops=own_crops) if own_crops else None
        look = Look(Reason.TRIGGER, camera, (frame,), scouted=scouted)
        return replace(look, known=_undetected(look, messages)) if obey_detectors else look

    def job_for(entry: IndexedFrame, frame: Frame) -> Callable[[], list[Record]]:
        messages = {}
        if obey_detectors:
            messages = companions(entry.recording).detections_about(entry, frame.frame_id)
        look = look_at(entry, frame, messages)
        checks = entry.recording.settings.checks
        of_things = [name for name in wanted[entry] if _has_things(checks[name])]
        return lambda: [
            *_answer(entry, look, backend, scout),
            *_answer_about_things(entry, frame, of_things, messages, backend, scout),
        ]

    if not wanted:
        return
    frames = ((entry, at_hand[entry]) for entry in wanted) if at_hand else read_frames(wanted)
    jobs = ((entry, job_for(entry, frame)) for entry, frame in frames)
    threads = 1 if scout else backend.concurrency(next(iter(wanted)).recording.settings)
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(jobs, threads)):
            futures = {entry: pool.submit(job) for entry, job in batch}
            for entry, future in futures.items():
                yield from ((entry, record) for record in future.result())


def _has_things(check: Check) -> bool:
    return bool(check.about) or check.is_detected


def _undetected(look: Look, messages: Mapping[str, Detections]) -> dict[str, CheckAnswer]:
    """Return the answers of the checks that their detector keeps from this frame."""
    known = {}
    for name, check in look.camera.checks.items():
        if not check.when_topic:
            continue
        if check.when_topic not in messages:
            known[name] = _unreported(check)
        elif answer := why_not_asked(check, messages[check.when_topic]):
            known[name] = answer
    return known


def _answer(
    entry: IndexedFrame, look: Look, backend: Backend, scout: Scout | None
) -> list[Record]:
    """Return a record of the scout and one of the model, as far as each has a part."""
    sequence = entry.number + 1
    records = []
    started = time.monotonic()
    result, rest = scout_first(look, scout)
    if result and scout:
        seen = ScoutJob(look.last_frame, look.camera, scout)
        records.append(
            seen.record(_as_states(result.outcome), sequence, time.monotonic() - started)
        )
    if rest.camera.checks:
        job = Job(rest, entry.recording.settings, backend, sequence=sequence)
        started = time.monotonic()
        outcome = Answerer().answer(job)
        records.append(job.record(_as_states(outcome), time.monotonic() - started))
    return records


def _answer_about_things(
    entry: IndexedFrame,
    frame: Frame,
    names: Sequence[str],
    messages: Mapping[str, Detections],
    backend: Backend,
    scout: Scout | None,
) -> list[Record]:
    """Play the frame as a recording of its own, and return it with these checks' last answers."""
    if not names:
        return []
    settings = entry.recording.settings
    needed = {own: None for name in names for own in lineage(name, settings.checks)}
    checks = {name: replace(settings.checks[name], confirm=1, describe='') for name in needed}
    settings = replace(
        settings.without_prompts(), checks=checks, check_names=tuple(checks), scout_rate=1.0
    )
    driver = Driver(settings, backend, WaitingClock(0, None), room=1, scout=scout)
    records = []
    with closing(driver):
        # The second time round, its record has what the model has said about each thing.
        for seconds in (0, 1):
            again = replace(frame, stamp=frame.stamp + seconds * SECOND)
            driver.schedule.push(entry.camera, again)
            for topic, detections in messages.items():
                driver.schedule.detect(topic, replace(detections, stamp=again.stamp))
            records += [each.record for each in driver.work()]
            driver.schedule.hurry(entry.camera)
            records += [each.record for each in driver.work()]
    said = {name: own for x in records if not x.close_up for name, own in x.answers.items()}
    answers = {n: said.get(n) or _unreported(checks[lineage(n, checks)[-1]]) for n in names}
    failure = next(filter(None, (record.failure for record in records)), None)
    record = chunk_record(
        Chunk(entry.camera, (frame,), entry.number + 1),
        _as_states(Outcome(error=failure, presented_as='images', checks=answers)),
        prompt='',
        backend=backend.name,
        model=backend.model,
        latency=sum(record.latency_ms or 0 for record in records) / 1000,
    )
    is_detectors = all(checks[name].is_detected for name in names)
    return [replace(record, by=DETECTOR if is_detectors else None)]


def _unreported(check: Check) -> CheckAnswer:
    reason = f'The detector on {check.when_topic} says nothing about this frame.'
    return CheckAnswer.not_asked(reason, saw_nothing=False)


def _as_states(outcome: Outcome) -> Outcome:
    checks = {name: replace(entry, state=entry.answer) for name, entry in outcome.answers.items()}
    return replace(outcome, checks=checks)
