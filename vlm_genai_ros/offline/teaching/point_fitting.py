"""Fits a `ThingHead` to frames in which somebody has pointed at the thing."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from vlm_genai_ros.core.boxes import Point
from vlm_genai_ros.offline.teaching.examples import PATCH_STEP, Example, as_stored, whitening
from vlm_genai_ros.scout.patches import centres, in_region, likeness, whitened
from vlm_genai_ros.scout.peaks import peak_score
from vlm_genai_ros.scout.thing_head import ThingHead

# The method was tuned as a whole on the `pointing` benchmark's sets, by teaching on `b` and
# scoring on `a`.

# Fits, each of which adds about so many of the patches that are mistaken for the thing.
_ROUNDS = 3
_HARD_PATCHES = 160
# The ridge on the kernel's diagonal.
_RIDGE = 0.2
# The thing's patches are few, so together they weigh as much as so many others.
_THINGS_WEIGHT = 80
# But one of them weighs no more than so many.
_MOST_WEIGHT = 4
# Newton's steps in one fit.
_STEPS = 4
# Patches. A click may have missed by one, so the best of so many around it is taken.
_AROUND = 4
# Patches of a frame that may count as the thing besides that one.
_MORE_PATCHES = 5
# A share of the picture's longer side. A thing that is alone reaches no further from its point.
_THING_REACH = 0.25
# The calibration before any held-out frame is seen: logits for a score of 1, and the cut's score.
_SLOPE = 6.0
_CUT = -0.15
# Standard deviations of the slope's logarithm, and of the cut. Both are small, because held-out
# frames of one thing score higher than a new one will.
_SLOPE_SPREAD = 0.2
_CUT_SPREAD = 0.06
# Each frame's first patches without the thing start at one of so many places, so that they differ.
_STAGGER = 7


class PointFitter:
    """With `is_alone`, a picture has the thing at most once, so the rest of it is without."""

    def __init__(
        self, examples: Sequence[Example], region: Sequence[float], is_alone: bool
    ) -> None:
        self._examples = examples
        # Each view's frame and features. The frames themselves come first.
        views = [(frame, each.features) for frame, each in enumerate(examples)]
        views += [(n, e.mirrored) for n, e in enumerate(examples) if e.mirrored is not None]
        self._frames = np.array([frame for frame, _ in views])
        self._mean, self._projection = whitening([features for _, features in views])
        # Each view's patches in the region, those around each point, and those without the thing.
        self._patches: list[np.ndarray] = []
        self._near: list[list[np.ndarray]] = []
        self._without: list[np.ndarray] = []
        for frame, features in views:
            example = examples[frame]
            inside = in_region(features.shape, region)
            patches = whitened(features[inside], self._mean, self._projection)
            distances = [_distances(inside.shape, mark.point)[inside] for mark in example.marks]
            near = [patches[np.argsort(own)[:_AROUND]] for own in distances]
            without = patches[:0] if example.is_there else patches
            if distances and is_alone:
                without = patches[np.min(distances, axis=0) > _THING_REACH * max(inside.shape)]
            self._patches.append(patches)
            self._near.append(near)
            self._without.append(without)

    def fit(self, held_out: np.ndarray | None = None) -> ThingHead:
        """Return the head for all frames. The frames' `held_out` scores calibrate it."""
        examples, weights = self._machine(range(len(self._frames)))
        calibration = np.array([_SLOPE, _CUT]) if held_out is None else self.calibration(held_out)
        return ThingHead(
            mean=self._mean,
            projection=self._projection,
            examples=examples,
            weights=weights,
            calibration=calibration.astype(np.float32),
        )

    def held_out(self, folds: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return each frame's score by a head that was fitted without its stretch, or NaN."""
        scores = np.full(len(self._examples), np.nan)
        for stretch, rest in folds:
            has_thing = any(len(self._near[index]) for index in rest)
            has_other = any(len(self._without[index]) for index in rest)
            if not (has_thing and has_other):
                continue
            views = np.flatnonzero(np.isin(self._frames, rest)).tolist()
            examples, weights = self._machine(views)
            for index in stretch:
                scores[index] = peak_score(likeness(self._patches[index], examples) @ weights)
        return scores

    def calibration(self, held_out: np.ndarray) -> np.ndarray:
        """Return the slope and the cut that suit the scores. Both answers count alike."""
        known = ~np.isnan(held_out)
        is_there = np.array([each.is_there for each in self._examples])[known]
        counts = np.where(is_there, is_there.sum(), (~is_there).sum())
        shares = min(is_there.sum(), (~is_there).sum()) / counts

        def cost(moves: np.ndarray) -> float:
            slope, cut = moved(moves)
            logits = np.where(is_there, 1, -1) * slope * (held_out[known] - cut)
            return float(shares @ np.logaddexp(0, -logits) + moves @ moves / 2)

        def moved(moves: np.ndarray) -> np.ndarray:
            return np.array(
                [_SLOPE * np.exp(_SLOPE_SPREAD * moves[0]), _CUT + _CUT_SPREAD * moves[1]]
            )

        return moved(minimize(cost, np.zeros(2)).x)

    def _machine(self, views: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Fit in rounds, each of which adds the patches that the last one was most wrong about."""
        pointed = [index for index in views if len(self._near[index])]
        without = [self._without[index] for index in views if len(self._without[index])]
        each = math.ceil(_HARD_PATCHES / len(without))
        step = PATCH_STEP * len(without)
        chosen = [set(range(n % _STAGGER, len(own), step)) for n, own in enumerate(without)]
        things = np.array([near[0] for index in pointed for near in self._near[index]])
        examples = things
        weights = np.ones(len(things), np.float32)
        for turn in range(_ROUNDS):
            if turn:
                things = self._things(pointed, examples, weights, without)
            for own, taken in zip(without, chosen, strict=True):
                taken.update(np.argsort(likeness(own, examples) @ weights)[-each:].tolist())
            others = [own[sorted(taken)] for own, taken in zip(without, chosen, strict=True)]
            examples, weights = _support_vectors(things, np.concatenate(others))
        return examples, weights

    def _things(
        self,
        views: Sequence[int],
        examples: np.ndarray,
        weights: np.ndarray,
        without: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Return the best patch at each point, and others that beat all that lack the thing.

        Those are the rest of the thing, and more of its kind in the same picture.
        """
        bar = max((likeness(own, examples) @ weights).max() for own in without)
        found = []
        for index in views:
            patches = self._patches[index]
            for near in self._near[index]:
                found.append(near[(likeness(near, examples) @ weights).argmax()])
            scores = likeness(patches, examples) @ weights
            found += [
                patches[at] for at in np.argsort(scores)[-_MORE_PATCHES:] if scores[at] > bar
            ]
        return np.unique(found, axis=0)


def _distances(shape: tuple[int, ...], point: Point) -> np.ndarray:
    """Return how many patches each patch is from the point."""
    return np.linalg.norm(centres(shape) - np.multiply(point, shape[::-1]), axis=-1)


def _support_vectors(things: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the squared hinge loss by Newton's steps. The few things weigh more."""
    patches = as_stored(np.concatenate([things, others]))
    signs = np.where(np.arange(len(patches)) < len(things), 1.0, -1.0)
    thing_weight = min(_MOST_WEIGHT, _THINGS_WEIGHT / len(things))
    ridge = _RIDGE / np.where(signs > 0, thing_weight, 1)
    kernel = likeness(patches, patches).astype(float)
    active = np.ones(len(patches), bool)
    for _ in range(_STEPS):
        own = kernel[np.ix_(active, active)]
        weights = np.zeros(len(patches))
        weights[active] = cho_solve(cho_factor(own + np.diag(ridge[active])), signs[active])
        active = signs * (kernel @ weights) < 1
    return patches[weights != 0], weights[weights != 0].astype(np.float32)
