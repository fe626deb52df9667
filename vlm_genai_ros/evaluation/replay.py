"""Answers every chunk of a recording, in order. Where the live node would drop one, this waits."""

import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.backend import Backend, Request
from vlm_genai_ros.answering.states import CheckBoard
from vlm_genai_ros.core.frames import SECOND, Chunk
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.evaluation.wrappers import Witness
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.settings.fields import Settings


@dataclass(frozen=True)
class Answered:
    """A chunk's record, with what the model was asked and the time that took it."""

    chunk: Chunk
    record: Record
    requests: list[Request]
    seconds: float


def replay(
    chunks: Iterable[Chunk], settings: Settings, backend: Backend
) -> Generator[Answered, None, None]:
    """Yield each chunk's answer. Closing the iterator cancels what is in flight."""
    cameras = settings.active_cameras()
    answerers = {name: Answerer(OpenCvImaging()) for name in cameras}
    boards: dict[str, tuple[int, CheckBoard]] = {}
    # The change gate needs each answer before it can judge the next chunk.
    workers = 1 if settings.change_threshold else backend.concurrency(settings)
    # Reading ahead keeps a server busy behind one slow request.
    ahead = 4 * (workers - 1)
    flight: deque[tuple[Job, Future[Answered]]] = deque()

    def answer(job: Job, witness: Witness) -> Answered:
        started = time.monotonic()
        record = answerers[job.camera.name].answer(job)
        elapsed = time.monotonic() - started
        record['latency_ms'] = max(round(elapsed * 1000), 1)
        return Answered(job.chunk, record, witness.requests, witness.model_seconds or elapsed)

    def oldest() -> Answered:
        job, future = flight[0]
        answered = future.result()
        flight.popleft()
        epoch, board = boards.get(job.camera.name, (-1, CheckBoard()))
        if epoch != job.chunk.epoch:
            board.configure(job.camera.checks)
            board.forget()
            boards[job.camera.name] = (job.chunk.epoch, board)
        now = job.chunk.frames[-1].time / SECOND
        board.observe(answered.record, job.camera.checks, now, now)
        return answered

    with ThreadPoolExecutor(workers) as pool:
        try:
            for chunk in chunks:
                witness = Witness(backend)
                job = Job(chunk, cameras[chunk.camera], settings, witness, settings.constraint)
                flight.append((job, pool.submit(answer, job, witness)))
                if len(flight) > ahead:
                    yield oldest()
            while flight:
                yield oldest()
        finally:
            for job, future in flight:
                future.cancel()
                job.cancel.set()
