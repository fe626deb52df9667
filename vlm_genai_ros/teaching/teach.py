"""Teaches every check of some settings from recordings, and writes the results into a folder."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.evaluation.cache import Cached
from vlm_genai_ros.evaluation.feed import feeds_of
from vlm_genai_ros.evaluation.labels import SCORE, Label, read_labels
from vlm_genai_ros.evaluation.matching import implied_topic, labels_for
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.settings.configuration import changed
from vlm_genai_ros.settings.fields import LOCAL, Settings
from vlm_genai_ros.settings.params_file import write_params
from vlm_genai_ros.teaching.fitting import texts_of
from vlm_genai_ros.teaching.footage import Footage, embeddings_of, spread
from vlm_genai_ros.teaching.from_labels import frames_to_try, learn_from_labels, try_the_model
from vlm_genai_ros.teaching.from_model import DEFAULT_LABELS, learn_from_model
from vlm_genai_ros.teaching.labelled import LabelledFrames
from vlm_genai_ros.teaching.lesson import Lesson, Pupil, need_every_answer

_log = logging.getLogger(__name__)
_BACKGROUND = 600
PARAMS = 'params.yaml'
_MARK = '# Written by vlm-genai teach, which replaces it each time.'


@dataclass(frozen=True)
class Course:
    """What to teach from. `max_labels` bounds the frames of each check whose label is used."""

    sources: Sequence[str]
    settings: Settings
    output: Path
    labels: str | Path | None = None
    max_labels: int | None = None
    topic: str | None = None
    seed: int = 0


def teach(course: Course, progress: Progress = silently) -> list[Lesson]:
    """Write `<check>.taught` and `params.yaml`. After a kill, a rerun repeats no slow work."""
    settings = course.settings
    if not settings.check_names:
        raise InputError('There is no check to teach. Set check_names and checks.<name>.question.')
    if course.max_labels is not None and course.max_labels < 2:
        raise InputError('--max-labels must be at least 2.')
    params = course.output / PARAMS
    if params.exists() and not params.read_bytes().startswith(_MARK.encode()):
        raise InputError(
            f'teach would replace {params}, which it did not write. Use another --output.'
        )
    choices = {name: settings.checks[name].choices for name in settings.check_names}
    labels = read_labels(course.labels, choices) if course.labels else None
    topic = course.topic or implied_topic(labels or (), settings)
    feeds = feeds_of(course.sources, settings, topic)
    with closing(CachedEncoder(settings)) as encoder:
        footage = [Footage(feed, camera, encoder) for feed in feeds for camera in feed.topics]
        groups = _by_footage(settings, footage, labels)
        names = [name for group in groups.values() for name in group]
        tried = [name for name in names if settings.checks[name].second_opinion]
        course.output.mkdir(parents=True, exist_ok=True)
        with _model(course, needed=labels is None or bool(tried)) as backend:
            for each in dict.fromkeys(each for group in groups for each in group):
                _scan(each, progress)
            lessons = []
            for own, group in groups.items():
                lessons += _teach_group(course, own, group, labels, len(names), backend, progress)
            if labels and backend:
                doubting = [lesson for lesson in lessons if lesson.name in tried]
                wanted = frames_to_try(doubting)
                with progress('Trying the model', len(wanted)) as on_frame:
                    try_the_model(doubting, wanted, backend, on_frame)
    _write(course, lessons)
    return lessons


def _by_footage(
    settings: Settings, footage: Sequence[Footage], labels: Sequence[Label] | None
) -> dict[tuple[Footage, ...], list[str]]:
    """Return the checks that can be taught, grouped by their cameras. Bad labels fail early."""
    groups: dict[tuple[Footage, ...], list[str]] = {}
    cameras = settings.active_cameras()
    for name in settings.check_names:
        own = tuple(each for each in footage if name in cameras[each.camera].checks)
        rows = [row for f in own for row in labels_for(labels or (), f.feed, f.camera, name)]
        if not own or (labels and not rows):
            lacks = 'label that fits these recordings' if own else 'camera in these recordings'
            _log.warning('The check %s has no %s, so it is not taught.', name, lacks)
            continue
        if labels:
            found = {row.answer for row in rows if row.use != SCORE}
            fix = 'vlm-genai label finds them'
            need_every_answer(name, settings.checks[name], found, 'the teaching labels', fix)
        groups.setdefault(own, []).append(name)
    if not groups:
        raise InputError(
            "No check can be taught. See the labels' columns check, source and topic."
        )
    return groups


@contextmanager
def _model(course: Course, needed: bool) -> Iterator[Backend | None]:
    if not needed:
        yield None
        return
    without = ' With checks.<name>.second_opinion:=false, teach needs no model.'
    without *= bool(course.labels)
    try:
        model = Patient(make_backend(replace(course.settings, local_fallback=False)))
    except InputError as error:
        raise InputError(f'{error}\n{without.strip()}'.strip()) from None
    try:
        with closing(Cached(model, course.output / 'cache.sqlite')) as backend:
            yield backend
            if backend.trouble:
                _log.warning('%s', backend.trouble)
    except BackendError as error:
        raise BackendError(f'{error} Run this again to go on from here.{without}') from None


def _scan(footage: Footage, progress: Progress) -> None:
    feed = footage.feed
    with progress(f'Scouting {Path(feed.name).name}', feed.expected_frames) as on_frame:
        if not list(footage.scan(on_frame)):
            raise InputError(f'{feed.name} has no frame that can be read.')
    for loss in feed.losses:
        _log.warning('%s: %s', feed.name, loss)
    if footage.refused_frames:
        _log.warning('%s: %d frames could not be read.', feed.name, footage.refused_frames)


def _teach_group(
    course: Course,
    footage: Sequence[Footage],
    names: Sequence[str],
    labels: Sequence[Label] | None,
    among: int,
    backend: Backend | None,
    progress: Progress,
) -> list[Lesson]:
    shots = [shot for each in footage for shot in each.shots]
    background, encoder = embeddings_of(spread(shots, _BACKGROUND)), footage[0].encoder
    checks = {name: course.settings.checks[name] for name in names}
    # All at once, since each new text loads the text tower.
    encoder.embed_texts([text for check in checks.values() for text in texts_of(check)])
    pupils = [Pupil(name, check, encoder, background) for name, check in checks.items()]
    most, seed = course.max_labels, course.seed
    if labels is None and backend:
        most = min(most or DEFAULT_LABELS, len(shots))
        with progress('The model labels', most) as on_frame:
            return learn_from_model(pupils, shots, backend, most, among, seed, on_frame)
    lessons = []
    with progress('Fitting', len(pupils)) as on_check:
        for pupil in pupils:
            frames = LabelledFrames(pupil.name, labels or (), footage)
            lessons.append(learn_from_labels(pupil, frames, most, among, seed))
            on_check()
    return lessons


def _write(course: Course, lessons: Sequence[Lesson]) -> None:
    """Write all files aside first, so that a kill or a full disk leaves the earlier ones whole."""
    folder, settings, drafts = course.output.resolve(), course.settings, {}
    updates: dict[str, object] = {}
    for lesson in lessons:
        path = folder / f'{lesson.name}.taught'
        drafts[path] = path.with_name(f'.{path.name}.partial')
        drafts[path].write_bytes(lesson.taught.to_bytes())
        own = {**lesson.parameters, 'taught': str(path)}
        updates |= {f'checks.{lesson.name}.{key}': value for key, value in own.items()}
    drafts[folder / PARAMS] = folder / f'.{PARAMS}.partial'
    for name in ('scout_model', 'local_model_path', *['model_path'] * (settings.backend == LOCAL)):
        if (given := getattr(settings, name)) and Path(given).is_dir():
            updates[name] = str(Path(given).resolve())
    write_params(drafts[folder / PARAMS], changed(settings, updates), _MARK)
    for path, draft in drafts.items():
        draft.replace(path)
