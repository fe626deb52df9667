"""Fits a `PointHead` to frames in which somebody has pointed at the thing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from vlm_genai_ros.offline.labels.reading import Point
from vlm_genai_ros.scout.point_head import (
    PointHead,
    centres,
    in_region,
    likeness,
    picture_score,
    whitened,
)

_KEPT_DIRECTIONS = 256
_ROUNDS, _RIDGE = 3, 0.2
# Each round adds about so many of the patches that are mistaken for the thing.
_HARD_PATCHES = 160
# A click may have missed by a patch, so the best of so many patches around it is taken.
_AROUND, _MORE_PATCHES = 4, 5
# Before the held-out frames are seen: the slope and the cut, and how far each may be from that.
# Both move little, because held-out frames of one thing score higher than a new one will.
_SLOPE, _SLOPE_SPREAD, _CUT, _CUT_SPREAD = 6.0, 0.2, -0.15, 0.06


@dataclass(frozen=True)
class Example:
    """A frame's features, whether it shows the thing, and where if that is known.

    `mirrored` has the features of its mirror image, with each patch back at its own place.
    """

    features: np.ndarray
    is_there: bool
    point: Point | None = None
    mirrored: np.ndarray | None = None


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
        some = np.concatenate([own.reshape(-1, own.shape[-1])[::5] for _, own in views])
        self._mean = (some := some.astype(np.float32)).mean(0)
        spreads, directions = np.linalg.eigh(
            (some - self._mean).T @ (some - self._mean) / len(some)
        )
        scaled = directions / np.sqrt(spreads + spreads.mean())
        self._projection = _as_stored(scaled[:, -_KEPT_DIRECTIONS:] * np.sqrt(spreads.mean()))
        # Each view's patches in the region, those around its point, and those without the thing.
        self._patches, self._near, self._without = [], [], []
        for frame, features in views:
            each, inside = examples[frame], in_region(features.shape, region)
            patches = whitened(features[inside], self._mean, self._projection)
            away = np.full(len(patches), 0.0 if each.is_there else np.inf)
            near = patches[:0]
            if each.point:
                (x, y), (rows, columns) = centres(inside.shape), inside.shape
                distances = np.hypot((x - each.point[0]) * columns, (y - each.point[1]) * rows)[
                    inside
                ]
                near, away = patches[np.argsort(distances)[:_AROUND]], distances * is_alone
            self._patches.append(patches)
            self._near.append(near)
            self._without.append(patches[away > max(inside.shape) / 4])

    def fit(self, held_out: np.ndarray | None = None) -> PointHead:
        """Return the head for all frames. The frames' `held_out` scores calibrate it."""
        examples, weights = self._machine(range(len(self._frames)))
        calibration = np.array([_SLOPE, _CUT]) if held_out is None else self.calibration(held_out)
        return PointHead(
            self._mean, self._projection, examples, weights, calibration.astype(np.float32)
        )

    def held_out(self, folds: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return each frame's score by a head that was fitted without its stretch, or NaN."""
        scores = np.full(len(self._examples), np.nan)
        for stretch, rest in folds:
            if any(len(self._near[i]) for i in rest) and any(len(self._without[i]) for i in rest):
                examples, weights = self._machine(
                    np.flatnonzero(np.isin(self._frames, rest)).tolist()
                )
                for index in stretch:
                    scores[index] = picture_score(
                        likeness(self._patches[index], examples) @ weights
                    )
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
        each = -(-_HARD_PATCHES // len(without))
        chosen = [set(range(n % 7, len(own), 5 * len(without))) for n, own in enumerate(without)]
        things = examples = np.array([self._near[index][0] for index in pointed])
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
            near, patches = self._near[index], self._patches[index]
            found.append(near[(likeness(near, examples) @ weights).argmax()])
            scores = likeness(patches, examples) @ weights
            found += [
                patches[at] for at in np.argsort(scores)[-_MORE_PATCHES:] if scores[at] > bar
            ]
        return np.unique(found, axis=0)


def _support_vectors(things: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the squared hinge loss by Newton's steps. The few things weigh more."""
    patches = _as_stored(np.concatenate([things, others]))
    signs = np.where(np.arange(len(patches)) < len(things), 1.0, -1.0)
    ridge = _RIDGE / np.where(signs > 0, min(4, 80 / len(things)), 1)
    kernel, active = likeness(patches, patches).astype(float), np.ones(len(patches), bool)
    for _ in range(4):
        weights, own = np.zeros(len(patches)), kernel[np.ix_(active, active)]
        weights[active] = cho_solve(cho_factor(own + np.diag(ridge[active])), signs[active])
        active = signs * (kernel @ weights) < 1
    return patches[weights != 0], weights[weights != 0].astype(np.float32)


def _as_stored(values: np.ndarray) -> np.ndarray:
    """Round as the taught file does, so that the head that is saved is the one that was fitted."""
    return values.astype(np.float16).astype(np.float32)
