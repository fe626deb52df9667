"""Where a thing is thought to be, and how surely."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vlm_genai_ros.core.event import Position

# Nine errors in ten are within so many times the root of the sum of the variances.
_NINE_IN_TEN = 1.7
# Views of one thing share some errors, so more of them make its place no surer than so many would.
_INDEPENDENT = 3
# All views may miss the same hidden part, so the error stays at least this share of the size.
_LEAST_ERROR = 0.45
# Metres. A stored error is rounded, and may have become 0.
_LEAST_STORED = 0.001
_MOST_VIEWPOINTS = 12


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
    # A row for each of some places from which the camera has found it.
    viewpoints: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))

    @property
    def error(self) -> float:
        """The distance within which the thing is, nine times in ten."""
        return _NINE_IN_TEN * float(np.sqrt(np.trace(self.covariance)))

    @property
    def distances(self) -> np.ndarray:
        """How far it is from each of its viewpoints."""
        return np.asarray(np.linalg.norm(self.viewpoints - self.point, axis=1))

    def moved_by(self, matrix: np.ndarray) -> 'Estimate':
        """Return it in another frame."""
        turn = matrix[:3, :3]
        point = turn @ self.point + matrix[:3, 3]
        return replace(
            self,
            point=point,
            covariance=turn @ self.covariance @ turn.T,
            viewpoints=self.viewpoints @ turn.T + matrix[:3, 3],
        )

    def position(self, frame_id: str) -> Position:
        """Return what is published of it."""
        return Position(frame_id, tuple(self.point.round(3).tolist()), round(self.error, 3))

    def as_dict(self) -> dict[str, Any]:
        """Return what a later round needs to know beyond its position."""
        return {
            'covariance': self.covariance.round(6).tolist(),
            'size': round(self.size, 3),
            'height': round(self.height, 3),
            'has_moved': self.has_moved,
            'viewpoints': self.viewpoints.round(2).tolist(),
        }

    @classmethod
    def from_dict(cls, position: Position, place: Mapping[str, Any] | None) -> 'Estimate':
        """Read it back. Without a `place`, the error is taken to be the same in all directions."""
        variance = (max(position.error_m, _LEAST_STORED) / _NINE_IN_TEN) ** 2 / 3
        if not place:
            return cls(np.array(position.xyz), variance * np.eye(3), size=0.0)
        return cls(
            point=np.array(position.xyz),
            covariance=np.array(place['covariance'], float).reshape(3, 3),
            size=float(place['size']),
            height=float(place['height']),
            has_moved=bool(place['has_moved']),
            viewpoints=np.array(place['viewpoints'], float).reshape(-1, 3),
        )


def thinned(viewpoints: np.ndarray) -> np.ndarray:
    """Return as many of some viewpoints as are kept, evenly spread."""
    count = min(len(viewpoints), _MOST_VIEWPOINTS)
    return viewpoints[np.linspace(0, len(viewpoints) - 1, count).round().astype(int)]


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
        viewpoints=thinned(np.concatenate([each.viewpoints for each in estimates])),
    )
    least = min(_LEAST_ERROR * result.size, *(each.error for each in estimates))
    return replace(result, covariance=result.covariance * max(least / result.error, 1) ** 2)
