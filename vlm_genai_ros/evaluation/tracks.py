"""One check's labels and answers on one camera of one source."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.evaluation.labels import SLACK, Label, within

Range = tuple[float, float]
SCOUT, MODEL, NOBODY = 'scout', 'model', 'nobody'


class Ranges:
    """Ranges of time, in order. Those that touch are one."""

    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in sorted(ranges):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def __iter__(self) -> Iterator[Range]:
        return zip(self._starts, self._ends, strict=True)

    def __contains__(self, time: float) -> bool:
        return self.meet(time, time)

    def seconds_outside(self, other: 'Ranges') -> float:
        """Return how long they last, less what they share with the others."""
        both = Ranges([*self, *other])
        return max(sum(b - a for a, b in both) - sum(b - a for a, b in other), 0.0)

    def meet(self, start: float, end: float) -> bool:
        """Say whether any of them shares a time with this range."""
        last = bisect_right(self._starts, end + SLACK) - 1
        return last >= 0 and self._ends[last] + SLACK >= start


@dataclass(slots=True, eq=False)
class Observation:
    """One chunk's answer to one check. Times are seconds from the stream's first frame."""

    times: Sequence[float]
    answer: str
    state: str
    # When the robot would have had the answer. Replay has it at once.
    known_at: float
    truth: str | None = None
    note: str = ''
    probability: float | None = None
    probabilities: Mapping[str, float] | None = None
    by: str = MODEL
    thumbnails: Sequence[bytes] = ()

    @property
    def time(self) -> float:
        """The time of its last frame."""
        return self.times[-1]

    @property
    def is_mistake(self) -> bool:
        """Whether it is scored, and not right."""
        return self.truth is not None and self.answer != self.truth


@dataclass(eq=False)
class Track:
    """Its labels are fixed when it is made. `stream` is its name for people."""

    stream: str
    labels: Sequence[Label]
    duration: float = 0.0
    replayed: list[Observation] = field(default_factory=list)
    live: list[Observation] = field(default_factory=list)
    # Answers about singly labelled frames that the run did not sample.
    extra: list[Observation] = field(default_factory=list)
    # Events that labels of single frames add up to.
    joined: Sequence[Label] = ()
    # The times that taught a check, which no figure may come from.
    kept_out: Ranges = field(default_factory=Ranges)
    # For each audit, whether the model agreed with the scout.
    audits: list[bool] = field(default_factory=list)
    choices: Sequence[str] = ()
    is_taught: bool = False
    # The source and topic, which are the same in every run.
    key: tuple[str, str] = ('', '')
    # The names of a folder's pictures.
    files: Sequence[str] = ()

    @property
    def answers(self) -> Sequence[str]:
        """The possible answers."""
        return self.choices or (YES, NO)

    @property
    def observations(self) -> list[Observation]:
        """Every answer of replay, the extra ones included, in order of time."""
        return sorted([*self.replayed, *self.extra], key=lambda observation: observation.time)

    @property
    def scored(self) -> list[Observation]:
        """The observations that have a truth."""
        return [observation for observation in self.observations if observation.truth]

    @cached_property
    def labelled(self) -> dict[str, Ranges]:
        """The times with each answer, single frames included."""
        return self._by_answer(self.labels)

    def label_at(self, time: float) -> str | None:
        """Return the one answer that the labels give for a time."""
        found = [answer for answer, ranges in self.labelled.items() if time in ranges]
        return found[0] if len(found) == 1 else None

    def truth(self, times: Sequence[float]) -> str | None:
        """Return the label that all these times share. A chunk across a boundary has none."""
        found = {None if time in self.kept_out else self.label_at(time) for time in times}
        return found.pop() if len(found) == 1 else None

    def ranges(self, answer: str) -> list[Range]:
        """Return the recorded stretches with this label. A lone frame has no known extent."""
        return [
            (start, min(end, self.duration))
            for start, end in self._lasting[answer]
            if within(start, 0, self.duration)
        ]

    def events(self) -> list[tuple[float, float, str]]:
        """Return each range labelled yes or with a choice, unless it taught the check."""
        return sorted(
            (start, end, answer)
            for answer in self.choices or (YES,)
            for start, end in self.ranges(answer)
            if not (self.is_taught and self.kept_out.meet(start, end))
        )

    def place(self, time: float) -> str:
        """Say where a frame is: by its file's name, or else by its time."""
        index = round(time)
        if 0 <= index < len(self.files):
            name = self.files[index]
            return self.stream if self.stream.endswith(name) else f'{self.stream}/{name}'
        return f'{self.stream} at {time:.2f} s'

    @cached_property
    def _lasting(self) -> dict[str, Ranges]:
        return self._by_answer([*(x for x in self.labels if x.end > x.start), *self.joined])

    def _by_answer(self, labels: Sequence[Label]) -> dict[str, Ranges]:
        return {
            answer: Ranges((x.start, x.end) for x in labels if x.answer == answer)
            for answer in self.answers
        }
