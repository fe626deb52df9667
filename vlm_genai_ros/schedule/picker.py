"""Keeps the frame since the model's last look that is most likely a yes, for `catch`."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.frames import Frame

# Questions have text scores of their own sizes, so each is measured against its usual one: the
# lower quartile of two minutes. A thing in view lifts the score by about twice `_LIFT`.
_HISTORY, _LIFT, _WIDTH = 600, 0.035, 0.01
# What a look is worth to a check that had its likely yes in the last one.
_SERVED = 0.2


@dataclass(frozen=True)
class _Candidate:
    frame: Frame
    seen: float
    worth: float
    chances: Mapping[str, float]


class Picker:
    """Holds one frame of one camera, whatever the number of checks."""

    def __init__(self) -> None:
        self._scores: dict[str, deque[float]] = {}
        self._served: set[str] = set()
        self._best: _Candidate | None = None

    def __bool__(self) -> bool:
        return self._best is not None

    @property
    def holds_likely_yes(self) -> bool:
        """Whether the frame held stands out for some check."""
        return bool(self._best and max(self._best.chances.values()) > 0.5)

    def offer(self, frame: Frame, seen: float, scores: Mapping[str, float], oldest: float) -> None:
        """Keep the frame if it beats the one held, or if that one was seen before `oldest`."""
        chances = {name: self._chance(name, score) for name, score in scores.items()}
        worth = sum(p * (_SERVED if name in self._served else 1) for name, p in chances.items())
        if self._best is None or worth >= self._best.worth or self._best.seen < oldest:
            self._best = _Candidate(frame, seen, worth, chances)

    def take(self) -> Frame | None:
        """Return the best frame, and start afresh."""
        best, self._best = self._best, None
        if best:
            self._served = {name for name, chance in best.chances.items() if chance > 0.5}
        return best.frame if best else None

    def _chance(self, name: str, score: float) -> float:
        history = self._scores.setdefault(name, deque(maxlen=_HISTORY))
        history.append(score)
        usual = sorted(history)[len(history) // 4]
        return (1 + math.tanh((score - usual - _LIFT) / (2 * _WIDTH))) / 2
