"""The events that replaying a recording gives."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.rounds.report import EVENTS, Card, Report, Searched, Shot
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.known import KnownThings


def replay_events(
    recording: Recording,
    backend: Backend,
    evidence: Evidence | None,
    on_frame: Callable[[], object],
    on_ended: Callable[[Event], object],
    things: KnownThings,
) -> None:
    """Replay it, and hand over each event as it ends. Ctrl-C ends those that are open."""

    def take(event: Event) -> None:
        if event.phase == END:
            on_ended(event)

    with open_scout(recording.settings) as scout:
        answers = replay(
            recording, backend, scout, on_frame, evidence=evidence, on_event=take, things=things
        )
        with closing(answers):
            for _ in answers:
                pass


def report_of(recording: Recording, events: Sequence[Event]) -> Report:
    """Return the list of the events that have ended so far."""
    start = min((index[0].stamp for index in recording.index.values() if index), default=0)
    source = Searched(recording.name, start, recording.seconds, recording.unjudged_seconds)
    return Report(
        kind=EVENTS,
        cards=[_card(event, recording, source) for event in events],
        searched=[source],
        checks=recording.settings.check_names,
        map_frame=recording.settings.map_frame,
        problems=recording.problems(),
        notes=recording.notes,
    )


def _card(event: Event, recording: Recording, source: Searched) -> Card:
    index = recording.index[event.camera]
    first, best, last = (index[number] for number in event.frames)
    start = round(first.time, 6)
    end = round(last.time, 6)
    span = (index[0].stamp + round(start * SECOND), index[0].stamp + round(end * SECOND))
    return Card(
        fields=replace(event, source=recording.given, time=start, end_time=end).as_dict(),
        picture=Shot(best, event.box, index[0].stamp + round(best.time * SECOND), name=best.file),
        source=source,
        span=span,
        ended_at=span[1],
        place=event.place,
    )
