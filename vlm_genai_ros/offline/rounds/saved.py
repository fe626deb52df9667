"""Reads the events that a robot has saved in a folder of evidence."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.event import END, SCHEMA
from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.offline.rounds.found import Found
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
        self.found: list[Found] = []
        self.problems: list[str] = []
        # All that its records mention, whether they have events or not.
        self.checks: set[str] = set()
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
                self.problems.append(
                    f'{picture} has no record, so it is not listed. If you renamed it, give its '
                    'JSON file the same name.'
                )

    def _add(self, picture: Path, record: Mapping[str, Any]) -> None:
        try:
            self.checks.update(record.get('checks', ()))
            events = [record['event']] if 'event' in record else _of_version_1(record)
            if max(record['schema'], *(event['schema'] for event in events), 0) > SCHEMA:
                self.problems.append(f'A newer release wrote {picture}. Upgrade to read it.')
                return
            for event in events:
                start = int(event['start'])
                end = int(event['end'])
                needed = {key: str(event[key]) for key in ('id', 'camera', 'check', 'state')}
                listed = event | needed | {'phase': END, 'evidence': picture.name}
                ended_at = saved_at(record['evidence']) + end - start
                self.found.append(Found(listed, picture, (start, end), ended_at))
        except (LookupError, TypeError, ValueError, AttributeError):
            self._lacks_record(picture)

    def _lacks_record(self, picture: Path) -> None:
        self.problems.append(f'The record beside {picture} is missing or damaged.')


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
