"""Tries the model on some labelled frames, to see whether it should decide the scout's doubts."""

from collections.abc import Sequence

from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.learning import Learnt
from vlm_genai_ros.offline.teaching.lesson import thinned
from vlm_genai_ros.offline.teaching.model_answers import Trial, ask_model, trial_of
from vlm_genai_ros.pipeline.answering.backend import Backend

# Frames of a check without points. The model takes seconds for each.
_MOST_TO_TRY = 30


def try_the_model(
    results: Sequence[Learnt], backend: Backend, progress: Progress
) -> dict[str, Trial]:
    """Return how the model did on each check."""
    wanted: dict[IndexedFrame, list[str]] = {}
    crops: dict[IndexedFrame, dict[str, tuple[float, ...]]] = {}
    for result in results:
        name = result.lesson.name
        for frame in list(result.crops) or _frames_to_try(result, shared=list(wanted)):
            wanted.setdefault(frame, []).append(name)
        for frame, crop in result.crops.items():
            crops.setdefault(frame, {})[name] = crop
    with progress('Trying the model', len(wanted)) as on_frame:
        said = ask_model(backend, wanted, on_frame, crops)
    lessons = [result.lesson for result in results]
    return {lesson.name: trial_of(said[lesson.name], lesson.labels) for lesson in lessons}


def _frames_to_try(result: Learnt, shared: Sequence[IndexedFrame]) -> list[IndexedFrame]:
    """Return frames of each answer. Another check on a frame is cheap, so `shared` go first."""
    labels = result.lesson.labels
    chosen = thinned({frame: labels[frame] for frame in shared if frame in labels}, _MOST_TO_TRY)
    of_each = _MOST_TO_TRY // len(result.taught.answers)
    for answer in result.taught.answers:
        room = of_each - list(chosen.values()).count(answer)
        if room > 0:
            others = [f for f, own in labels.items() if own == answer and f not in chosen]
            chosen |= dict.fromkeys(spread(others, room), answer)
    return list(chosen)
