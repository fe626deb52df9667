"""Lays out the floor plan, the route and the things, as seen from above.

Lengths are metres from the map's middle, to the right and down. So they stay small where a frame's
own are millions, which browsers would round.
"""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from vlm_genai_ros.offline.rounds.layout.entries import Entry
from vlm_genai_ros.offline.rounds.report import FloorPlan, Report

# A map shows at least so many metres, and this many times what is on it.
_LEAST_METRES = 4.0
_MARGIN = 1.2
# Its width, in heights.
_LEAST_ASPECT = 1.3
_MOST_ASPECT = 2.4
# A floor plan is shown whole at first if it is at most so many times as large as the round.
_PLAN_IN_VIEW = 3.0
# So many arrows lie along the routes. Before any zoom, they are at least this share of the
# width apart.
_ARROWS = 256
_ARROWS_APART = 0.14
# Without the script, a mark takes so many cells side by side, each this share of a laptop's
# map wide and high. One that finds them taken moves down.
_CELLS_A_MARK = 3
_CELL = 0.022
_MOST_STACKED = 6
_MOST_TICKS = 9


@dataclass(frozen=True)
class Mark:
    """Without an `error`, this is only where the robot saw the thing from."""

    entry: Entry
    at: Sequence[float]
    error: float | None
    stacked: int


@dataclass(frozen=True)
class Arrow:
    """`degrees` turn it clockwise from pointing right."""

    at: Sequence[float]
    degrees: float


@dataclass(frozen=True)
class Plan:
    """A picture, which is turned clockwise about its lower left `corner`."""

    png: bytes
    corner: Sequence[float]
    degrees: float
    size: Sequence[float]


class Map:
    """All that is known in one TF frame."""

    def __init__(
        self,
        frame_id: str,
        entries: Sequence[Entry],
        routes: Sequence[np.ndarray],
        plan: FloorPlan | None,
    ) -> None:
        self.frame_id = frame_id
        places = np.reshape([_place(entry)[1] for entry in entries], (-1, 2))
        points = np.concatenate([places, *routes])
        size, corners = _measured(plan) if plan else ((0.0, 0.0), points)
        with_plan = np.concatenate([points, corners])
        if np.ptp(with_plan, 0).max() <= _PLAN_IN_VIEW * np.ptp(points, 0).max():
            points = with_plan
        self.middle = ((points.min(0) + points.max(0)) / 2).round(3).tolist()
        width, height = np.maximum(_MARGIN * np.ptp(points, 0), _LEAST_METRES).tolist()
        self.width = round(max(width, height * _LEAST_ASPECT), 3)
        self.height = round(max(height, width / _MOST_ASPECT), 3)
        # How far a reader may move from the middle.
        self.reach = round(float(np.abs(with_plan - self.middle).max()), 3)
        self.routes = [self._drawn(route).tolist() for route in routes]
        self.marks = self._marks(entries, self._drawn(places).tolist())
        self.plan = plan and Plan(
            png=plan.png,
            corner=self._drawn(np.array(plan.origin[:2])).tolist(),
            degrees=-math.degrees(plan.origin[2]),
            size=size,
        )
        length = sum(_along(route)[-1] for route in routes)
        self.arrow_spacing = max(length, self.width) / _ARROWS
        self.arrows = [x for route in routes for x in self._arrows(self._drawn(route))]
        self.arrow_stride = math.ceil(_ARROWS_APART * self.width / self.arrow_spacing)
        self.step = _round_step(self.width / _MOST_TICKS)

    def ticks(self, axis: int) -> list[tuple[str, float]]:
        """Return the labels along x (0) or y (1), each with its place."""
        half = (self.width, self.height)[axis] / 2
        middle = self.middle[axis]
        first = math.ceil((middle - half) / self.step)
        last = math.floor((middle + half) / self.step)
        values = (number * self.step for number in range(first, last + 1))
        return [(f'{x:.10g}', round((x - middle) * (1, -1)[axis], 3)) for x in values]

    def _drawn(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.middle) * (1, -1)).round(3)

    def _marks(self, entries: Sequence[Entry], places: Sequence[Sequence[float]]) -> list[Mark]:
        marks = []
        taken: set[tuple[int, int]] = set()
        for entry, at in zip(entries, places, strict=True):
            column, row = (round(each / (_CELL * self.width)) for each in at)
            choices = [
                {(column + right, row + down) for right in range(_CELLS_A_MARK)}
                for down in range(_MOST_STACKED)
            ]
            down = next((n for n, cells in enumerate(choices) if not cells & taken), 0)
            taken |= choices[down]
            error = entry.card.fields.get('position', {}).get('error_m')
            marks.append(Mark(entry, at, error, down))
        return marks

    def _arrows(self, route: np.ndarray) -> list[Arrow]:
        along = _along(route)
        stops = np.arange(0, along[-1], self.arrow_spacing)
        points = np.column_stack([np.interp(stops, along, route[:, axis]) for axis in (0, 1)])
        moves = np.diff(points, axis=0)
        degrees = np.degrees(np.arctan2(moves[:, 1], moves[:, 0])).round()
        return list(map(Arrow, points.round(3).tolist(), degrees.tolist()))


def maps_of(report: Report, entries: Sequence[Entry]) -> list[Map]:
    """Return a map for each TF frame in which a route or a place is known, `map_frame` first."""
    placed = defaultdict(list)
    for entry in entries:
        frame_id, point = _place(entry)
        if np.isfinite(point).all():
            placed[frame_id].append(entry)
    routes = defaultdict(list)
    for route in report.routes:
        points = np.reshape(route.points, (-1, 2))
        if len(points := points[np.isfinite(points).all(1)]):
            routes[_bare(route.frame_id)].append(points)
    plans = {_bare(plan.frame_id): plan for plan in filter(None, [report.floor_plan])}
    frames = sorted({*placed, *routes}, key=lambda name: (name != _bare(report.map_frame), name))
    return [Map(name, placed[name], routes[name], plans.get(name)) for name in frames]


def _place(entry: Entry) -> tuple[str, Sequence[float]]:
    if position := entry.card.fields.get('position'):
        return _bare(position['frame_id']), position['xyz'][:2]
    # Where an earlier round's robot stood would not lie on this round's route.
    if entry.card.seen_from and entry.was_seen:
        return _bare(entry.card.seen_from[0]), entry.card.seen_from[1:]
    return '', (math.nan, math.nan)


def _bare(frame_id: str) -> str:
    # ROS 1 wrote a slash before a frame's name.
    return frame_id.lstrip('/')


def _measured(plan: FloorPlan) -> tuple[tuple[float, float], np.ndarray]:
    """Return a plan's width and height, and the corners of its explored part on the map."""
    with Image.open(io.BytesIO(plan.png)) as image:
        width, height = image.size
        explored = image.convert('LA').getchannel('A').getbbox() or (0, 0, width, height)
    cells = np.array([(x, height - y) for x in explored[0::2] for y in explored[1::2]])
    cos = math.cos(plan.origin[2])
    sin = math.sin(plan.origin[2])
    corners = plan.metres_a_pixel * cells @ np.array([[cos, sin], [-sin, cos]]) + plan.origin[:2]
    return (width * plan.metres_a_pixel, height * plan.metres_a_pixel), corners


def _along(route: np.ndarray) -> np.ndarray:
    """Return the metres from a route's start to each of its points."""
    return np.cumsum([0, *np.linalg.norm(np.diff(route, axis=0), axis=1)])


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
