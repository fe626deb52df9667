"""Where a thing is thought to be, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Nine errors in ten are within so many times the root of the sum of the variances.
_NINE_IN_TEN = 1.7
# Views of one thing share some errors, so more of them make its place no surer than so many would.
_INDEPENDENT = 3
# All views may miss the same hidden part, so the error stays at least this share of the size.
_LEAST_ERROR = 0.45


@dataclass(frozen=True, eq=False)
class Estimate:
    """Lengths are metres. `size` is the side of a square of the thing's area, as it was seen."""

    point: np.ndarray
    covariance: np.ndarray
    size: float
    # 0 if no box gave its whole outline.
    height: float = 0.0
    # If so, depth gives where it was last, and lines of sight give nothing of use.
    has_moved: bool = False

    @property
    def error(self) -> float:
        """The distance within which the thing is, nine times in ten."""
        return _NINE_IN_TEN * float(np.sqrt(np.trace(self.covariance)))

    def moved_by(self, matrix: np.ndarray) -> 'Estimate':
        """Return it in another frame."""
        turn = matrix[:3, :3]
        point = turn @ self.point + matrix[:3, 3]
        return replace(self, point=point, covariance=turn @ self.covariance @ turn.T)


def fused(estimates: Sequence[Estimate]) -> Estimate:
    """Return what several views of a thing say together. It is less sure if they disagree."""
    if len(estimates) == 1:
        return estimates[0]
    points = np.array([each.point for each in estimates])
    information = np.linalg.inv([each.covariance for each in estimates])
    covariance = np.linalg.inv(information.sum(axis=0))
    point = covariance @ np.einsum('nij,nj->i', information, points)
    shares = np.trace(information, axis1=1, axis2=2)
    shares /= shares.sum()
    apart = points - point
    count = 1 / (shares @ shares)
    disagreement = (apart.T * shares) @ apart / min(count, _INDEPENDENT)
    result = Estimate(
        point=point,
        covariance=covariance * max(count / _INDEPENDENT, 1) + disagreement,
        size=float(shares @ [each.size for each in estimates]),
        height=estimates[shares.argmax()].height,
    )
    least = min(_LEAST_ERROR * result.size, *(each.error for each in estimates))
    return replace(result, covariance=result.covariance * max(least / result.error, 1) ** 2)
