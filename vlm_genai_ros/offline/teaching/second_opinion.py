"""Tries the model on some labelled frames, to see whether it should decide the scout's doubts."""

from collections.abc import Sequence

from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.imaging.close_ups import close_up
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.lesson import thinned
from vlm_genai_ros.offline.teaching.marked import pictures_of
from vlm_genai_ros.offline.teaching.model_answers import Trial, ask_model, trial_of
from vlm_genai_ros.pipeline.answering.backend import Backend

# Frames of a check without points. The model takes seconds for each.
_MOST_TO_TRY = 30


def try_the_model(
    results: Sequence[Fit], backend: Backend, progress: Progress
) -> dict[str, Trial]:
    """Return how the model did on each check."""
    wanted: dict[IndexedFrame, list[str]] = {}
    truth = {}
    for fit in results:
        name = fit.lesson.name
        truth[name] = {frame: case.answer for frame, case in fit.hard_cases.items()}
        if not fit.lesson.marking:
            truth[name] = _frames_to_try(fit, shared=list(wanted))
        for frame in truth[name]:
            wanted.setdefault(frame, []).append(name)
    crops = {
        frame: {
            fit.lesson.name: close_up(
                fit.hard_cases[frame].box, rgb.shape[1::-1], fit.taught.has_outlines
            )
            for fit in results
            if frame in fit.hard_cases
        }
        for frame, rgb in pictures_of({frame for fit in results for frame in fit.hard_cases})
    }
    with progress('Trying the model', len(wanted)) as on_frame:
        said = ask_model(backend, wanted, on_frame, crops)
    of_things = [fit.lesson.name for fit in results if fit.lesson.marking]
    return {
        name: trial_of(said.get(name, {}), labels, is_of_things=name in of_things)
        for name, labels in truth.items()
    }


def _frames_to_try(result: Fit, shared: Sequence[IndexedFrame]) -> dict[IndexedFrame, str]:
    """Return frames of each answer. Another check on a frame is cheap, so `shared` go first."""
    labels = result.lesson.labels
    chosen = thinned({frame: labels[frame] for frame in shared if frame in labels}, _MOST_TO_TRY)
    of_each = _MOST_TO_TRY // len(result.taught.answers)
    for answer in result.taught.answers:
        room = of_each - list(chosen.values()).count(answer)
        if room > 0:
            others = [f for f, own in labels.items() if own == answer and f not in chosen]
            chosen |= dict.fromkeys(spread(others, room), answer)
    return chosen
