"""Asks about chosen frames of recordings, whatever the settings would sample."""

import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import islice

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer, Outcome, Record
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.pipeline.answering.answerer import Answerer, scout_first
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.looks.detections import why_not_asked


def answer_frames(
    wanted: Mapping[IndexedFrame, Collection[str]],
    backend: Backend,
    scout: Scout | None = None,
    crops: Mapping[IndexedFrame, Mapping[str, tuple[float, ...]]] | None = None,
    *,
    obey_detectors: bool = False,
) -> Iterator[tuple[IndexedFrame, Record]]:
    """Yield the records of each frame's checks. A frame stands alone, so its answer is its state.

    With a `scout`, it answers the taught checks, and the model gets only its doubts about them.
    Without one, `crops` may name the part of a frame that the model sees for a check. With
    `obey_detectors`, a check is asked only where its detector saw something, as in the node.
    """
    companions = cache(Companions)

    def look_at(entry: IndexedFrame, frame: Frame) -> Look:
        camera = entry.recording.cameras[entry.camera].only(wanted[entry])
        own_crops = (crops or {}).get(entry)
        scouted = ScoutResult(crops=own_crops) if own_crops else None
        look = Look(Reason.TRIGGER, camera, (frame,), scouted=scouted)
        if obey_detectors:
            return replace(look, known=_undetected(look, entry, companions(entry.recording)))
        return look

    if not wanted:
        return
    looks = ((entry, look_at(entry, frame)) for entry, frame in read_frames(wanted))
    threads = 1 if scout else backend.concurrency(next(iter(wanted)).recording.settings)
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(looks, threads)):
            futures = {e: pool.submit(_answer, e, look, backend, scout) for e, look in batch}
            for entry, future in futures.items():
                yield from ((entry, record) for record in future.result())


def _undetected(look: Look, entry: IndexedFrame, companions: Companions) -> dict[str, CheckAnswer]:
    """Return the answers of the checks that their detector keeps from this frame."""
    messages = companions.detections_about(entry, look.last_frame.frame_id)
    known = {}
    for name, check in look.camera.checks.items():
        if not check.when_topic:
            continue
        if check.when_topic not in messages:
            reason = f'The detector on {check.when_topic} says nothing about this frame.'
            known[name] = CheckAnswer.not_asked(reason, saw_nothing=False)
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


def _as_states(outcome: Outcome) -> Outcome:
    checks = {name: replace(entry, state=entry.answer) for name, entry in outcome.answers.items()}
    return replace(outcome, checks=checks)
