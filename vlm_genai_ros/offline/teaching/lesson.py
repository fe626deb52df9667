"""What one check is taught from, and what that needs at least."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from vlm_genai_ros.offline.labels.marks import Mark, are_all
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.scout.locator import USUAL_PATCHES
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# Frames of each answer, and frames with a point or a box.
# With fewer, a head learns those pictures and not the thing.
FEWEST_OF_EACH = 3
# Frames with their answers, in recorded order.
Answers = Mapping[IndexedFrame, str]


class Origin(Enum):
    """Where a lesson's labels come from, which decides what its figure means."""

    FILE = auto()
    # With `--max-labels`, the frames of the file that were likely to teach most.
    CHOSEN_FROM_FILE = auto()
    MODEL = auto()


@dataclass(frozen=True)
class Marking:
    """Where the things are in some frames. `absent` is the answer without any, if there is one."""

    marks: Mapping[IndexedFrame, Sequence[Mark]]
    absent: str
    # Whether outlines are learnt. If not, a box counts as a point in its middle.
    has_boxes: bool = False
    # About so many patches is a frame cut into.
    patches: int = USUAL_PATCHES

    def of(self, frame: IndexedFrame) -> Sequence[Mark]:
        """Return the things that are marked in a frame."""
        return self.marks.get(frame, ())

    def boxed(self, frames: Iterable[IndexedFrame]) -> list[IndexedFrame]:
        """Return those of the frames that have boxes."""
        return [frame for frame in frames if are_all(self.of(frame))]


@dataclass(frozen=True)
class Lesson:
    """The `labels` teach the check. Those for `scoring` are the user's rows marked score."""

    name: str
    check: Check
    labels: Answers
    scoring: Answers = field(default_factory=dict)
    # With this, the check learns what the thing looks like, and without it, the whole view.
    marking: Marking | None = None
    origin: Origin = Origin.FILE
    has_unused_points: bool = False

    @property
    def lacks(self) -> dict[str, int]:
        """How many more of each answer it needs: things if it has boxes, and else frames."""
        if not (self.marking and self.marking.has_boxes):
            return lacking(self.check, self.labels.values())
        things = (mark.answer for frame in self.labels for mark in self.marking.of(frame))
        lacks = lacking(self.check, things)
        lacks.pop(self.marking.absent, None)
        return lacks


def lacking(check: Check, found: Iterable[str], fewest: int = FEWEST_OF_EACH) -> dict[str, int]:
    """Return the answers that have too few frames, each with how many more it needs."""
    counts = Counter(found)
    return {a: fewest - counts[a] for a in answers_of(check) if counts[a] < fewest}


def thinned(labels: Answers, most: int) -> dict[IndexedFrame, str]:
    """Return at most so many, evenly spaced. Rare answers lose theirs last."""
    by_answer: dict[str, list[IndexedFrame]] = {}
    for frame, answer in labels.items():
        by_answer.setdefault(answer, []).append(frame)
    kept: set[IndexedFrame] = set()
    for done, frames in enumerate(sorted(by_answer.values(), key=len)):
        room = (most - len(kept)) // (len(by_answer) - done)
        if room:
            kept |= set(spread(frames, room))
    return {frame: answer for frame, answer in labels.items() if frame in kept}
