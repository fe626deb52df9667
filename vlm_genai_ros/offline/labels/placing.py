"""Puts labels on frames. An answer may go to a neighbour, but a point or a box never does."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from vlm_genai_ros.offline.labels.frame_answers import deciding_rows
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import ROUNDING_SECONDS, covered

# Half of the step between two frames, and a little more, since their stamps are not quite even.
_HALF_A_STEP = 0.51
# Seconds. This allows for a time in hundredths, and is under the step of a camera at 120 Hz.
_SAME_FRAME = 0.006


@dataclass(frozen=True)
class Placed:
    """One check's labels on some of one camera's frames."""

    # The labels of each frame that has any, by its index among the wanted times.
    on_frames: dict[int, list[Label]]
    # The rows with a point or a box whose own frame the recording does not have.
    frameless: list[Label]


def place(
    labels: Sequence[Label], wanted: Sequence[float], recorded: Sequence[float], reach: float
) -> Placed:
    """Put labels on the frames at the `wanted` times, which are among the `recorded` ones.

    A label between two of them answers for the nearer within `reach`, unless that has things.
    """
    own_times = _own_times([label for label in labels if label.has_place], recorded)
    indices = defaultdict(list)
    for index, time in enumerate(wanted):
        indices[time].append(index)
    found: dict[int, list[Label]] = defaultdict(list)
    others = []
    for label in labels:
        if label in own_times and own_times[label] in indices:
            for index in indices[own_times[label]]:
                found[index].append(label)
        else:
            others.append(label)

    with_things = set(found)
    for label in deciding_rows(others):
        own = () if label.has_place else covered(label, recorded)
        for index in covered(label, wanted, reach):
            is_own = own and recorded[own[0]] <= wanted[index] <= recorded[own[-1]]
            if is_own or index not in with_things:
                found[index].append(_without_place(label))
    frameless = [label for label in labels if label.has_place and label not in own_times]
    return Placed(on_frames=dict(found), frameless=frameless)


def _own_times(labels: Sequence[Label], recorded: Sequence[float]) -> dict[Label, float]:
    """Return the time of the very frame that each point or box is on, if that was recorded."""
    steps = [after - before for before, after in pairwise(recorded) if after > before]
    reach = min(ROUNDING_SECONDS, _HALF_A_STEP * median(steps or [1]))
    nearest = {x: recorded[at] for x in labels for at in covered(x, recorded, reach)}
    # Rows of two times that share a nearest frame are about two frames, of which one is missing.
    least: dict[float, float] = {}
    for label, time in nearest.items():
        least[time] = min(least.get(time, label.start - time), label.start - time, key=abs)
    return {x: t for x, t in nearest.items() if abs(x.start - t - least[t]) <= _SAME_FRAME}


def _without_place(label: Label) -> Label:
    return replace(label, point=None, box=None) if label.has_place else label
