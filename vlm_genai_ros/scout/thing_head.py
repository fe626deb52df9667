"""What a check that was taught with points or boxes knows of its thing, and how it finds it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vlm_genai_ros.core.boxes import MOST_BOXES, Box, centre, contains
from vlm_genai_ros.scout.locator import USUAL_PATCHES
from vlm_genai_ros.scout.patches import in_region, likeness, linear_part, whitened
from vlm_genai_ros.scout.peaks import peaks
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.voting import voted_boxes

# A place below this logit is not followed, and so needs no appearance.
_UNLIKELY = -3.0
# Up to this score to first order, a patch is taken not to vote. On the teaching parts of the
# `boxes` benchmark's sets, that spares most patches, and loses at most 4 in 1,000 faint votes.
_PLAIN_BACKGROUND = 0.03
# The directions of the whitened patches that make up an appearance. The last ones say most.
_APPEARANCE = 64


@dataclass(frozen=True)
class ThingHead:
    """A kernel machine on single patches, whose score is about 1 on the thing.

    `mean` and `projection` whiten a patch, so that what is common in the footage counts little.
    `calibration` has the slope and the cut that turn a thing's score into a logit.
    """

    mean: np.ndarray
    projection: np.ndarray
    examples: np.ndarray
    weights: np.ndarray
    calibration: np.ndarray
    # If boxes taught it, each example's weights for the four numbers of a patch's outline.
    outlines: np.ndarray | None = None
    # About so many patches is a picture cut into.
    patches: int = USUAL_PATCHES

    @cached_property
    def digest(self) -> str:
        """A hash of all its numbers."""
        parts = (self.mean, self.projection, self.examples, self.weights, self.calibration)
        content = [part.tobytes() for part in (*parts, self.outlines) if part is not None]
        return hashlib.sha256(b''.join(content)).hexdigest()

    def sight(self, features: np.ndarray, region: Sequence[float] = ()) -> list[Sighting]:
        """Return the places that may be the thing, likeliest first. There is always one.

        There is at most one more than `MOST_BOXES`, which shows that the limit was passed.
        """
        patches = whitened(features, self.mean, self.projection)
        slope, cut = self.calibration.tolist()
        if self.outlines is None:
            scores = likeness(patches, self.examples) @ self.weights
            found = peaks(scores, in_region(scores.shape, region), slope, cut)
        else:
            things = outlined_things(*self._votes(patches, self.outlines), region)
            found = [Sighting(slope * (score - cut), box, box) for score, box in things]
        return [
            replace(each, appearance=_appearance(patches, each.box))
            if each.logit > _UNLIKELY
            else each
            for each in found
        ]

    def _votes(self, patches: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each patch's score and outline. Plain background is spared the kernel."""
        direction, bias = self._linear_part
        scores = patches @ direction + bias
        may_vote = scores > _PLAIN_BACKGROUND
        kernel = likeness(patches[may_vote], self.examples)
        scores[may_vote] = kernel @ self.weights
        outlines = np.zeros((*scores.shape, 4), np.float32)
        outlines[may_vote] = kernel @ weights
        return scores, outlines

    @cached_property
    def _linear_part(self) -> tuple[np.ndarray, float]:
        return linear_part(self.examples, self.weights)


def outlined_things(
    scores: np.ndarray, outlines: np.ndarray, region: Sequence[float]
) -> list[tuple[float, Box]]:
    """Return the score and the box of each thing whose centre is in the region, best first."""
    things = voted_boxes(scores, outlines, in_region(scores.shape, region))
    if region:
        own = [(score, box) for score, box in things if contains(tuple(region), centre(box))]
        things = own or [(0.0, things[0][1])]
    return things[: MOST_BOXES + 1]


def _appearance(patches: np.ndarray, box: Box) -> tuple[float, ...]:
    """Return the mean of the patches whose middles are in a box, or else of the nearest."""
    grid = np.array(patches.shape[1::-1])
    left, top = np.minimum(np.round(np.multiply(box[:2], grid)), grid - 1).astype(int)
    end = np.round(np.multiply(box[2:], grid)).astype(int)
    right, bottom = np.maximum(end, (left + 1, top + 1))
    mean = patches[top:bottom, left:right, -_APPEARANCE:].mean(axis=(0, 1), dtype=float)
    return tuple((mean / (np.linalg.norm(mean) + 1e-9)).round(3).tolist())
