"""Finds the place and the shape of a standing thing from its boxes in several views.

Each side of a box is a plane through the camera that touches the thing. The thing is taken to be
an upright ellipsoid, and is fitted to those planes. So a box that the picture's edge cuts off
still counts with its other sides, and so does the way in which a box grows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.sight import Sight

# These were chosen on the streets of the `things` benchmark, and on rendered things that move.

_FEWEST_VIEWS = 3
_FEWEST_SIDES = 9
# Metres that the camera must have moved across the line of sight.
_LEAST_BASELINE = 0.25
# The view must have turned so far.
_LEAST_PARALLAX = np.radians(4)
# The metres at which the fit may start, along the line of sight of the best view.
_STARTS = np.geomspace(0.3, 150, 40)
_STEPS = 7
# A side that is so many standard deviations off counts half, and one that is twice as far is wild.
_DOUBTFUL = 2.0
# The standard deviation of the two numbers that stretch the thing along some heading.
_STRETCH = 0.6
# The same of the logarithm of its height over the usual one, and of a size that nothing tells.
_AS_HIGH = 0.25
_ANY_SIZE = 10.0
# The sides may be off by so many standard deviations, at the root of their mean square.
_MOST_MISFIT = 1.7
# A thing moves if that leaves under this share of the misfit, and takes it further than its size.
_BETTER_MOVING = 0.7
# Neighbouring views share their errors, so more views than this make the place no surer.
_INDEPENDENT = 6
# The place must be known to this share of the nearest distance.
_MOST_SPREAD = 0.25
# The standard deviation of the middle of what is seen about the thing's own, as a share of its
# size. It is larger along the line of sight, since the far side is hidden.
WANDER = 0.12
_HIDDEN = 0.45
# Where a box holds only a part, the thing is taken to be so many times as large as that.
_WHOLE_OF_PART = 1.35
# What is fitted: the centre, the logarithms of half the width and height, the stretch, the speed.
_CENTRE = slice(0, 3)
_RADII = slice(3, 5)
_STRETCHES = slice(5, 7)
_SPEED = slice(7, 9)
_NUDGE = 1e-4


@dataclass(frozen=True)
class _Planes:
    """A row for each side of a box. Its normal points at the thing, and `spreads` are radians."""

    origins: np.ndarray
    normals: np.ndarray
    spreads: np.ndarray
    # Whether it touches the thing's outline. If not, it goes through the middle.
    touches: np.ndarray
    # Seconds from the middle of the views.
    times: np.ndarray


def triangulate(sights: Sequence[Sight], usual_height: float | None = None) -> Estimate | None:
    """Return the place, or None where the views do not fix one. It is wrong if it `has_moved`."""
    if len(sights) < _FEWEST_VIEWS or sum(len(x.spreads) for x in sights) < _FEWEST_SIDES:
        return None
    best = max(sights, key=lambda sight: (len(sight.spreads), sight.size))
    origins = np.array([sight.origin for sight in sights])
    if _extent(origins, best.direction) < _LEAST_BASELINE:
        return None
    planes = _planes(sights)
    start = _start(planes, best)
    expected = np.zeros(9)
    trust = np.zeros(9)
    expected[_RADII] = start[_RADII]
    trust[_RADII] = 1 / _ANY_SIZE
    trust[_STRETCHES] = 1 / _STRETCH
    if usual_height and planes.touches.any():
        expected[_RADII][1] = np.log(usual_height / 2)
        trust[_RADII][1] = 1 / _AS_HIGH
    thing, information = _fit(planes, start, expected, trust, free=_SPEED.start)

    point = thing[_CENTRE]
    ranges = np.linalg.norm(point - origins, axis=1)
    covariance = np.linalg.inv(information)[_CENTRE, _CENTRE] * max(len(sights) / _INDEPENDENT, 1)
    misfit = _misfit(planes, thing)
    size = best.size * float(np.linalg.norm(point - best.origin))
    if (
        misfit > _MOST_MISFIT
        or np.sqrt(np.trace(covariance)) > _MOST_SPREAD * ranges.min()
        or _extent((point - origins) / ranges[:, None], best.direction) < _LEAST_PARALLAX
    ):
        return None
    moving, _ = _fit(planes, thing, expected, trust, free=_SPEED.stop)
    way = np.linalg.norm(moving[_SPEED]) * np.ptp(planes.times)
    has_moved = bool(_misfit(planes, moving) < _BETTER_MOVING * misfit and way > size)
    hidden = _HIDDEN**2 * np.outer(best.direction, best.direction)
    whole = size if planes.touches.any() else _WHOLE_OF_PART * size
    covariance += whole**2 * (WANDER**2 * np.eye(3) + hidden)
    height = 2 * float(np.exp(thing[_RADII][1])) if planes.touches.any() else 0.0
    return Estimate(point, covariance, size, height, has_moved)


def _planes(sights: Sequence[Sight]) -> _Planes:
    counts = [len(sight.spreads) for sight in sights]
    times = np.array([sight.time for sight in sights])
    return _Planes(
        origins=np.repeat([sight.origin for sight in sights], counts, axis=0),
        normals=np.concatenate([sight.normals for sight in sights]),
        spreads=np.concatenate([sight.spreads for sight in sights]),
        touches=np.repeat([bool(sight.height) for sight in sights], counts),
        times=np.repeat(times - times.mean(), counts),
    )


def _start(planes: _Planes, sight: Sight) -> np.ndarray:
    """Return the round thing that fills one view's box, at the distance that suits all best."""
    things = np.zeros((len(_STARTS), 9))
    things[:, _CENTRE] = sight.origin + _STARTS[:, None] * sight.direction
    height = sight.height or sight.size
    things[:, _RADII] = np.log(_STARTS[:, None] * (sight.size**2 / height, height) / 2)
    return things[np.log1p(np.square(_misses(planes, things) / _DOUBTFUL)).sum(axis=1).argmin()]


def _fit(
    planes: _Planes, thing: np.ndarray, expected: np.ndarray, trust: np.ndarray, free: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the first `free` numbers by Gauss and Newton's steps. Return them and their information.

    Each number is drawn towards the `expected` one, with `trust` as one over its deviation.
    """
    nudges = np.vstack([np.zeros(9), _NUDGE * np.eye(9)[:free]])
    pull = np.square(trust[:free])
    nearest = np.linalg.norm(thing[_CENTRE] - planes.origins, axis=1).min()
    for _ in range(_STEPS):
        misses, *nudged = _misses(planes, thing + nudges)
        slopes = (np.array(nudged) - misses) / _NUDGE
        weighed = slopes / (1 + np.square(misses / _DOUBTFUL))
        information = weighed @ slopes.T + np.diag(pull + 1e-6)
        step = np.linalg.solve(information, weighed @ misses + pull * (thing - expected)[:free])
        # A step may move it by a third of its distance, and change its shape by a half.
        excess = max(3 * np.linalg.norm(step[_CENTRE]) / nearest, 2 * np.abs(step[3:7]).max(), 1)
        thing = thing - step @ np.eye(9)[:free] / excess
        if np.linalg.norm(step[_CENTRE]) < 0.01 * nearest:
            break
    return thing, information


def _misses(planes: _Planes, things: np.ndarray) -> np.ndarray:
    """Return things x sides: by how many standard deviations each plane misses each thing."""
    x, y, z = planes.normals.T
    width, height = np.exp(2 * things[:, _RADII].T[:, :, None])
    first, second = things[:, _STRETCHES].T[:, :, None]
    round_part = np.sqrt(1 + first**2 + second**2) * (x**2 + y**2)
    level = round_part + first * (x**2 - y**2) + second * 2 * x * y
    reach = np.sqrt(width * level + height * z**2) * planes.touches
    towards = things[:, None, _CENTRE] - planes.origins
    towards[..., :2] += things[:, None, _SPEED] * planes.times[:, None]
    distances = np.sqrt(np.square(towards).sum(axis=-1)) + 1e-6
    return ((towards * planes.normals).sum(axis=-1) - reach) / distances / planes.spreads


def _misfit(planes: _Planes, thing: np.ndarray) -> float:
    misses = np.abs(_misses(planes, thing[None])).clip(max=2 * _DOUBTFUL)
    return float(np.sqrt(np.square(misses).mean()))


def _extent(points: np.ndarray, along: np.ndarray) -> float:
    """Return how far the points spread across a direction."""
    flat = points - np.outer(points @ along, along)
    return float(np.linalg.norm(flat - flat[0], axis=1).max())
