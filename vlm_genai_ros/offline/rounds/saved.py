"""Reads the events that a robot has saved in a folder of evidence."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.event import END, SCHEMA
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.offline.rounds.report import EVENTS, Card, Report, Searched, Shot
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.things.evidence_folder import is_evidence, record_beside, safe_words, saved_at


def is_evidence_folder(source: str) -> bool:
    """Say whether a source is a folder that holds evidence, or that is waiting for its first."""
    if not (path := typed_path(source)).is_dir():
        return False
    names = [file.name for file in path.iterdir()]
    return not names or any(map(is_evidence, names)) or any(map(record_beside, _pictures(path)))


class SavedEvents:
    """One folder, read. An event that a kill left open ends with the last frame that was saved."""

    def __init__(self, folder: Path) -> None:
        self._name = folder.name
        self._cards: list[Card] = []
        self._problems: list[str] = []
        # All that its records mention, whether they have events or not.
        self._checks: set[str] = set()
        records = {picture: record_beside(picture) for picture in _pictures(folder)}
        # Only the record may have been renamed, and it then still names its picture.
        named = {folder / record['evidence'] for record in records.values() if record}
        for picture, record in records.items():
            if record:
                self._add(picture if picture.exists() else folder / record['evidence'], record)
            elif picture in named:
                continue
            elif is_evidence(picture.name):
                self._lacks_record(picture)
            elif picture.exists():
                self._problems.append(
                    f'{picture} has no record, so it is not listed. If you renamed it, give its '
                    'JSON file the same name.'
                )

    def report(self) -> Report:
        """Return its list."""
        start = min((card.span[0] for card in self._cards), default=0)
        end = max((card.span[1] for card in self._cards), default=0)
        source = Searched(self._name, start, (end - start) / SECOND)
        positions = (card.fields.get('position') for card in self._cards)
        return Report(
            kind=EVENTS,
            cards=[replace(card, source=source) for card in self._cards],
            searched=[source],
            checks=sorted(self._checks | {card.fields['check'] for card in self._cards}),
            map_frame=next((each['frame_id'] for each in positions if each), ''),
            problems=self._problems,
        )

    def _add(self, picture: Path, record: Mapping[str, Any]) -> None:
        try:
            self._checks.update(record.get('checks', ()))
            events = [record['event']] if 'event' in record else _of_version_1(record)
            if max(record['schema'], *(event['schema'] for event in events), 0) > SCHEMA:
                self._problems.append(f'A newer release wrote {picture}. Upgrade to read it.')
                return
            for event in events:
                start = int(event['start'])
                end = int(event['end'])
                needed = {key: str(event[key]) for key in ('id', 'camera', 'check', 'state')}
                listed = event | needed | {'phase': END, 'evidence': picture.name}
                pose = event.get('pose')
                card = Card(
                    fields=listed,
                    picture=Shot(picture, event.get('box'), int(event['timestamp'])),
                    source=None,
                    span=(start, end),
                    ended_at=saved_at(record['evidence']) + end - start,
                    place=record.get('place'),
                    seen_from=(pose['frame_id'], *pose['position'][:2]) if pose else None,
                )
                self._cards.append(card)
        except (LookupError, TypeError, ValueError, AttributeError):
            self._lacks_record(picture)

    def _lacks_record(self, picture: Path) -> None:
        self._problems.append(f'The record beside {picture} is missing or damaged.')


def _pictures(folder: Path) -> list[Path]:
    """Return the pictures, and for each record the picture that should be beside it."""
    files = (*folder.glob('[!.]*.jpg'), *folder.glob('[!.]*.json'))
    return sorted({file.with_suffix('.jpg') for file in files})


def _of_version_1(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Such evidence is one frame, and its name tells only the first check that it alerted for.

    Any later check that says yes may have alerted with it, so those are listed too.
    """
    name = record['evidence']
    events: list[dict[str, Any]] = []
    for number, (check, entry) in enumerate(record.get('checks', {}).items()):
        state = entry['state']
        is_sighting = state != UNKNOWN and (state != NO or 'probabilities' in entry)
        is_named = f'_{safe_words([check, state])}_' in name
        if record.get('flagged') or not is_sighting or not (is_named or events):
            continue
        event = {
            'schema': SCHEMA,
            'id': f'{Path(name).stem[-8:]}{number:02}',
            'phase': END,
            'camera': record['camera'],
            'check': check,
            'state': state,
            'start': record['timestamp'],
            'end': record['timestamp'],
            'timestamp': record['timestamp'],
            'probability': entry.get('probability'),
            'pose': record.get('pose'),
        }
        events.append({key: value for key, value in event.items() if value is not None})
    return events
