"""Asks about chosen frames of recordings, whatever the settings would sample."""

import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import Outcome, Record, chunk_record
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.recordings.recording import read_frames
from vlm_genai_ros.pipeline.answering.answerer import Answerer, Job
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.scout import SCOUT, Scout, ScoutResult, ask_scout
from vlm_genai_ros.settings.fields import LOCAL


def answer_frames(
    wanted: Mapping[IndexedFrame, Collection[str]],
    backend: Backend,
    scout: Scout | None = None,
    crops: Mapping[IndexedFrame, Mapping[str, tuple[float, ...]]] | None = None,
) -> Iterator[tuple[IndexedFrame, Record]]:
    """Yield the records of each frame's checks. A frame stands alone, so its answer is its state.

    With a `scout`, it answers the taught checks, and the model gets only its doubts about them.
    Without one, `crops` may name the part of a frame that the model sees for a check.
    """

    def answer(item: tuple[IndexedFrame, Frame]) -> list[Record]:
        entry, frame = item
        camera = entry.recording.cameras[entry.camera].only(wanted[entry])
        chunk, records = Chunk(entry.camera, (frame,), entry.number + 1), []
        seen = ScoutResult(crops=(crops or {}).get(entry, {}))
        if scout and (taught := [name for name, c in camera.checks.items() if c.taught]):
            started, seen = time.monotonic(), ask_scout(scout, frame, camera.only(taught))
            outcome = Outcome(error=seen.error, presented_as='images', checks=seen.answers)
            records.append(replace(_record(chunk, outcome, LOCAL, scout.model, started), by=SCOUT))
            done = {name for name, each in seen.answers.items() if not each.doubt}
            camera = camera.only(camera.checks.keys() - done)
        if camera.checks:
            job = Job(chunk, camera, entry.recording.settings, backend, None, on_demand=True)
            started, job.crops = time.monotonic(), seen.crops
            outcome = Answerer().answer(job).with_boxes_of(seen.answers)
            records.append(_record(chunk, outcome, backend.name, backend.model, started))
        return records

    if not wanted:
        return
    frames = read_frames(wanted)
    workers = 1 if scout else backend.concurrency(next(iter(wanted)).recording.settings)
    with ThreadPoolExecutor(workers) as pool:
        while batch := list(islice(frames, workers)):
            for (entry, _), records in zip(batch, pool.map(answer, batch), strict=True):
                yield from ((entry, record) for record in records)


def _record(chunk: Chunk, outcome: Outcome, backend: str, model: str, started: float) -> Record:
    checks = {n: replace(a, state=a.answer) for n, a in outcome.answers.items()}
    outcome, latency = replace(outcome, checks=checks), time.monotonic() - started
    return chunk_record(chunk, outcome, prompt='', backend=backend, model=model, latency=latency)
