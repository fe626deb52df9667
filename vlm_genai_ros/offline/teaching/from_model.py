"""Makes each check's lesson with no labels file: the large model does the labelling."""

from collections.abc import Callable, Sequence

from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.choosing import MAX_CANDIDATES, choose, rank_whole_views
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import Lesson, Origin
from vlm_genai_ros.offline.teaching.model_answers import ask_model
from vlm_genai_ros.pipeline.answering.backend import Backend

# Frames that the model is asked about. It takes seconds for each, so this takes some minutes.
DEFAULT_LABELS = 120
# The share of the frames that has been asked after each round. Only the last goes by doubt, since
# the frames that the scout doubts are those that the model labels worst.
_ROUNDS = (0.75, 1.0)


def lessons_from_model(
    footage: Footage, backend: Backend, most: int | None, seed: int, progress: Progress
) -> list[Lesson]:
    """Ask the model about at most so many frames. Checks that share cameras share the frames."""
    groups: dict[tuple[IndexedFrame, ...], list[str]] = {}
    for name in footage.checks:
        groups.setdefault(tuple(footage.frames(name)), []).append(name)
    lessons = []
    for frames, names in groups.items():
        # This has a progress bar of its own, which must end before the next starts.
        footage.background(names[0])
        count = min(most or DEFAULT_LABELS, len(frames))
        candidates = footage.embeddings.embed(spread(frames, max(MAX_CANDIDATES, count)))
        with progress('The model labels', count) as on_frame:
            lessons += _ask_in_rounds(
                names,
                candidates,
                footage=footage,
                backend=backend,
                most=count,
                seed=seed,
                on_frame=on_frame,
            )
    return lessons


def _ask_in_rounds(
    names: Sequence[str],
    frames: Sequence[IndexedFrame],
    *,
    footage: Footage,
    backend: Backend,
    most: int,
    seed: int,
    on_frame: Callable[[], object],
) -> list[Lesson]:
    """The checks take turns to choose, and the model answers all of them about each frame."""
    embeddings = footage.embeddings.of(frames)
    said: dict[str, dict[IndexedFrame, str]] = {name: {} for name in names}
    asked: list[IndexedFrame] = []
    for share in _ROUNDS:
        first_new = len(asked)
        for done, name in enumerate(names):
            fitter = footage.fitter(name)
            rankings = rank_whole_views(fitter, frames, fitter.views(embeddings), said[name])
            count = (round(share * most) - len(asked)) // (len(names) - done)
            asked += choose(frames, rankings, asked=asked, count=count, seed=seed)
        wanted = dict.fromkeys(asked[first_new:], names)
        for name, answers in ask_model(backend, wanted, on_frame).items():
            said[name] |= {
                frame: each.answer for frame, each in answers.items() if each.answer != UNKNOWN
            }
    return [
        Lesson(
            name=name,
            check=footage.checks[name],
            labels={frame: said[name][frame] for frame in frames if frame in said[name]},
            origin=Origin.MODEL,
        )
        for name in names
    ]
