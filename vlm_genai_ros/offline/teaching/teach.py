"""Teaches every check of some settings from recordings, and writes the results into a folder."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import SCORE
from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.fingerprints import fingerprints_of
from vlm_genai_ros.offline.recordings.recording import inputs_of
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.offline.teaching.from_labels import frames_to_try, try_the_model
from vlm_genai_ros.offline.teaching.result import FEWEST_OF_EACH, Trained, need_every_answer
from vlm_genai_ros.offline.teaching.training import Training
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.taught_file import to_bytes
from vlm_genai_ros.settings.configuration import changed
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import write_params

_log = logging.getLogger(__name__)
PARAMS = 'params.yaml'
_MARK = '# Written by vlm-genai teach, which replaces it each time.'


@dataclass(frozen=True)
class Teaching:
    """The file that starts a node with the taught checks, and by check, how teaching went."""

    params_file: Path
    questions: dict[str, str]
    notes: dict[str, list[str]]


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
    folder = _folder(output, names, inputs_of(label_set.recordings, [*labels, *inputs]))
    tried = [name for name in names if settings.checks[name].second_opinion]
    with (
        closing(CachedEncoder(settings)) as encoder,
        folder.replacing(last=[PARAMS], keep_others=True) as draft,
        _model(settings, folder.path, bool(labels), needed=not labels or bool(tried)) as backend,
    ):
        checks = {name: settings.checks[name] for name in names}
        training = Training(checks, label_set, encoder, max_labels, seed, progress)
        results = (
            training.from_model(backend) if backend and not labels else training.from_labels()
        )
        for problem in (
            each for recording in label_set.recordings for each in recording.problems()
        ):
            _log.warning('%s', problem)
        if labels and backend:
            doubting = [result for result in results if result.name in tried]
            wanted = frames_to_try(doubting)
            with progress('Trying the model', len(wanted)) as on_frame:
                try_the_model(doubting, wanted, backend, on_frame)
        _write(draft, settings, results)
    return Teaching(
        folder.path / PARAMS,
        {result.name: result.taught.question for result in results},
        {result.name: result.notes for result in results},
    )


def _folder(path: str | Path, names: Sequence[str], is_input: IsInput) -> OutputFolder:
    folder = OutputFolder(path, 'teach', is_input)
    params = folder.path / PARAMS
    if params.is_file() and params.read_bytes().startswith(_MARK.encode()):
        folder.adopt([PARAMS, *(file.name for file in folder.path.glob('*.taught'))])
    folder.claim([PARAMS, *(f'{name}.taught' for name in names)])
    return folder


def _teachable(settings: Settings, labels: LabelSet, has_labels: bool) -> list[str]:
    """Return the checks that can be taught. Bad labels fail here, before any slow work."""
    names = []
    for name in settings.check_names:
        own = any(name in c.checks for each in labels.recordings for c in each.cameras.values())
        rows = labels.about(name)
        if not own or (has_labels and not rows):
            lacks = 'label that fits these recordings' if own else 'camera in these recordings'
            _log.warning('The check %s has no %s, so it is not taught.', name, lacks)
            continue
        if has_labels:
            # One row can be a long range, so the frames are counted later.
            found = (row.answer for row in rows if row.use != SCORE)
            fix = 'vlm-genai label finds them'
            need_every_answer(name, settings.checks[name], found, 'the teaching labels', fix, 1)
        names.append(name)
    if not names:
        raise InputError(
            "No check can be taught. See the labels' columns check, source and topic."
        )
    return names


@contextmanager
def _model(
    settings: Settings, folder: Path, has_labels: bool, needed: bool
) -> Iterator[Backend | None]:
    if not needed:
        yield None
        return
    without = ' With checks.<name>.second_opinion:=false, teach needs no model.' * has_labels
    try:
        model = OfflineBackend(replace(settings, local_fallback=False), is_needed=True)
    except InputError as error:
        raise InputError(f'{error}\n{without.strip()}'.strip()) from None
    try:
        with closing(Cached(model, folder / 'cache.sqlite', settings)) as backend:
            yield backend
            for warning in backend.warnings:
                _log.warning('%s', warning)
    except BackendError as error:
        raise BackendError(f'{error} Run this again to go on from here.{without}') from None


def _write(draft: Path, settings: Settings, results: Sequence[Trained]) -> None:
    updates: dict[str, object] = {}
    known = fingerprints_of([result.labels.keys() for result in results])
    for result, taught_on in zip(results, known, strict=True):
        file = f'{result.name}.taught'
        (draft / file).write_bytes(to_bytes(replace(result.taught, taught_on=taught_on)))
        own = {**result.parameters, 'taught': str(draft / file), 'taught_threshold': None}
        updates |= {f'checks.{result.name}.{key}': value for key, value in own.items()}
    write_params(draft / PARAMS, changed(settings, updates), _MARK)
