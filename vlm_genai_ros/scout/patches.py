"""Where a picture's patches are, and how alike two of them are."""

from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.boxes import WHOLE_PICTURE

# How quickly likeness falls off with the angle between two patches.
_SHARPNESS = 1.5
# All patches are this alike at least, which gives a head its bias.
_CONSTANT = 0.1


def whitened(features: np.ndarray, mean: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Return each patch in a head's own terms, with unit length."""
    flat = (features.reshape(-1, len(mean)) - mean) @ projection
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9
    return flat.reshape(*features.shape[:-1], -1)


def likeness(patches: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Return the kernel of each whitened patch with each example."""
    kernel = patches.reshape(-1, examples.shape[1]) @ examples.T
    # In place, since new arrays of this size would take as long as the product.
    kernel -= 1
    kernel *= _SHARPNESS
    np.exp(kernel, out=kernel)
    kernel += _CONSTANT
    return kernel.reshape(*patches.shape[:-1], len(examples))


def linear_part(examples: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the direction and the bias that give a score to first order, with no kernel.

    That is close for a patch that is like none of the examples, as most are.
    """
    unlike = float(np.exp(-_SHARPNESS))
    return _SHARPNESS * unlike * weights @ examples, (unlike + _CONSTANT) * float(weights.sum())


def centres(shape: Sequence[int]) -> np.ndarray:
    """Return rows x columns x 2: the x and y of each patch's middle, counted in patches."""
    y, x = np.indices(tuple(shape[:2])) + 0.5
    return np.stack([x, y], axis=-1)


def in_region(shape: Sequence[int], region: Sequence[float]) -> np.ndarray:
    """Say of each patch whether it touches the region."""
    left, top, right, bottom = region or WHOLE_PICTURE
    rows, columns = shape[:2]
    x, y = np.moveaxis(centres(shape) / (columns, rows), -1, 0)
    wide = 0.5 / columns
    high = 0.5 / rows
    return (left < x + wide) & (x - wide < right) & (top < y + high) & (y - high < bottom)
