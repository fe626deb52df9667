"""Lists the events of recordings and of folders of evidence, from the arguments to the output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording, inputs_of, open_recordings
from vlm_genai_ros.offline.rounds.found import (
    Found,
    from_evidence,
    from_recording,
    is_evidence_folder,
)
from vlm_genai_ros.offline.rounds.writing import PAGE, TABLE, write_list
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.values import did_you_mean


class EventList(Iterator[dict[str, Any]]):
    """The lines of `vlm-genai events`. With `problems`, some footage went unjudged."""

    def __init__(self, found: Sequence[Found], problems: list[str], page: Path | None) -> None:
        self.problems, self.page = problems, page
        self._events = (each.event for each in found)

    def __next__(self) -> dict[str, Any]:
        return next(self._events)


def list_events(
    sources: Sequence[str],
    settings: Settings,
    load_model: Callable[[], Backend],
    *,
    check: str | None,
    last: bool,
    output: str | None,
    topic: str | None,
    inputs: Iterable[Path],
    progress: Progress,
) -> EventList:
    """Check all input first. Only a recording needs checks and a model."""
    if not sources:
        raise InputError('Give at least one source.')
    folders = {typed_path(each).resolve(): None for each in sources if is_evidence_folder(each)}
    recorded = [each for each in sources if not is_evidence_folder(each)]
    recordings = _open(recorded, settings, check, topic) if recorded else []
    folder = None
    if output:
        folder = OutputFolder(output, 'events', inputs_of(recordings, inputs))
        if folder.path.resolve() in folders:
            raise InputError(f'That would add to the source {output}. Write somewhere else.')
        folder.claim([PAGE, TABLE])
    problems: list[str] = []
    found = [each for path in folders for each in from_evidence(path, problems.append)]
    for recording in recordings:
        with progress(recording.name, recording.expected_frames) as on_frame:
            found += from_recording(recording, load_model(), on_frame, problems.append)
    found = _chosen(found, check, last)
    problems = list(dict.fromkeys(problems))
    if folder:
        with folder.replacing(last=(TABLE, PAGE)) as draft:
            write_list(draft, found, recordings, problems)
    return EventList(found, problems, folder.path / PAGE if folder else None)


def _open(
    sources: Sequence[str], settings: Settings, check: str | None, topic: str | None
) -> list[Recording]:
    names = settings.check_names
    if not names:
        raise InputError(
            f'{sources[0]} is no folder of evidence, so it needs checks. Give a parameter file '
            'with check_names.'
        )
    if check and check not in names:
        raise InputError(f'There is no check {check!r}.{did_you_mean(check, names)}')
    # Captions make no events, so the model is spared them.
    cameras = {name: replace(own, prompt='') for name, own in settings.cameras.items()}
    settings = replace(settings, prompt='', prompt_from_file='', cameras=cameras)
    settings = replace(settings, check_names=(check,) if check else names)
    make_scout(settings)
    recordings = open_recordings(sources, settings, topic)
    for recording in recordings:
        Companions(recording)
    return recordings


def _chosen(found: Sequence[Found], check: str | None, last: bool) -> list[Found]:
    once = {each.event['id']: each for each in found if check in (None, each.event['check'])}
    if last and once:
        return [max(once.values(), key=lambda each: each.span[::-1])]
    return sorted(once.values(), key=lambda each: each.span)
