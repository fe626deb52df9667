"""What one check's labels say about one camera: each frame's answer and things, and events."""

import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from vlm_genai_ros.core.boxes import Box, Point, area, contains
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.marks import Mark, are_all, marks_of
from vlm_genai_ros.offline.labels.ranges import SLACK, Range, Ranges
from vlm_genai_ros.offline.labels.reading import TEACH, Label
from vlm_genai_ros.offline.labels.split import not_to_score
from vlm_genai_ros.offline.recordings.index import gaps

# People and spreadsheets round a frame's time, often to a tenth of a second.
ROUNDING_SECONDS = 0.1
# Half of the step between two frames, and a little more, since their stamps are not quite even.
_HALF_A_STEP = 0.51


class Truth:
    """The labels that score a check, on frames with these sorted `times`.

    For a taught check, `taught_on` has the times of the frames that its file remembers.
    Among `choices`, `absent` is the one that says that no thing is there, if there is one.
    """

    def __init__(
        self,
        labels: Sequence[Label],
        times: Sequence[float],
        choices: Sequence[str] = (),
        taught_on: Sequence[Range] | None = None,
        region: Box = (),
        absent: str = '',
    ) -> None:
        placed = [on_frame(x, times) if x.start == x.end else x for x in labels]
        teaching = [(x.start, x.end) for x in placed if x.use == TEACH]
        scoring = [label for label in placed if label.use != TEACH]
        self._region = region
        self._absent = absent if choices else NO
        # All the things of each frame that has boxes, by its time.
        self.boxed = _boxed(scoring)
        answers = {time: self._answer_of(marks) for time, marks in self.boxed.items()}
        self.rows = [
            replace(x, answer=answers[x.start]) if x.start in answers and (x.box or x.point) else x
            for x in scoring
        ]
        self.times = times
        self.choices = choices
        self.is_taught = taught_on is not None
        self.duration = max(times, default=0)
        # The times that no figure may come from.
        self.kept_out = Ranges(teaching)
        if taught_on is not None:
            self.kept_out = not_to_score([*teaching, *taught_on], times)
        self._gaps = gaps(times)

    @cached_property
    def labelled(self) -> dict[str, Ranges]:
        """The times with each answer, single frames included."""
        return self._by_answer(self.rows)

    def label_at(self, time: float) -> str | None:
        """Return the one answer that the labels give for a time."""
        found = [answer for answer, ranges in self.labelled.items() if time in ranges]
        return found[0] if len(found) == 1 else None

    def of(self, times: Sequence[float]) -> str | None:
        """Return the answer that a chunk is scored against. One across a boundary has none."""
        found = {None if time in self.kept_out else self.label_at(time) for time in times}
        return found.pop() if len(found) == 1 else None

    def things_at(self, time: float) -> tuple[Mark, ...] | None:
        """Return all the things in a scored frame, or None if the labels do not give them all."""
        answer = self.of([time])
        if answer is None:
            return None
        return self.boxed.get(time, () if answer == self._absent else None)

    def counts(self, point: Point) -> bool:
        """Say whether a thing with this centre is in the check's region."""
        return not self._region or contains(self._region, point)

    def ranges(self, answer: str) -> list[Range]:
        """Return the ranges with this answer, from where the camera could first see them."""
        found = []
        gap_ends = {end for _, end in self._gaps}
        for start, end in self._lasting[answer]:
            first = bisect_left(self.times, start - SLACK)
            if first == len(self.times):
                continue
            if self.times[first] in gap_ends:
                start = self.times[first]
            if start <= end + SLACK:
                found.append((start, max(min(end, self.duration), start)))
        return found

    def seconds_watched(self, answer: str) -> float:
        """Return the time with this answer that is scored, and in which frames came."""
        return Ranges(self.ranges(answer)).seconds_outside(Ranges([*self.kept_out, *self._gaps]))

    def events(self) -> list[tuple[float, float, str]]:
        """Return each range labelled yes or with a choice, unless it taught the check."""
        return [event for event in self._all_events() if not self._has_taught(event)]

    def events_that_taught(self) -> list[tuple[float, float, str]]:
        """Return the ranges that `events` leaves out, so that a report can say so."""
        return [event for event in self._all_events() if self._has_taught(event)]

    def _answer_of(self, marks: Sequence[Mark]) -> str:
        """Return a frame's own answer, which is that of its largest thing."""
        inside = [mark for mark in marks if self.counts(mark.point)]
        return max(inside, key=lambda mark: area(mark.target)).answer if inside else self._absent

    def _all_events(self) -> list[tuple[float, float, str]]:
        answers = self.choices or (YES,)
        return sorted((*each, answer) for answer in answers for each in self.ranges(answer))

    def _has_taught(self, event: tuple[float, float, str]) -> bool:
        start, end, _ = event
        return self.is_taught and self.kept_out.meet(start, end)

    @cached_property
    def _lasting(self) -> dict[str, Ranges]:
        return self._by_answer([*(x for x in self.rows if x.end > x.start), *self._joined()])

    def _joined(self) -> Iterator[Label]:
        """Yield a range for each row of frames that are labelled singly and alike.

        Its extent is known only if the frames on both sides have labels too. Rows with a `use`,
        and the named pictures of a folder, say nothing about time.
        """
        singles = {x.start: x for x in self.rows if x.start == x.end and not x.use and not x.file}
        labelled = Ranges((x.start, x.end) for x in self.rows)
        times = self.times
        answers = (singles[time].answer if time in singles else None for time in times)
        end = 0
        for answer, row in itertools.groupby(answers):
            start = end
            end += len(list(row))
            beside = (*times[max(start - 1, 0) : start], *times[end : end + 1])
            if answer and all(time in labelled for time in beside):
                yield replace(singles[times[start]], end=times[end - 1])

    def _by_answer(self, labels: Sequence[Label]) -> dict[str, Ranges]:
        return {
            answer: Ranges((x.start, x.end) for x in labels if x.answer == answer)
            for answer in self.choices or (YES, NO)
        }


def _boxed(labels: Sequence[Label]) -> dict[float, tuple[Mark, ...]]:
    by_time = defaultdict(list)
    for label in labels:
        by_time[label.start].append(label)
    marks = {time: marks_of(own) for time, own in by_time.items()}
    return {time: own for time, own in marks.items() if are_all(own)}


def reach_between(step: float) -> float:
    """Return the reach with which a label between frames this far apart goes to the nearer."""
    return max(_HALF_A_STEP * step, ROUNDING_SECONDS)


def covered(label: Label, times: Sequence[float], reach: float = ROUNDING_SECONDS) -> range:
    """Return the indices of the sorted times in a label's range, or else the nearest in reach."""
    first = bisect_left(times, label.start - SLACK)
    last = bisect_right(times, label.end + SLACK)
    if first < last:
        return range(first, last)
    beside = (index for index in (first - 1, first) if 0 <= index < len(times))
    distances = ((max(label.start - times[i], times[i] - label.end), i) for i in beside)
    distance, index = min(distances, default=(reach + 1, 0))
    return range(index, index + 1) if distance <= reach else range(0)


def on_frame(label: Label, times: Sequence[float]) -> Label:
    """Return the label of a single frame with that frame's exact time, if there is one."""
    found = covered(label, times)
    return replace(label, start=times[found[0]], end=times[found[0]]) if found else label
