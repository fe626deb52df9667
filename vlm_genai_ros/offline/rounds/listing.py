"""Lists the events of recordings and of folders of evidence, from the arguments to the output."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording, inputs_of, open_recordings
from vlm_genai_ros.offline.replay.evidence import open_evidence
from vlm_genai_ros.offline.rounds.found import YEAR_2000, Found, replay_events
from vlm_genai_ros.offline.rounds.saved import SavedEvents, is_evidence_folder
from vlm_genai_ros.offline.rounds.writing import PAGE, TABLE, own_files, write_list
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.about import relatives
from vlm_genai_ros.settings.configuration import check_problems
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.values import did_you_mean
from vlm_genai_ros.things.known import KnownThings


@dataclass
class EventList(Iterator[dict[str, Any]]):
    """The lines of `vlm-genai events`. With `problems`, the list may be incomplete."""

    events: Iterator[dict[str, Any]]
    problems: list[str]
    # What else may explain a missing event.
    notes: list[str] = field(default_factory=list)
    page: Path | None = None

    def __next__(self) -> dict[str, Any]:
        return next(self.events)


class InterruptedListing(KeyboardInterrupt):
    """Ctrl-C or SIGTERM came. `events` are those that had been found by then."""

    def __init__(self, found: Sequence[Found]) -> None:
        super().__init__()
        self.events = [each.event for each in found]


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
    saved = [SavedEvents(path) for path in folders]
    notes = [] if recordings else _check_on_evidence(check, saved, settings)
    is_input = inputs_of(recordings, inputs)
    if settings.evidence_path and not recordings:
        raise InputError('evidence_path has no effect on evidence. Leave it out.')
    evidence = open_evidence(settings, is_input)
    folder = OutputFolder(output, 'events', is_input) if output else None
    if folder:
        if folder.path.resolve() in folders:
            raise InputError(f'That would add to the source {output}. Write somewhere else.')
        folder.prepare(own_files(folder.path))

    by_source = [each.found for each in saved]
    problems = [problem for each in saved for problem in each.problems]
    # An empty folder may be a robot's that saw nothing, or a disk that is not mounted.
    empty = [path for path in folders if not any(path.iterdir())]
    notes += [f'{path} is empty.' for path in empty]
    has_failed = len(empty) == len(folders) and not recordings
    things = KnownThings()
    try:
        for recording in recordings:
            by_source.append([])
            model = load_model()
            try:
                with progress(recording.name, recording.expected_frames) as on_frame:
                    replay_events(
                        recording, model, evidence, on_frame, by_source[-1].append, things
                    )
            except (InputError, OSError) as error:
                # One bad recording must not cost what the others give.
                if len(recordings) + len(saved) == 1:
                    raise
                problems.append(str(error))
                has_failed = True
                continue
            has_failed |= recording.has_failed
            problems += recording.problems()
            notes += recording.notes
        if evidence and (loss := evidence.take_loss()):
            problems.append(loss)
        found = _chosen(by_source, check, last)
        listed = EventList(iter([each.event for each in found]), problems, notes)
        if not folder:
            return listed
        folder.has_failed = has_failed
        return _written(listed, found, recordings, folder)
    except KeyboardInterrupt:
        raise InterruptedListing(_chosen(by_source, check, last)) from None


def _written(
    listed: EventList,
    found: Sequence[Found],
    recordings: Sequence[Recording],
    folder: OutputFolder,
) -> EventList:
    """Return the list with its page. If that cannot be written, the events are still given."""
    copies = [replace(each, event=dict(each.event)) for each in found]
    try:
        with folder.replacing(last=(TABLE, PAGE)) as draft:
            write_list(draft, copies, recordings, listed.problems, listed.notes)
    except (InputError, OSError) as error:
        return replace(listed, problems=[*listed.problems, str(error)])
    return EventList(
        events=iter([each.event for each in copies]),
        problems=listed.problems + folder.kept_earlier,
        notes=listed.notes,
        page=folder.destination / PAGE,
    )


def _open(
    sources: Sequence[str], settings: Settings, check: str | None, topic: str | None
) -> list[Recording]:
    names = settings.check_names
    if not names:
        raise InputError(
            f'{sources[0]} is no folder of evidence, so it needs checks. Give a parameter file '
            'with check_names.'
        )
    if problems := check_problems(settings):
        raise InputError(' '.join(problems))
    if check and check not in names:
        raise _no_such_check(check, names)
    # Captions make no events, so the model is spared them.
    settings = settings.without_prompts()
    settings = replace(
        settings, check_names=relatives(check, names, settings.checks) if check else names
    )
    make_scout(settings)
    recordings = open_recordings(sources, settings, topic)
    for recording in recordings:
        Companions(recording)
    return recordings


def _check_on_evidence(
    check: str | None, saved: Sequence[SavedEvents], settings: Settings
) -> list[str]:
    """Refuse a `--check` that is mistyped. Return a note if the evidence does not know it."""
    known = {*settings.check_names, *(name for each in saved for name in each.checks)}
    if not check or check in known:
        return []
    # A check that never raised an event may be in no record, so only a near miss is a typo.
    if settings.check_names or did_you_mean(check, known):
        raise _no_such_check(check, known)
    names = ', '.join(sorted(known)) or 'none'
    return [f'The evidence does not mention a check {check}. Its checks are: {names}.']


def _no_such_check(check: str, names: Collection[str]) -> InputError:
    return InputError(f'There is no check {check!r}.{did_you_mean(check, names)}')


def _chosen(by_source: Sequence[Sequence[Found]], check: str | None, last: bool) -> list[Found]:
    # An event is in two folders if `evidence_path` changed meanwhile. The longer copy is whole.
    once: dict[str, Found] = {}
    recency: dict[str, tuple[int, int]] = {}
    for position, found in enumerate(by_source):
        for each in found:
            key = each.event['id']
            if check not in (None, each.event['check']):
                continue
            if key not in once or each.span[1] > once[key].span[1]:
                once[key] = each
                # Without a date, only the order of the sources tells which came later.
                is_dated = each.ended_at >= YEAR_2000
                recency[key] = (len(by_source) if is_dated else position, each.ended_at)
    if last and once:
        return [once[max(once, key=lambda key: (recency[key], once[key].span))]]
    return sorted(once.values(), key=lambda each: each.span)
