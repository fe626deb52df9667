"""Teaches every check of some settings from recordings, and writes the results into a folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.fingerprints import fingerprints_of
from vlm_genai_ros.offline.recordings.recording import inputs_of
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.offline.teaching import wording
from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.from_labels import lessons_from_labels, shortened
from vlm_genai_ros.offline.teaching.from_model import lessons_from_model
from vlm_genai_ros.offline.teaching.learning import learn
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH
from vlm_genai_ros.offline.teaching.mistakes import mistakes_picture
from vlm_genai_ros.offline.teaching.model_answers import Trial
from vlm_genai_ros.offline.teaching.quality import ThingFigure
from vlm_genai_ros.offline.teaching.second_opinion import try_the_model
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.taught_file import to_bytes
from vlm_genai_ros.settings.configuration import changed
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import write_params

_log = logging.getLogger(__name__)
PARAMS = 'params.yaml'
_HEADING = '# Written by vlm-genai teach, which replaces it each time.'
_WITHOUT_MODEL = 'With checks.<name>.second_opinion:=false, teach needs no model.'


@dataclass(frozen=True)
class Teaching:
    """The file that starts a node with the taught checks, and by check, how teaching went."""

    params_file: Path
    questions: dict[str, str]
    notes: dict[str, list[str]]
    # The parts of the recordings that could not be read, and so did not teach.
    problems: list[str]


def teach(
    sources: Sequence[str],
    settings: Settings,
    output: str | Path,
    labels: Sequence[str | Path] = (),
    *,
    max_labels: int | None = None,
    topic: str | None = None,
    seed: int = 0,
    inputs: Sequence[Path] = (),
    progress: Progress = silently,
) -> Teaching:
    """Write `<check>.taught` and `params.yaml`. After a kill, a rerun repeats no slow work.

    `max_labels` bounds the frames of each check whose label is used.
    """
    if not settings.check_names:
        raise InputError('There is no check to teach. Set check_names and checks.<name>.question.')
    if max_labels is not None and max_labels < 2 * FEWEST_OF_EACH:
        raise InputError(f'--max-labels must be at least {2 * FEWEST_OF_EACH}.')
    label_set = LabelSet.open(labels, sources, settings, topic)
    for warning in label_set.warnings:
        _log.warning('%s', warning)
    names = _teachable(settings, label_set, has_labels=bool(labels))
    checks = {name: settings.checks[name] for name in names}
    folder = OutputFolder(output, 'teach', inputs_of(label_set.recordings, [*labels, *inputs]))
    pictures = [_picture_of(name) for name in names]
    folder.claim([PARAMS, *pictures, *(f'{name}.taught' for name in names)])
    # The model is tried on the checks whose doubts it would decide.
    to_try = [name for name in names if labels and checks[name].second_opinion]
    hint = _WITHOUT_MODEL if labels else ''
    with ExitStack() as stack:
        encoder = stack.enter_context(closing(CachedEncoder(settings)))
        model = _make_model(settings, hint) if to_try or not labels else None
        if model:
            stack.callback(model.close)
        footage = Footage(label_set.recordings, checks, encoder, progress)
        lessons = lessons_from_labels(label_set, footage) if labels else []

        # A picture that is not drawn again goes, since it showed an earlier check's mistakes.
        draft = stack.enter_context(folder.replacing(last=[*pictures, PARAMS], keep_others=True))
        backend = model and stack.enter_context(_cached(model, folder.path, settings, hint))
        if backend and not labels:
            lessons = lessons_from_model(footage, backend, max_labels, seed, progress)
        else:
            lessons = [shortened(lesson, footage, max_labels, seed) for lesson in lessons]
        results = learn(lessons, footage, progress)
        problems = [text for each in label_set.recordings for text in each.problems()]
        for problem in problems:
            _log.warning('%s', problem)
        trials = {}
        if backend and to_try:
            doubting = [result for result in results if result.lesson.name in to_try]
            trials = try_the_model(doubting, backend, progress)
        _write(draft, settings, results, trials)
    return Teaching(
        params_file=folder.path / PARAMS,
        questions={name: check.question for name, check in checks.items()},
        notes={
            each.lesson.name: wording.notes(
                each.lesson,
                each.quality,
                trials.get(each.lesson.name),
                picture=folder.path / _picture_of(each.lesson.name),
            )
            for each in results
        },
        problems=problems,
    )


def _picture_of(check: str) -> str:
    return f'{check}.mistakes.jpg'


def _teachable(settings: Settings, labels: LabelSet, has_labels: bool) -> list[str]:
    """Return the checks that have a camera, and with a labels file, a label."""
    cameras = [camera for each in labels.recordings for camera in each.cameras.values()]
    checks = settings.checks
    wanted = [n for n in settings.check_names if not (checks[n].about or checks[n].is_detected)]
    if not wanted:
        raise InputError(
            'There is no check to teach. One that a detector answers, or that is about another, '
            'needs no teaching.'
        )
    names = []
    for name in wanted:
        if not any(name in camera.checks for camera in cameras):
            _log.warning(
                'The check %s has no camera in these recordings, so it is not taught.', name
            )
        elif has_labels and not labels.about(name):
            _log.warning(
                'The check %s has no label that fits these recordings, so it is not taught.', name
            )
        else:
            names.append(name)
    if not names:
        raise InputError(
            "No check can be taught. See the labels' columns check, source and topic."
        )
    return names


def _make_model(settings: Settings, hint: str) -> Backend:
    """Return the model, which is not loaded yet. A missing one fails before any slow work."""
    try:
        return OfflineBackend(replace(settings, local_fallback=False), is_needed=True)
    except InputError as error:
        raise InputError(f'{error}\n{hint}'.strip()) from None


@contextmanager
def _cached(model: Backend, folder: Path, settings: Settings, hint: str) -> Iterator[Backend]:
    """Keep the model's answers in the output folder, so that a rerun asks nothing again."""
    try:
        with closing(Cached(model, folder / 'cache.sqlite', settings)) as backend:
            yield backend
            for warning in backend.warnings:
                _log.warning('%s', warning)
    except BackendError as error:
        raise BackendError(f'{error} Run this again to go on from here. {hint}'.strip()) from None


def _write(
    draft: Path, settings: Settings, results: Sequence[Fit], trials: Mapping[str, Trial]
) -> None:
    updates: dict[str, object] = {}
    fingerprints = fingerprints_of([result.lesson.labels.keys() for result in results])
    for result, taught_on in zip(results, fingerprints, strict=True):
        name = result.lesson.name
        file = draft / f'{name}.taught'
        file.write_bytes(to_bytes(replace(result.taught, taught_on=taught_on)))
        if isinstance(result.quality, ThingFigure):
            (draft / _picture_of(name)).write_bytes(mistakes_picture(result.quality))
        trial = trials.get(name)
        if trial and not trial.helps:
            updates[f'checks.{name}.second_opinion'] = False
        elif trial and trial.threshold is not None:
            updates[f'checks.{name}.threshold'] = trial.threshold
        updates[f'checks.{name}.taught'] = str(file)
        updates[f'checks.{name}.taught_threshold'] = None
    write_params(draft / PARAMS, changed(settings, updates), _HEADING)
