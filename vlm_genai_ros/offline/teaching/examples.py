"""Labelled frames as the locator sees them, and what every fit of a `ThingHead` starts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.offline.labels.marks import Mark

# Directions of a patch's features that are kept.
_KEPT_DIRECTIONS = 256
# One patch in so many shows what is usual in the footage.
PATCH_STEP = 5


@dataclass(frozen=True)
class Example:
    """A frame's features, whether it shows the thing, and where if that is known.

    `mirrored` has the features of its mirror image, with each patch back at its own place.
    """

    features: np.ndarray
    is_there: bool
    marks: Sequence[Mark] = ()
    mirrored: np.ndarray | None = None

    def mirror_image(self) -> 'Example':
        """Return the mirror image as a frame of its own."""
        assert self.mirrored is not None
        return Example(self.mirrored[:, ::-1], self.is_there, [*map(_mirrored, self.marks)])


def whitening(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean patch, and a projection under which what is common counts little."""
    some = np.concatenate([own.reshape(-1, own.shape[-1])[::PATCH_STEP] for own in views])
    some = some.astype(np.float32)
    mean = some.mean(0)
    some -= mean
    spreads, directions = np.linalg.eigh(some.T @ some / len(some))
    scaled = directions / np.sqrt(spreads + spreads.mean())
    return mean, as_stored(scaled[:, -_KEPT_DIRECTIONS:] * np.sqrt(spreads.mean()))


def as_stored(values: np.ndarray) -> np.ndarray:
    """Round as the taught file does, so that the head that is saved is the one that was fitted."""
    return values.astype(np.float16).astype(np.float32)


def _mirrored(mark: Mark) -> Mark:
    x, y = mark.point
    if not mark.box:
        return replace(mark, point=(1 - x, y))
    left, top, right, bottom = mark.box
    return replace(mark, point=(1 - x, y), box=(1 - right, top, 1 - left, bottom))
