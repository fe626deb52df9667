"""A list of events or of things, with all that its folder and its page show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.offline.recordings.recording import IndexedFrame

# What a list is of. Its files are named after that.
EVENTS = 'events'
THINGS = 'things'


@dataclass(frozen=True, eq=False)
class Searched:
    """A recording, or a robot's evidence. `start` is the stamp from which its seconds count."""

    name: str
    start: int
    seconds: float
    # None for evidence, which does not say what the robot could not judge.
    unjudged_seconds: float | None = None


@dataclass(frozen=True)
class Shot:
    """A picture with a box: a recording's frame, a file, or a JPEG."""

    image: IndexedFrame | Path | bytes
    box: Box | None
    stamp: int
    # Whether the box is drawn on it already, as in an output folder.
    is_marked: bool = False
    # The name that it has in its source, if that is a folder of pictures.
    name: str = ''


@dataclass(frozen=True)
class Card:
    """An event or a thing. `fields` is its line of JSON."""

    fields: Mapping[str, Any]
    # Its best view. For a missing thing, that is of its empty place.
    picture: Shot | None
    # Where it was found, and its first and last stamp, which go on counting where a bag's start
    # again. A thing that this round has not seen has no source, and the stamps of an earlier one.
    source: Searched | None
    span: tuple[int, int]
    # Its end on a clock that never starts again. For a robot's evidence, that is the wall clock.
    ended_at: int
    # The details of its position, as `Estimate.as_dict` gives them.
    place: Mapping[str, Any] | None = None
    # Where the camera or the robot was for its picture: a frame's name, x and y.
    seen_from: tuple[str, float, float] | None = None
    # For one with no place: the camera's pose for its picture, by which a later round knows it.
    view: 'Keyframe | None' = None
    # From the earlier round: the thing, or for a new one its place. And its `state` and `answers`.
    earlier_picture: Shot | None = None
    earlier_fields: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Route:
    """Where a camera or the robot went, as x and y in the order of travel."""

    frame_id: str
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Keyframe:
    """A small picture from along the route, in which a later round can look up a place."""

    image: IndexedFrame | bytes
    stamp: int
    # 4 x 4, from the camera's optical frame to the map.
    matrix: np.ndarray
    lens: Calibration
    rotation: int


@dataclass(frozen=True)
class FloorPlan:
    """A picture of the map, with y up. `origin` is x, y and the yaw of its lower left corner."""

    png: bytes
    frame_id: str
    metres_a_pixel: float
    origin: tuple[float, float, float]


@dataclass(frozen=True)
class Report:
    """`kind` is `EVENTS` or `THINGS`."""

    kind: str
    cards: Sequence[Card] = ()
    searched: Sequence[Searched] = ()
    # The checks that were looked for, as far as that is known.
    checks: Sequence[str] = ()
    map_frame: str = ''
    routes: Sequence[Route] = ()
    keyframes: Sequence[Keyframe] = ()
    floor_plan: FloorPlan | None = None
    # The sources of the round that it is compared with. None if it is compared with none.
    compared_with: Sequence[Searched] | None = None
    # Why the list may be incomplete, and what else may explain a thing or a place that it lacks.
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()
