"""Reads the sources of a list: recordings, evidence, and the output of earlier lists."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording, inputs_of, open_recordings
from vlm_genai_ros.offline.replay.evidence import open_evidence
from vlm_genai_ros.offline.rounds.floor_plans import plan_from_bag
from vlm_genai_ros.offline.rounds.found import replay_events, report_of
from vlm_genai_ros.offline.rounds.report import EVENTS, THINGS, Report
from vlm_genai_ros.offline.rounds.routes import with_routes
from vlm_genai_ros.offline.rounds.saved import SavedEvents, is_evidence_folder
from vlm_genai_ros.offline.rounds.stored import read_report, stored_kind
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.about import relatives
from vlm_genai_ros.settings.configuration import check_problems
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.values import did_you_mean
from vlm_genai_ros.things.known import KnownThings


def is_listed_already(source: str) -> bool:
    """Say whether a source is a folder of events or things, which needs no checks and no model."""
    path = typed_path(source)
    return (
        bool(stored_kind(path)) or (path / 'events.html').is_file() or is_evidence_folder(source)
    )


class Sources:
    """Making one checks all of them, and reads those that are folders. `kind` is the verb."""

    def __init__(
        self,
        kind: str,
        given: Sequence[str],
        settings: Settings,
        *,
        check: str | None,
        topic: str | None,
        inputs: Iterable[Path],
    ) -> None:
        if not given:
            raise InputError('Give at least one source.')
        self.folders = [*{typed_path(x).resolve(): None for x in given if is_listed_already(x)}]
        recorded = [each for each in given if not is_listed_already(each)]
        self.recordings = _open(recorded, settings, check, topic) if recorded else []
        self.saved = [_read(folder, kind) for folder in self.folders]
        self.problems: list[str] = []
        self.notes = [] if recorded else _check_on_folders(check, self.saved, settings)
        self.is_input = inputs_of(self.recordings, inputs)
        if settings.evidence_path and not recorded:
            raise InputError('evidence_path has no effect on evidence. Leave it out.')
        self._evidence = open_evidence(settings, self.is_input)
        # An empty folder may be a robot's that saw nothing, or a disk that is not mounted.
        empty = [path for path in self.folders if not any(path.iterdir())]
        self.notes += [f'{path} is empty.' for path in empty]
        self.has_failed = len(empty) == len(self.folders) and not recorded
        self._events: dict[Recording, list[Event]] = {}
        self._failed: set[Recording] = set()

    def play(
        self, load_model: Callable[[], Backend], things: KnownThings, progress: Progress
    ) -> None:
        """Replay the recordings, which share these things."""
        for recording in self.recordings:
            ended = self._events.setdefault(recording, [])
            model = load_model()
            try:
                with progress(recording.name, recording.expected_frames) as on_frame:
                    replay_events(recording, model, self._evidence, on_frame, ended.append, things)
            except (InputError, OSError) as error:
                # One bad recording must not cost what the others give.
                if len(self.recordings) + len(self.saved) == 1:
                    raise
                self.problems.append(str(error))
                self._failed.add(recording)
            self.has_failed |= recording.has_failed or recording in self._failed
        if self._evidence and (loss := self._evidence.take_loss()):
            self.problems.append(loss)

    def replayed(self, with_maps: bool) -> list[Report]:
        """Return the list of each recording, as far as it has been played."""
        reports = []
        for recording, events in self._events.items():
            report = report_of(recording, events)
            if recording in self._failed:
                report = replace(report, problems=(), notes=())
            elif with_maps:
                report = replace(
                    with_routes(report, recording), floor_plan=plan_from_bag(recording)
                )
            reports.append(report)
        return reports


def _read(folder: Path, verb: str) -> Report:
    kind = stored_kind(folder)
    if verb == EVENTS and kind == THINGS:
        if not (folder / f'{EVENTS}.json').is_file():
            raise InputError(f'{folder} holds things, and no events. Use vlm-genai things.')
        kind = EVENTS
    if kind:
        return read_report(folder, kind)
    if not is_evidence_folder(str(folder)):
        raise InputError(
            f'{folder} has a list of events with no events.json, as earlier releases wrote it. '
            'Give the recording or the evidence that it was made from.'
        )
    return SavedEvents(folder).report()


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
    if check:
        names = relatives(check, names, settings.checks)
    # Captions make no events, so the model is spared them.
    settings = replace(settings.without_prompts(), check_names=names)
    make_scout(settings)
    recordings = open_recordings(sources, settings, topic)
    for recording in recordings:
        Companions(recording)
    return recordings


def _check_on_folders(check: str | None, saved: Sequence[Report], settings: Settings) -> list[str]:
    """Refuse a `--check` that is mistyped. Return a note if the folders do not know it."""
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
