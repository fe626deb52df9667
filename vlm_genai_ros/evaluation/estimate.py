"""Drives the schedule with replay's answers and times, to estimate what a live node would do."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.evaluation.wrappers import Roomy
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.live.camera import Collector
from vlm_genai_ros.live.clock import SetClock
from vlm_genai_ros.live.loading import ModelHost
from vlm_genai_ros.live.schedule import Schedule
from vlm_genai_ros.live.task import Task
from vlm_genai_ros.settings.fields import Settings

_NO_PIXELS = CompressedImage('', b'')


@dataclass(frozen=True)
class Timed:
    """A replayed chunk without its pixels: when it was complete, and what its inference took."""

    camera: str
    arrival: float
    seconds: float
    record: Record


def simulate(
    chunks: Sequence[Timed], settings: Settings, backend: Backend
) -> Iterator[tuple[Timed, float]]:
    """Yield each chunk that the node would not drop, with its states and its delay."""
    chunks = sorted(chunks, key=lambda chunk: chunk.arrival)
    clock, results = SetClock(), Collector()
    model = Roomy(backend, backend.concurrency(settings))
    schedule = Schedule(settings, ModelHost.holding(model), OpenCvImaging(), results, clock)
    schedule.activate()
    # By the time at which each ends. A stand-in frame's stamp is its chunk's index.
    running: list[tuple[float, int, Task]] = []

    def start() -> None:
        while task := schedule.start(model):
            index = task.job.chunk.frames[-1].stamp
            heapq.heappush(running, (clock.time + chunks[index].seconds, index, task))

    for index, arriving in enumerate([*chunks, None]):
        while running and running[0][0] <= (arriving.arrival if arriving else math.inf):
            clock.time, done, task = heapq.heappop(running)
            schedule.finish(task, chunks[done].record)
            while results.records:
                live = results.records.popleft()
                chunk = chunks[live.timestamp or 0]
                record = replace(chunk.record, checks=live.checks)
                yield replace(chunk, record=record), clock.time - chunk.arrival
            start()
        if arriving:
            clock.time = arriving.arrival
            schedule.put(arriving.camera, (Frame(_NO_PIXELS, index, arrival=arriving.arrival),))
            start()
