"""Tells the user where a run makes less use of the labels than they would think."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import RunScores
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.offline.labels.reading import TEACH, Label
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.settings.fields import Settings

# A label's file and line.
_Row = tuple[Path, int]


def refuse_unless_any_fits(run: str, labels: LabelSet, settings: Settings) -> None:
    """Raise `InputError` if the run would have nothing to score."""
    cameras = (camera for each in labels.recordings for camera in each.cameras.values())
    if not any(camera.checks for camera in cameras):
        raise InputError(f'{run} has no check to score. Set check_names.')
    fitting = [label for check in settings.check_names for label in labels.about(check)]
    if any(label.use != TEACH for label in fitting):
        return
    reasons = labels.warnings
    if fitting:
        hint = 'Those marked teach are never scored: empty their use column, or label others.'
        reasons = [hint, *reasons]
    raise InputError(f'No label fits {run}. {" ".join(reasons)}')


def warn_of_unused(run: str, labels: LabelSet, tracks: Sequence[Track], chunk_size: int) -> None:
    """Have `labels` name the rows that no answer was held against, on any camera."""
    rows: dict[_Row, Label] = {}
    sampled: set[_Row] = set()
    usable: set[_Row] = set()
    for track in tracks:
        sampled_times = _times(track.observations)
        scored_times = _times(track.scored)
        for label in track.labels.rows:
            row = (label.origin, label.line)
            rows[row] = label
            is_frame = label.start == label.end
            # A frame that taught, or on which the labels disagree, is reported elsewhere.
            is_excused = is_frame and not track.labels.of([label.start])
            if is_excused or _holds_one(label, sampled_times):
                sampled.add(row)
            if is_excused or not is_frame or _holds_one(label, scored_times):
                usable.add(row)

    too_short = rows.keys() - usable if chunk_size > 1 else set()
    labels.warn(
        [label for row, label in rows.items() if row in too_short],
        'one frame cannot score a longer chunk. Set chunk_size to 1, or label stretches.',
    )
    labels.warn(
        [label for row, label in rows.items() if row not in sampled and row not in too_short],
        f'no sampled frame is in range, in the run {run}.',
    )


def teaching_warnings(
    run: RunScores, labels: LabelSet, tracks: Sequence[Track], scout: LocalScout | None
) -> list[str]:
    """Say of each taught check what is left out of its score, or if too little may be."""
    texts = []
    for name, figures in run.checks.items():
        if not scout or name not in scout.taught:
            continue
        if figures.teaching_chunks and not figures.chunks:
            texts.append(
                f'{run.name}: every labelled frame taught {name}, or is beside one that did, so '
                'none is scored. Label another recording.'
            )
        elif not scout.taught[name].taught_on and not all(x.use for x in labels.about(name)):
            texts.append(
                f'{run.name}: the file of {name} does not say which frames taught it. If these '
                'did, its figures are too good. Teach it again to be sure.'
            )
        own = (track for track in tracks if track.check == name)
        if left_out := sum(len(track.labels.events_that_taught()) for track in own):
            texts.append(
                f'{run.name}: {left_out} of the {left_out + figures.events} labelled events of '
                f'{name} are left out, because their frames or the next ones taught it.'
            )
    return texts


def box_warnings(run: str, tracks: Sequence[Track]) -> list[str]:
    """Name the checks whose labelled boxes go unused."""
    unused = (track.check for track in tracks if track.labels.boxed and not track.gives_boxes)
    return [
        f'{run}: the labels of {name} have boxes, but it gives none, so it is scored and compared '
        'on whole frames. Teach it with boxes to get figures over things.'
        for name in dict.fromkeys(unused)
    ]


def _times(observations: Iterable[Observation]) -> list[float]:
    return sorted(time for observation in observations for time in observation.times)


def _holds_one(label: Label, times: Sequence[float]) -> bool:
    first = bisect_left(times, label.start - SLACK)
    return first < len(times) and label.covers(times[first])
