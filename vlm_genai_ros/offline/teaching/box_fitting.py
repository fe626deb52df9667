"""Fits a `ThingHead` to frames in which somebody has drawn a box round each thing."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.teaching.examples import Example, as_stored, whitening
from vlm_genai_ros.offline.teaching.patch_labels import patch_labels
from vlm_genai_ros.scout.patches import likeness, whitened
from vlm_genai_ros.scout.thing_head import ThingHead, outlined_things

# These were chosen on the teaching parts of the `pointing` benchmark's sets, each cut in two.

# Patches on things that the head keeps. With the background's, they set what a frame costs.
_MOST_ON_THINGS = 600
# Patches of background: so many at random, and as many more in each round of mistakes.
_BACKGROUND = 300
_ROUNDS = 2
# The ridges on the kernel's diagonal, for the score and for the outline.
_SCORE_RIDGE = 0.4
_OUTLINE_RIDGE = 0.06
# The kernel is worked out for so many patches at a time, which bounds its memory.
_BLOCK = 2048
# Of the draw of those patches.
_SEED = 0
# Each thing's score and box, best first.
Scored = list[tuple[float, Box]]


class BoxFitter:
    """Making one chooses the patches that the head keeps. Each fit to some of them is quick."""

    def __init__(self, examples: Sequence[Example], region: Sequence[float], patches: int) -> None:
        self._region = region
        self._patches = patches
        # Each view's frame, and the view. The frames themselves come first.
        views = list(enumerate(examples))
        views += [(n, each.mirror_image()) for n, each in views if each.mirrored is not None]
        self._mean, self._projection = whitening([view.features for _, view in views])
        self._grids = [whitened(view.features, self._mean, self._projection) for _, view in views]
        labels = [patch_labels(view, region) for _, view in views]

        # From here on, the patches of all views are in one row.
        self._all = np.concatenate([grid.reshape(-1, grid.shape[-1]) for grid in self._grids])
        self._frames = np.repeat([frame for frame, _ in views], [x.is_thing.size for x in labels])
        self._is_thing = np.concatenate([own.is_thing for own in labels])
        self._outlines = np.concatenate([own.outlines for own in labels])
        self._has_outline = np.isfinite(self._outlines).all(axis=1)
        background = np.flatnonzero(np.concatenate([own.is_background for own in labels]))
        if not (background.size and self._has_outline.any()):
            raise InputError(
                'its boxes cannot teach, since they cover all of the picture or region, or none '
                'of it. Draw them closely round the things, or add frames without any.'
            )
        self._kept = self._choose(np.concatenate([own.siblings for own in labels]), background)
        self._vectors = as_stored(self._all[self._kept])
        self._kernel = likeness(self._vectors, self._vectors)

    def fit(self, calibration: Sequence[float]) -> ThingHead:
        """Return the head for all frames, with this slope and cut."""
        weights = self._weights(np.ones(len(self._kept), bool))
        return ThingHead(
            mean=self._mean,
            projection=self._projection,
            examples=self._vectors,
            weights=weights[:, 0].copy(),
            calibration=np.array(calibration, np.float32),
            outlines=weights[:, 1:].copy(),
            patches=self._patches,
        )

    def held_out(self, folds: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[dict[int, Scored]]:
        """Return, for each stretch, what a head that was fitted without it finds in its frames.

        A stretch is left out if the other frames have no box or no background.
        """
        stretches = []
        for stretch, rest in folds:
            is_used = np.isin(self._frames[self._kept], rest)
            used = self._kept[is_used]
            if not self._has_outline[used].any() or self._is_thing[used].all():
                continue
            weights = self._weights(is_used)
            found = {}
            for frame in stretch.tolist():
                said = likeness(self._grids[frame], self._vectors) @ weights
                found[frame] = outlined_things(said[..., 0], said[..., 1:], self._region)
            stretches.append(found)
        return stretches

    def _choose(self, siblings: np.ndarray, background: np.ndarray) -> np.ndarray:
        """Return patches on the things, and the background that is most easily taken for them."""
        random = np.random.default_rng(_SEED)
        things = np.flatnonzero(self._is_thing)
        if len(things) > _MOST_ON_THINGS:
            # A large thing has many patches, and would crowd the small ones out.
            chances = siblings[things] ** -0.5
            things = random.choice(
                things, _MOST_ON_THINGS, replace=False, p=chances / chances.sum()
            )
        background = random.permutation(background)
        kept = np.concatenate([things, background[:_BACKGROUND]])
        # Each round looks through its own part, since neighbours would mostly repeat each other.
        for part in np.array_split(background[_BACKGROUND:], _ROUNDS):
            vectors = self._all[kept]
            weights = _ridge(likeness(vectors, vectors), self._is_thing[kept], _SCORE_RIDGE)
            blocks = np.array_split(part, len(part) // _BLOCK + 1)
            scores = np.concatenate([likeness(self._all[x], vectors) @ weights for x in blocks])
            kept = np.concatenate([kept, part[np.argsort(scores)[-_BACKGROUND:]]])
        return kept

    def _weights(self, is_used: np.ndarray) -> np.ndarray:
        """Return each kept patch's weight for the score, and its four for the outline."""
        weights = np.zeros((len(self._kept), 5), np.float32)
        rows = np.flatnonzero(is_used)
        kernel = self._kernel[np.ix_(rows, rows)]
        weights[rows, 0] = _ridge(kernel, self._is_thing[self._kept[rows]], _SCORE_RIDGE)
        rows = np.flatnonzero(is_used & self._has_outline[self._kept])
        kernel = self._kernel[np.ix_(rows, rows)]
        weights[rows, 1:] = _ridge(kernel, self._outlines[self._kept[rows]], _OUTLINE_RIDGE)
        return weights


def _ridge(kernel: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """Return the weights of a kernel ridge regression."""
    damped = kernel + ridge * np.eye(len(kernel), dtype=np.float32)
    return cho_solve(cho_factor(damped), targets.astype(np.float32))
