"""Ranges of time, in seconds."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

# Times are compared with a microsecond to spare, since stamps are rounded.
SLACK = 1e-6
Range = tuple[float, float]


class Ranges:
    """Ranges in order, with both ends included. Those that touch are one."""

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
