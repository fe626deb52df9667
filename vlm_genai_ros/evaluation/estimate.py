"""Estimates which answers a live node would have given, and when."""

import copy
import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vlm_genai_ros.answering.states import CheckBoard
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.live.mailbox import Mailbox
from vlm_genai_ros.settings.fields import Settings


@dataclass(frozen=True)
class Timed:
    """A replayed chunk without its pixels: when it was complete, and what its inference took."""

    camera: str
    arrival: float
    seconds: float
    record: Record


def simulate(
    chunks: Sequence[Timed], settings: Settings, workers: int
) -> Iterator[tuple[Timed, float]]:
    """Yield each chunk that the node's mailbox would not drop, with its states and its delay."""
    cameras = settings.active_cameras()
    boards = {name: CheckBoard() for name in cameras}
    for name, board in boards.items():
        board.configure(cameras[name].checks)
    published = dict.fromkeys(cameras, -math.inf)
    for chunk, finished in _schedule(sorted(chunks, key=lambda c: c.arrival), workers):
        # A camera's records come out in order.
        now = published[chunk.camera] = max(finished, published[chunk.camera])
        record = copy.deepcopy(chunk.record)
        boards[chunk.camera].observe(record, cameras[chunk.camera].checks, chunk.arrival, now)
        yield replace(chunk, record=record), now - chunk.arrival


def _schedule(chunks: Sequence[Timed], workers: int) -> Iterator[tuple[Timed, float]]:
    mailbox, free_at, now = Mailbox(), [-math.inf] * workers, -math.inf
    for index, arriving in enumerate([*chunks, None]):
        until = arriving.arrival if arriving else math.inf
        while free_at[0] <= until and (taken := mailbox.take()):
            chunk = chunks[taken.sequence or 0]
            finished = max(free_at[0], now) + chunk.seconds
            heapq.heapreplace(free_at, finished)
            yield chunk, finished
        if arriving:
            now = arriving.arrival
            mailbox.put(Chunk(arriving.camera, (), index))
