"""Decides which physical thing each track of one camera and one check is.

A track is the known thing that stands where it does, within the errors of both and of the
localizer. Two tracks that were seen side by side are never one thing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.things.assignment import assign
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.known import KnownThings

# Metres. The standard deviation of the localizer's error from one pass to the next.
_LOCALIZER = 0.2
# From another side, a thing seems to be elsewhere by about this share of its size.
_OTHER_SIDE = 0.2
# Two places are one thing's if they are within so many standard deviations.
_SAME_PLACE = 3.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A track's place on the map. `key` is the id that it gives a thing that is new."""

    key: str
    estimate: Estimate
    # A guess can be a known thing, but is too rough to be a new one.
    is_guess: bool
    # The keys of the open tracks, and the things of the ended ones, that were seen beside it.
    apart_from: Collection[str]


def identify(check: str, claims: Sequence[Claim], known: KnownThings) -> dict[str, str]:
    """Return the thing of each claim that has one, by its key. Give the oldest claim first."""
    keys = frozenset(claim.key for claim in claims)
    nearby = [sorted(known.near(check, x.estimate.point, _reach(x.estimate))) for x in claims]
    # A thing that only these tracks have seen is no earlier sighting of any of them.
    places = {thing: known.estimate(thing, keys) for thing in sorted(set().union(*nearby))}
    things = [thing for thing, place in places.items() if place]
    columns = {thing: column for column, thing in enumerate(things)}
    costs = np.full((len(claims), len(things)), np.inf)
    for row, claim in enumerate(claims):
        for thing in nearby[row]:
            if (place := places[thing]) and thing not in claim.apart_from:
                costs[row, columns[thing]] = _squared_distance(claim.estimate, place)
    # With squares, the best pairing stays the same if the localizer shifts all claims alike.
    is_guess = np.array([claim.is_guess for claim in claims])[:, None]
    paired = assign(np.where(is_guess, np.inf, costs), _SAME_PLACE**2)
    # A guess gets only a thing that is left, or the track with the real place would be a new one.
    costs[:, list(paired.values())] = np.inf
    paired |= assign(np.where(is_guess, costs, np.inf), _SAME_PLACE**2)

    result = {claims[row].key: things[column] for row, column in paired.items()}
    for claim in sorted(claims, key=lambda claim: claim.is_guess):
        if claim.key not in result and (own := _twin_or_own(claim, claims, result)):
            result[claim.key] = own
    return result


def identify_seen(known: KnownThings) -> None:
    """Give the things that were seen before an earlier round was set their ids of that round."""
    if not (earlier := known.earlier):
        return
    seen = {thing: (check, place) for thing, check, place in known.seen()}
    pairs = sorted(
        (_squared_distance(place, earlier.things[other].estimate), thing, other)
        for thing, (check, place) in seen.items()
        if thing not in earlier.things
        for other in known.near(check, place.point, _reach(place))
        if other in earlier.things and other not in seen
    )
    taken: set[str] = set()
    for distance, thing, other in pairs:
        if distance < _SAME_PLACE**2 and taken.isdisjoint((thing, other)):
            taken.update((thing, other))
            known.rename(thing, other)


def _twin_or_own(claim: Claim, claims: Sequence[Claim], settled: dict[str, str]) -> str | None:
    """Return the thing of another track at its place, since a thing may get two, or a new one."""
    taken = {settled[key] for key in claim.apart_from if key in settled}
    distances = {
        other.key: _squared_distance(claim.estimate, other.estimate)
        for other in claims
        if other.key in settled
        and not other.is_guess
        and settled[other.key] not in taken
        and settled[other.key] not in claim.apart_from
    }
    twin = min(distances, key=distances.__getitem__, default=None)
    if twin and distances[twin] < _SAME_PLACE**2:
        return settled[twin]
    return None if claim.is_guess else claim.key


def _leeway(size: float) -> float:
    """Return the variance by which two views of one thing differ, beyond their own errors."""
    return _LOCALIZER**2 + (_OTHER_SIDE * size) ** 2


def _reach(estimate: Estimate) -> float:
    """Return how far off a thing may be whose place is about as sure."""
    return _SAME_PLACE * float(np.sqrt(2 * np.trace(estimate.covariance) + _leeway(estimate.size)))


def _squared_distance(first: Estimate, second: Estimate) -> float:
    """Return the squared Mahalanobis distance. A thing that moves is like no other."""
    if first.has_moved or second.has_moved:
        return np.inf
    leeway = _leeway(min(first.size, second.size))
    apart = first.point - second.point
    covariance = first.covariance + second.covariance + leeway * np.eye(3)
    return float(apart @ np.linalg.solve(covariance, apart))
