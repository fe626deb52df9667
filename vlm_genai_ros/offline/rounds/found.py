"""Reads ended events: from a robot's evidence, or by replaying a recording."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.event import END, SCHEMA, Event
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.things.evidence_folder import is_evidence, read_evidence, safe_words


@dataclass(frozen=True)
class Found:
    """An event as it is printed, with its best frame."""

    event: dict[str, Any]
    picture: IndexedFrame | Path
    # Its start and its end in nanoseconds, which go on counting where a bag's stamps start again.
    span: tuple[int, int]


def is_evidence_folder(source: str) -> bool:
    """Say whether a source is a folder that holds evidence, or that is waiting for its first."""
    if not (path := typed_path(source)).is_dir():
        return False
    names = [file.name for file in path.iterdir()]
    return not names or any(map(is_evidence, names))


def from_evidence(folder: Path, on_problem: Callable[[str], object]) -> Iterator[Found]:
    """Yield the events. One that a kill left open ends with the last frame that was saved."""
    for name, record in read_evidence(sorted(folder.glob('*.jpg'))).items():
        try:
            events = [record['event']] if 'event' in record else _of_version_1(name, record)
            if max(record['schema'], *(event['schema'] for event in events), 0) > SCHEMA:
                on_problem(f'A newer release wrote {folder / name}. Upgrade to read it.')
                continue
            for event in events:
                span = int(event['start']), int(event['end'])
                needed = {key: str(event[key]) for key in ('id', 'camera', 'check', 'state')}
                yield Found(event | needed | {'phase': END, 'evidence': name}, folder / name, span)
        except (LookupError, TypeError, ValueError, AttributeError):
            on_problem(f'The record beside {folder / name} is missing or damaged.')


def from_recording(
    recording: Recording,
    backend: Backend,
    on_frame: Callable[[], object],
    on_problem: Callable[[str], object],
) -> Iterator[Found]:
    """Replay it, and yield its events."""
    events: list[Event] = []
    with open_scout(recording.settings) as scout:
        answers = replay(recording, backend, scout, on_frame, on_event=events.append)
        with closing(answers):
            failures = [each.record.failure for each in answers if each.record.failure]
    if failures:
        on_problem(f'{recording.given}: {len(failures)} answers failed. The first: {failures[0]}')
    for problem in recording.problems():
        on_problem(problem)
    for event in (each for each in events if each.phase == END):
        index = recording.index[event.camera]
        first, best, last = (index[number] for number in event.frames)
        start, end = round(first.time, 6), round(last.time, 6)
        placed = replace(event, source=recording.given, time=start, end_time=end)
        span = (index[0].stamp + round(start * SECOND), index[0].stamp + round(end * SECOND))
        yield Found(placed.as_dict(), best, span)


def _of_version_1(name: str, record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Such evidence is one frame of an alert, whose check only the file's name tells."""
    stamp, camera = record['timestamp'], record['camera']
    return [
        {
            'schema': SCHEMA,
            'id': f'{Path(name).stem[-8:]}{number:02}',
            'phase': END,
            **{'camera': camera, 'check': check, 'state': entry['state']},
            **dict.fromkeys(('start', 'end', 'timestamp'), stamp),
            **{
                key: own[key]
                for key, own in (('probability', entry), ('pose', record))
                if key in own
            },
        }
        for number, (check, entry) in enumerate(record.get('checks', {}).items())
        if not record.get('flagged')
        and entry['state'] != UNKNOWN
        and (entry['state'] != NO or 'probabilities' in entry)
        and f'_{safe_words([check, entry["state"]])}_' in name
    ]
