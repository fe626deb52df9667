"""Chooses the frames whose labels would teach most, for a person and for the model alike.

A ranking lists frames, the most useful first. The rankings take turns, and each gives its best
frame that is no neighbour of one that was asked about. With no ranking, frames are evenly spaced.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.labels.split import TEACHING_MARGIN, near
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.fitting import Fitter
from vlm_genai_ros.scout.head import margins

# Frames to choose among. Each takes 140 kB, so thin any more with `spread`.
MAX_CANDIDATES = 2000
# Labels. A head that was fitted to fewer knows too little for its doubt to mean anything.
OPENING = 12
# Steps of this size around a circle leave no wide gap, however many are taken.
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Ranking:
    """Frames, the most useful first.

    The top of a ranking that `is_rough` has only one kind of frame. So turns start all over it,
    and most often near the top.
    """

    frames: Sequence[IndexedFrame]
    is_rough: bool = False


def rank_whole_views(
    fitter: Fitter,
    frames: Sequence[IndexedFrame],
    views: np.ndarray,
    labels: Mapping[IndexedFrame, str],
) -> list[Ranking]:
    """Rank frames by how well they fit the check's words, and later by a head's doubt.

    `views` has a row for each of the `frames`, which are in recorded order. It sees only
    these labels, so a labels file can be read one label at a time.
    """
    rows = [row for row, frame in enumerate(frames) if frame in labels]
    answers = [labels[frames[row]] for row in rows]
    if len(rows) < OPENING or set(answers) != set(fitter.answers):
        by_text = np.argsort(-fitter.text_scores(views), axis=0).T
        return [Ranking([frames[row] for row in order], is_rough=True) for order in by_text]
    labelled = views[rows]
    head = fitter.fit(labelled, answers, fitter.best_prior(labelled, answers))
    by_doubt = np.argsort(margins(head.logits(views)))
    return [Ranking([frames[row] for row in by_doubt])]


def choose(
    frames: Sequence[IndexedFrame],
    rankings: Sequence[Ranking],
    asked: Collection[IndexedFrame],
    count: int,
    seed: int = 0,
) -> list[IndexedFrame]:
    """Return up to `count` of the frames that were not `asked` about, the most useful first."""
    places = {frame: place for place, frame in enumerate(frames)}
    is_asked = np.zeros(len(frames), bool)
    is_asked[[places[frame] for frame in asked]] = True
    is_neighbour = near(frames, asked, TEACHING_MARGIN)
    chosen: list[IndexedFrame] = []
    while len(chosen) < count and not is_asked.all():
        ranked = _ranked(rankings, turn=len(asked) + len(chosen), seed=seed)
        first = np.array([places[frame] for frame in ranked if frame in places], int)
        order = np.concatenate([first, _loneliest_first(is_asked)])
        order = order[~is_asked[order]]
        # A neighbour is taken only when nothing else is left.
        apart = order[~is_neighbour[order]]
        place = int(apart[0] if apart.size else order[0])
        chosen.append(frames[place])
        is_asked[place] = True
        is_neighbour |= near(frames, [frames[place]], TEACHING_MARGIN)
    return chosen


def _ranked(rankings: Sequence[Ranking], turn: int, seed: int) -> Sequence[IndexedFrame]:
    """Return the frames of the ranking whose turn it is, from where that turn starts."""
    if not rankings:
        return []
    ranking = rankings[turn % len(rankings)]
    if not ranking.is_rough or turn < len(rankings):
        return ranking.frames
    share = (np.random.default_rng(seed).random() + turn * GOLDEN) % 1
    start = int(share**2 * len(ranking.frames))
    return [*ranking.frames[start:], *ranking.frames[:start]]


def _loneliest_first(is_asked: np.ndarray) -> np.ndarray:
    """Return all places, starting with the middle of the widest stretch that was not asked."""
    places = np.arange(len(is_asked))
    walls = np.concatenate([[-1], np.flatnonzero(is_asked), [len(is_asked)]])
    after = np.searchsorted(walls, places)
    distances = np.minimum(places - walls[after - 1], walls[after] - places)
    return np.argsort(-distances, kind='stable')
