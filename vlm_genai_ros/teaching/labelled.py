"""Which of the sampled frames have labels for a check, and what those say."""

import bisect
from collections.abc import Iterator, Mapping, Sequence

from vlm_genai_ros.evaluation.labels import SCORE, TEACH, Label
from vlm_genai_ros.evaluation.matching import labels_for
from vlm_genai_ros.teaching.choosing import NEIGHBOURHOOD
from vlm_genai_ros.teaching.footage import Footage, Shot


class LabelledFrames:
    """One check's labels on scanned footage. No frame near the scoring sample is for teaching."""

    def __init__(self, check: str, labels: Sequence[Label], footage: Sequence[Footage]) -> None:
        teaching: dict[Shot, list[Label]] = {}
        scoring: dict[Shot, list[Label]] = {}
        for each in footage:
            shots = sorted(each.shots, key=lambda shot: shot.time)
            times, slack = [shot.time for shot in shots], 0.51 / each.feed.settings.scout_rate
            for label in labels_for(labels, each.feed, each.camera, check):
                for index in _covered(label, times, slack):
                    kept = scoring if label.use == SCORE else teaching
                    kept.setdefault(shots[index], []).append(label)
        self._labels = teaching | scoring
        order = [shot for each in footage for shot in each.shots]
        self.for_scoring = [shot for shot in order if shot in scoring]
        self.for_teaching = apart([shot for shot in order if shot in teaching], self.for_scoring)

    def read(self, shots: Sequence[Shot]) -> dict[Shot, str]:
        """Return the answers about these frames. One on which the labels disagree has none."""
        found = ((shot, {label.answer for label in self._labels[shot]}) for shot in shots)
        return {shot: answers.pop() for shot, answers in found if len(answers) == 1}

    def was_chosen_to_teach(self, shot: Shot) -> bool:
        """Say whether the frame's label is marked as one that no accuracy may come from."""
        return any(label.use == TEACH for label in self._labels[shot])


def apart(
    shots: Sequence[Shot], others: Sequence[Shot], seconds: float = NEIGHBOURHOOD
) -> list[Shot]:
    """Return the shots that are at least so many seconds from all the others."""
    times: dict[str, list[float]] = {}
    for other in sorted(others, key=lambda shot: shot.time):
        times.setdefault(other.footage.recording, []).append(other.time)

    def is_apart(shot: Shot) -> bool:
        own = times.get(shot.footage.recording, [])
        after = bisect.bisect(own, shot.time - seconds)
        return after == len(own) or own[after] >= shot.time + seconds

    return list(filter(is_apart, shots))


def in_order(labels: Mapping[Shot, str], shots: Sequence[Shot]) -> dict[Shot, str]:
    """Return the labels in the order of `shots`."""
    return {shot: labels[shot] for shot in shots if shot in labels}


def _covered(label: Label, times: Sequence[float], slack: float) -> Iterator[int]:
    """Yield the frames in the label's range. One that falls between two goes to the nearer."""
    first = bisect.bisect_left(times, label.start - 1e-6)
    last = bisect.bisect_right(times, label.end + 1e-6)
    yield from range(first, last)
    gaps = {
        i: min(abs(times[i] - label.start), abs(times[i] - label.end))
        for i in (first - 1, first)
        if 0 <= i < len(times)
    }
    if first == last and gaps and min(gaps.values()) <= slack:
        yield min(gaps, key=lambda index: gaps[index])
