"""An ended event with its picture, and the events that replaying a recording gives."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.known import KnownThings

# An earlier stamp is no date: it counts from the start of a video, a simulation or a boot.
YEAR_2000 = 946_684_800 * SECOND


@dataclass(frozen=True)
class Found:
    """An event as it is printed, with its best frame."""

    event: dict[str, Any]
    picture: IndexedFrame | Path
    # Its start and its end in nanoseconds, which go on counting where a bag's stamps start again.
    span: tuple[int, int]
    # Its end on a clock that never starts again. For a robot's evidence, that is the wall clock.
    ended_at: int


def replay_events(
    recording: Recording,
    backend: Backend,
    evidence: Evidence | None,
    on_frame: Callable[[], object],
    on_found: Callable[[Found], object],
    things: KnownThings,
) -> None:
    """Replay it, and hand over each event as it ends. Ctrl-C ends those that are open."""

    def take(event: Event) -> None:
        if event.phase == END:
            on_found(_placed(event, recording))

    with open_scout(recording.settings) as scout:
        answers = replay(
            recording, backend, scout, on_frame, evidence=evidence, on_event=take, things=things
        )
        with closing(answers):
            for _ in answers:
                pass


def _placed(event: Event, recording: Recording) -> Found:
    index = recording.index[event.camera]
    first, best, last = (index[number] for number in event.frames)
    start = round(first.time, 6)
    end = round(last.time, 6)
    placed = replace(event, source=recording.given, time=start, end_time=end)
    span = (index[0].stamp + round(start * SECOND), index[0].stamp + round(end * SECOND))
    return Found(placed.as_dict(), best, span, ended_at=span[1])
