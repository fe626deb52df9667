"""The floor plan, from a Nav2 map file or from a bag's own map."""

import io
import logging
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from PIL import Image

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.rounds.map_files import MOST_CELLS, read_map_file
from vlm_genai_ros.offline.rounds.report import FloorPlan
from vlm_genai_ros.sources.source import Bag

_log = logging.getLogger(__name__)
_GRID = 'nav_msgs/msg/OccupancyGrid'
# The frame that Nav2 gives a map unless it is told another.
_USUAL_FRAME = 'map'
# Pixels on a plan's longer side. Phones do not draw much larger pictures.
_LONGEST_SIDE = 4096
# A free cell is white, and an occupied one black. This other grey is made transparent.
_CLEAR_GREY = 205


def plan_from_file(path: str, map_frame: str) -> FloorPlan:
    """Read a Nav2 map's YAML file, or raise `InputError`."""
    cells, metres_a_cell, origin = read_map_file(path)
    return _plan(cells, map_frame, metres_a_cell, origin)


def plan_from_bag(recording: Recording) -> FloorPlan | None:
    """Return the latest map in a recording, if it has one. One that is unusable is a warning."""
    bag = recording.bag
    if not bag or not (topic := _map_topic(bag, recording.topics.values())):
        return None
    latest = None
    fault = ''
    try:
        for _, grid in bag.messages(topic):
            fault = _fault_of(grid)
            latest = latest if fault else grid
    except (InputError, OSError) as error:
        fault = f'cannot be read ({error})'
    if fault:
        instead = 'An earlier one is shown' if latest else 'It gives no floor plan'
        _log.warning('The last map on %s in %s %s. %s.', topic, recording.given, fault, instead)
    if latest is None:
        return None
    info = latest.info
    # A grid's first row is the lowest.
    cells = np.asarray(latest.data, np.int8).reshape(info.height, info.width)[::-1]
    frame_id = latest.header.frame_id or recording.settings.map_frame
    return _plan(cells, frame_id, float(info.resolution), _origin_of(info.origin))


def _map_topic(bag: Bag, images: Collection[str]) -> str | None:
    """Return the `map` of the nearest namespace above a camera. Others are other robots'."""
    own = []
    for topic, kind in bag.types.items():
        namespace, _, name = _rooted(topic).rpartition('/')
        is_above = any(_rooted(image).startswith(f'{namespace}/') for image in images)
        if kind == _GRID and name == 'map' and is_above:
            own.append(topic)
    return max(own, key=len, default=None)


def _rooted(topic: str) -> str:
    return '/' + topic.lstrip('/')


def _fault_of(grid: Any) -> str:
    if grid is None:
        return 'is damaged'
    count = grid.info.width * grid.info.height
    if not count:
        return 'is empty'
    if count != len(grid.data):
        return f'has {len(grid.data):,} cells, where its size needs {count:,}'
    if count > MOST_CELLS:
        return f'has {count:,} cells, and the limit is {MOST_CELLS:,}'
    has_origin = all(map(math.isfinite, _origin_of(grid.info.origin)))
    return '' if has_origin and 0 < grid.info.resolution < math.inf else 'has no scale or origin'


def _origin_of(pose: Any) -> tuple[float, float, float]:
    turn = pose.orientation
    sin = 2 * (turn.w * turn.z + turn.x * turn.y)
    cos = turn.w * turn.w + turn.x * turn.x - turn.y * turn.y - turn.z * turn.z
    return pose.position.x, pose.position.y, math.atan2(sin, cos)


def _plan(
    cells: np.ndarray, frame_id: str, metres_a_cell: float, origin: Sequence[float]
) -> FloorPlan:
    """Draw cells that are 0 to 100 percent occupied, with the top row first."""
    factor = math.ceil(max(cells.shape) / _LONGEST_SIDE)
    greys = np.full(256, _CLEAR_GREY, np.uint8)
    # No percentage falls on the clear grey.
    greys[:101] = np.linspace(255, 0, 101).round()
    picture = Image.fromarray(greys[_shrunk(cells, factor).view(np.uint8)])
    png = io.BytesIO()
    picture.save(png, 'PNG', transparency=_CLEAR_GREY)
    x, y, yaw = origin
    return FloorPlan(png.getvalue(), frame_id or _USUAL_FRAME, metres_a_cell * factor, (x, y, yaw))


def _shrunk(cells: np.ndarray, factor: int) -> np.ndarray:
    """Keep the most occupied cell of each square, so that no thin wall is lost."""
    # Squares count from the lower left corner, which leaves the origin where it is.
    rows = np.maximum.reduceat(cells[::-1], np.arange(0, cells.shape[0], factor), axis=0)
    return np.maximum.reduceat(rows, np.arange(0, cells.shape[1], factor), axis=1)[::-1]
