"""Picks frames to draw boxes on: from all over the recordings, and unlike each other."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.offline.labelling.previews import FrameKey

# A frame is a candidate if it is at least this share as far from the asked ones as any other.
# Looks alone would pick one odd moment again and again, such as a camera that is covered.
_FAR_ENOUGH = 0.5
# What the frames that the scout has studied look like, as vectors of length 1.
Looks = Mapping[FrameKey, np.ndarray]


def varied(
    frames: Sequence[FrameKey], asked: Collection[FrameKey], looks: Looks, count: int
) -> list[FrameKey]:
    """Return up to `count` of the frames, which are in recorded order, that were not `asked`."""
    is_asked = np.array([frame in asked for frame in frames], bool)
    streams = np.array([stream for stream, _ in frames], int)
    studied = np.flatnonzero([frame in looks for frame in frames])
    chosen: list[FrameKey] = []
    while len(chosen) < count and not is_asked.all():
        distances = _distances(is_asked)
        is_unvisited = ~np.isin(streams, streams[is_asked])
        if is_unvisited.any():
            distances *= is_unvisited
        place = int(distances.argmax())
        candidates = studied[distances[studied] >= _FAR_ENOUGH * distances[place]]
        if candidates.size and is_asked.any():
            # A frame that the scout has not studied looks much like the next one that it has.
            after = np.searchsorted(studied, np.flatnonzero(is_asked))
            known = np.unique(studied[np.minimum(after, len(studied) - 1)])
            seen = np.array([looks[frames[at]] for at in known])
            likeness = np.array([looks[frames[at]] for at in candidates]) @ seen.T
            place = int(candidates[likeness.max(axis=1).argmin()])
        chosen.append(frames[place])
        is_asked[place] = True
    return chosen


def _distances(is_asked: np.ndarray) -> np.ndarray:
    """Return how many frames each is from the nearest that was asked, or from an end."""
    places = np.arange(len(is_asked))
    walls = np.concatenate([[-1], np.flatnonzero(is_asked), [len(is_asked)]])
    after = np.searchsorted(walls, places)
    return np.asarray(np.minimum(places - walls[after - 1], walls[after] - places))
