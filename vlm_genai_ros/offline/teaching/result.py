"""What comes of teaching one check, and what that needs at least."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.recordings.index import IndexedFrame, spread
from vlm_genai_ros.scout.taught import Taught, answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

FEWEST_OF_EACH = 3


@dataclass
class Trained:
    """`labels` are the frames that taught it, and `notes` are for the user."""

    name: str
    taught: Taught
    labels: Mapping[IndexedFrame, str]
    notes: list[str]
    # New values for the parameters under `checks.<name>`.
    parameters: dict[str, object] = field(default_factory=dict)
    # With points: the frames that were hardest for it, each with the model's crop.
    crops: Mapping[IndexedFrame, tuple[float, ...]] = field(default_factory=dict)


def need_every_answer(
    name: str,
    check: Check,
    found: Iterable[str],
    whose: str,
    fix: str,
    fewest: int = FEWEST_OF_EACH,
) -> None:
    """Refuse to teach a check that has too few examples of some answer."""
    counts = Counter(found)
    if lacking := [answer for answer in answers_of(check) if counts[answer] < fewest]:
        raise InputError(
            f'For the check {name}, {whose} have {counted(counts.elements(), check)}, and it '
            f'needs {FEWEST_OF_EACH} of each. Add frames where the answer is '
            f'{" and where it is ".join(lacking)}: {fix}.'
        )


def counted(found: Iterable[str], check: Check) -> str:
    """Say how many there are of each answer."""
    counts = Counter(found)
    *others, last = (f'{counts[answer]} {answer}' for answer in answers_of(check))
    return f'{", ".join(others)} and {last}'


def thinned(labels: Mapping[IndexedFrame, str], most: int) -> dict[IndexedFrame, str]:
    """Return at most so many, evenly spaced. Rare answers lose theirs last."""
    by_answer: dict[str, list[IndexedFrame]] = {}
    for frame, answer in labels.items():
        by_answer.setdefault(answer, []).append(frame)
    kept: set[IndexedFrame] = set()
    for done, frames in enumerate(sorted(by_answer.values(), key=len)):
        if room := (most - len(kept)) // (len(by_answer) - done):
            kept |= set(spread(frames, room))
    return {frame: answer for frame, answer in labels.items() if frame in kept}
