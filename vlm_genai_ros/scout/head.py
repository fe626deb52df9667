"""The few numbers that turn an embedding into a taught check's answer."""

from dataclasses import dataclass

import numpy as np

# How soft the maximum over the windows is, in logits.
SOFTNESS = 0.3


@dataclass(frozen=True)
class Head:
    """A logistic model with a row for each answer: on the best window, and on the whole view.

    The best window finds a thing wherever it is, however small. The whole view tells scenes apart.
    """

    answers: tuple[str, ...]
    windows: np.ndarray
    whole: np.ndarray
    bias: np.ndarray

    def logits(self, views: np.ndarray) -> np.ndarray:
        """Return frames x answers, for views as `view_of` gives them."""
        scores = (views.reshape(-1, views.shape[-1]) @ self.windows.T).reshape(
            *views.shape[:2], -1
        )
        return soft_maximum(scores[:, 1:])[0] + views[:, 0] @ self.whole.T + self.bias


def soft_maximum(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the soft maximum over the second axis, and each score's share in it."""
    top = scores.max(1, keepdims=True)
    weights = np.exp((scores - top) / SOFTNESS)
    return top[:, 0] + SOFTNESS * np.log(weights.mean(1)), weights / weights.sum(1, keepdims=True)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Return each row's probabilities, which add up to 1."""
    # Importing SciPy is slow, and only taught checks need it.
    from scipy.special import softmax

    return softmax(logits, axis=-1)


def margins(logits: np.ndarray) -> np.ndarray:
    """Return each row's lead of the best answer over the next. A small one is doubt."""
    ordered = np.sort(logits, -1)
    return ordered[..., -1] - ordered[..., -2]
