"""Keeps the frame since the model's last look that is most likely a yes, for `catch`."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.frames import Frame

# Text scores differ in size from one question to another. So the chance of a yes comes from how
# far a score is above the lower quartile of so many of that check's last scores: 2 min at 5 Hz.
_HISTORY = 600
# The chance is a half this far above that quartile. A thing in view adds about twice as much.
_LIFT = 0.035
# A score that is higher by this much adds 1 to the log odds.
_WIDTH = 0.01
# A check that had a likely yes in the last frame sent counts this much, so others get a turn.
_REPEAT_WEIGHT = 0.2


@dataclass(frozen=True)
class _Candidate:
    frame: Frame
    seen: float
    worth: float
    chances: Mapping[str, float]


class BestFrame:
    """Holds one frame of one camera, whatever the number of checks."""

    def __init__(self) -> None:
        self._scores: dict[str, deque[float]] = {}
        self._just_sent: set[str] = set()
        self._best: _Candidate | None = None

    @property
    def frame(self) -> Frame | None:
        """The best frame so far."""
        return self._best.frame if self._best else None

    @property
    def is_likely_yes(self) -> bool:
        """Whether the frame held is more likely a yes than a no for some check."""
        return bool(self._best and max(self._best.chances.values()) > 0.5)

    def offer(self, frame: Frame, seen: float, scores: Mapping[str, float], oldest: float) -> None:
        """Keep the frame if it beats the one held, or if that one was seen before `oldest`."""
        chances = {name: self._chance(name, score) for name, score in scores.items()}
        worth = sum(
            chance * (_REPEAT_WEIGHT if name in self._just_sent else 1)
            for name, chance in chances.items()
        )
        if self._best is None or worth >= self._best.worth or self._best.seen < oldest:
            self._best = _Candidate(frame, seen, worth, chances)

    def forget(self) -> None:
        """Start afresh, as when the model has got the best frame."""
        if self._best:
            self._just_sent = {name for name, chance in self._best.chances.items() if chance > 0.5}
        self._best = None

    def _chance(self, name: str, score: float) -> float:
        history = self._scores.setdefault(name, deque(maxlen=_HISTORY))
        history.append(score)
        usual = sorted(history)[len(history) // 4]
        return (1 + math.tanh((score - usual - _LIFT) / (2 * _WIDTH))) / 2
