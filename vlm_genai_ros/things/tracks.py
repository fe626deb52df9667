"""Follows the things of one check from frame to frame, by their motion and their looks."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vlm_genai_ros.core.boxes import area
from vlm_genai_ros.things.assignment import assign
from vlm_genai_ros.things.motion import centred, depths_for, if_standing, misfits
from vlm_genai_ros.things.places import Place
from vlm_genai_ros.things.view import Detection, View

# These were chosen on the streets of the `things` benchmark, and the corridors of `events`.

# A box continues a track if its cost is below this. A cost of 1 is a miss by the box's own size.
_MOST_COST = 0.85
# The same for a faint box, which must fit better.
_MOST_FAINT_COST = 0.65
# The cost of a box that is 2.7 times too large or small. It is lower for a check that was taught
# with points, whose boxes hold only a part of the thing.
_BY_OUTLINE = 0.8
_BY_PART = 0.2
# The cost of looks that have nothing in common.
_BY_LOOKS = 0.6
# The cost of each second unseen, so that a box goes to the track that had it last.
_BY_AGE = 0.3
# Seconds unseen, beyond which that cost grows no more.
_OLDEST = 1.5
# The cost of having only one frame, so that a stray box takes no thing from its own track.
_BY_YOUTH = 0.2
# Where poses are known, the cost of taking a thing to move.
_BY_MOVING = 0.15
# A depth must also explain the track's box of so many frames ago.
_HISTORY = 6
# This share of its misfit there is added to its cost.
_BY_HISTORY = 0.7
# That misfit counts as no more than this.
_WORST_SURPRISE = 3.0
# Radians that a box may be off by with poses, and without any, radians more for each second.
_SLACK = 0.02
_UNKNOWN_TURN = 0.5
# Radians that it may be off by after a jerk of a camera without poses.
_JERK = 1.0
# A share of the picture. A thing this near to its side may well have left it by the next frame.
_ABOUT_TO_LEAVE = 0.08
# A larger box continues one that the edge cut off, if it lacks at most this share of it.
_MOST_OUTSIDE = 0.5
# That holds for a track of up to so many frames.
_ENTERING = 2
# Seconds. A track's motion is carried on for no longer, and its slack grows for no longer.
_FORESIGHT = 0.6
# The share of a new frame in a track's speed, and in its looks.
_NEW_SPEED = 0.6
_NEW_LOOKS = 0.4


@dataclass(eq=False)
class Track:
    """One thing, as it was last found."""

    view: View
    detection: Detection
    history: deque[tuple[View, Detection]] = field(default_factory=lambda: deque(maxlen=_HISTORY))
    place: Place = field(default_factory=Place)
    # How its box's centre moves on the image plane, in a second.
    speed: np.ndarray | None = None
    looks: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def take(self, view: View, detection: Detection) -> None:
        """Go on to a box."""
        if (seconds := view.time - self.view.time) > 0:
            speed = (centred(detection.corners) - centred(self.detection.corners))[:2] / seconds
            before = speed if self.speed is None else self.speed
            self.speed = before + _NEW_SPEED * (speed - before)
        if looks := detection.candidate.appearance:
            before = self.looks if self.looks.size == len(looks) else np.array(looks)
            mixed = before + _NEW_LOOKS * (looks - before)
            self.looks = mixed / (np.linalg.norm(mixed) + 1e-9)
        self.history.append((view, detection))
        self.view = view
        self.detection = detection


def associate(tracks: Sequence[Track], view: View, previous: float) -> dict[Detection, Track]:
    """Return the track that each box continues. Faint boxes get only the tracks that are left.

    `previous` is the time of the frame before this one.
    """
    if not (tracks and view.detections):
        return {}
    boxes = centred(np.array([each.corners for each in view.detections]))
    costs = np.array([_costs(track, view, boxes, previous) for track in tracks])
    unseen = np.array([previous - track.view.time for track in tracks])
    costs += _BY_AGE * unseen.clip(0, _OLDEST)[:, None]
    by_looks = _BY_LOOKS * _unlikeness(tracks, view.detections)
    costs += by_looks
    is_faint = np.array([each.candidate.lead < 0 for each in view.detections])
    pairs = assign(np.where(is_faint, np.inf, costs), _MOST_COST)
    costs[list(pairs)] = np.inf
    pairs |= assign(np.where(is_faint, costs, np.inf), _MOST_FAINT_COST)
    if not view.viewpoint:
        # A thing that is gone from mid-picture as a like one appears is the same, after a jerk.
        costs = (
            np.array([_after_jerk(track, view, boxes, previous) for track in tracks]) + by_looks
        )
        costs[list(pairs)] = np.inf
        costs[:, [*pairs.values(), *np.flatnonzero(is_faint)]] = np.inf
        pairs |= assign(costs, _MOST_COST)
    is_new = ~is_faint
    is_new[list(pairs.values())] = False
    costs = np.full(costs.shape, np.inf)
    for row, track in enumerate(tracks):
        is_entering = len(track.history) <= _ENTERING and not track.detection.is_whole
        if is_entering and row not in pairs and track.view.time >= previous:
            for column in np.flatnonzero(is_new):
                costs[row, column] = _if_entering(track.detection, view.detections[column])
    pairs |= assign(costs, _MOST_OUTSIDE)
    return {view.detections[column]: tracks[row] for row, column in pairs.items()}


def _costs(track: Track, view: View, boxes: np.ndarray, previous: float) -> np.ndarray:
    """Return each box's cost by the best of two guesses: the thing moves on, or it stands."""
    seconds = max(view.time - track.view.time, 0)
    ahead = min(seconds, _FORESIGHT)
    last = centred(track.detection.corners)
    moved = last if track.speed is None else last + np.append(track.speed * ahead, (0, 0))
    by_size = _by_size(track)
    move = _move(track.view, view)
    if move is None and track.view.time < previous and track.detection.is_at_side:
        # It has most likely left, and what comes by there next is another thing.
        costs = misfits(moved[None], boxes, view.bounds, _SLACK, by_size)
    elif move is None:
        slack = _SLACK + _UNKNOWN_TURN * ahead
        costs = misfits(np.vstack([moved, last]), boxes, view.bounds, slack, by_size)
    else:
        depths = depths_for(move)
        expected = np.vstack([moved, if_standing(last, move, depths)])
        costs = misfits(expected, boxes, view.bounds, _SLACK, by_size)
        costs[0] += _BY_MOVING
        # This takes as long again, and is of no use for a thing that has left the picture.
        if costs[1:].min() < _MOST_COST:
            costs[1:] += _BY_HISTORY * _surprise(track, depths, by_size)[:, None]
    return costs.min(axis=0) + _BY_YOUTH / len(track.history)


def _after_jerk(track: Track, view: View, boxes: np.ndarray, previous: float) -> np.ndarray:
    """Return each box's cost if the camera has turned suddenly since the frame before."""
    left, _, right, _ = track.detection.candidate.found.box
    if track.view.time < previous or min(left, 1 - right) < _ABOUT_TO_LEAVE:
        return np.full(len(boxes), np.inf)
    last = centred(track.detection.corners)[None]
    return misfits(last, boxes, view.bounds, _JERK, _by_size(track))[0]


def _if_entering(part: Detection, later: Detection) -> float:
    """Return the share of a cut-off box's width or height that a larger box lacks.

    A thing that comes in over the picture's edge grows along the other way, far too quickly for
    any guess at its motion.
    """
    before = np.reshape(part.unturned, (2, 2))
    after = np.reshape(later.unturned, (2, 2))
    along = int(part.is_uncut[[1, 3]].all())
    shared = np.minimum(before[1], after[1]) - np.maximum(before[0], after[0])
    sides = before[1] - before[0]
    is_near = shared[1 - along] > -sides[1 - along]
    has_grown = area(later.unturned) > area(part.unturned)
    return 1 - shared[along] / sides[along] if is_near and has_grown else np.inf


def _by_size(track: Track) -> float:
    return _BY_OUTLINE if track.detection.candidate.is_outline else _BY_PART


def _surprise(track: Track, depths: np.ndarray, by_size: float) -> np.ndarray:
    """Return how much worse than the best one each depth explains an earlier box of a track."""
    view, detection = track.history[0]
    if (move := _move(track.view, view)) is None:
        return np.zeros(len(depths))
    expected = if_standing(centred(track.detection.corners), move, depths)
    found = centred(detection.corners)[None]
    costs = misfits(expected, found, view.bounds, _SLACK, by_size)[:, 0].clip(max=_WORST_SURPRISE)
    return costs - costs.min()


def _move(first: View, second: View) -> np.ndarray | None:
    """Return the 4 x 4 matrix from the camera's frame in one view to that in another."""
    before = first.viewpoint
    after = second.viewpoint
    if not (before and after and before.frame_id == after.frame_id):
        return None
    return np.linalg.solve(after.matrix, before.matrix)


def _unlikeness(tracks: Sequence[Track], detections: Sequence[Detection]) -> np.ndarray:
    """Return tracks x boxes: one minus the cosine of their looks, or 0 where one has none."""
    result = np.zeros((len(tracks), len(detections)))
    columns = [n for n, each in enumerate(detections) if each.candidate.appearance]
    if columns:
        looks = np.array([detections[n].candidate.appearance for n in columns])
        for row, track in enumerate(tracks):
            if track.looks.size == looks.shape[1]:
                result[row, columns] = 1 - looks @ track.looks
    return result
