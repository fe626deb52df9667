"""Sets the cut of a head with outlines, from what it found in frames that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from vlm_genai_ros.core.boxes import matches
from vlm_genai_ros.offline.labels.marks import Mark
from vlm_genai_ros.offline.teaching.box_fitting import Scored

# These were chosen on the teaching parts of the `pointing` benchmark's sets, each cut in two.

# The calibration before any held-out frame is seen: logits for a score of 1, and the cut's score.
USUAL_SLOPE = 12.0
USUAL_CUT = 0.6
# The cuts that are tried.
_CUTS = np.linspace(0.2, 0.9, 71)
# New footage moves the scores by about so much, so a box this near to a cut counts in part.
_SHIFT = 0.05
# The cut moves at most this share of the way to the held-out frames' best one, since they are
# from the same footage, and were judged by a head that knew less.
_MOST_TRUST = 0.8
# With so many held-out things, it moves half as far as that.
_CONVINCING = 15
# The standard deviation of the logarithm of the slope.
_SLOPE_SPREAD = 0.1


@dataclass(frozen=True)
class HeldOut:
    """A frame of which all things are known, and what a head found there that never saw it."""

    marks: Sequence[Mark]
    found: Scored


def calibration(frames: Sequence[HeldOut]) -> tuple[float, float]:
    """Return the slope, and the cut at which the F1 over things should be best on new footage."""
    things = sum(len(frame.marks) for frame in frames)
    if not things:
        return USUAL_SLOPE, USUAL_CUT
    scores = np.array([score for frame in frames for score, _ in frame.found])
    is_right = np.array([at is not None for frame in frames for at in _matches(frame)])

    passing = expit((scores - _CUTS[:, None]) / _SHIFT)
    f1 = 2 * passing @ is_right / (passing.sum(axis=1) + things)
    trust = _MOST_TRUST * things / (things + _CONVINCING) if is_right.any() else 0
    cut = USUAL_CUT + trust * (_CUTS[f1.argmax()] - USUAL_CUT)

    def cost(move: float) -> float:
        logits = USUAL_SLOPE * np.exp(_SLOPE_SPREAD * move) * (scores - cut)
        return float(np.logaddexp(0, np.where(is_right, -logits, logits)).sum() + move**2 / 2)

    return float(USUAL_SLOPE * np.exp(_SLOPE_SPREAD * minimize_scalar(cost).x)), float(cut)


def _matches(frame: HeldOut) -> list[int | None]:
    return matches([box for _, box in frame.found], [mark.target for mark in frame.marks])
