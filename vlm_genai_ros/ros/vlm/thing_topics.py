"""Publishes the things that have a place, as a JSON list and as markers."""

import itertools
import threading
import time
from typing import Any

from rclpy.node import Node
from std_msgs.msg import ColorRGBA, String

from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.core.thing import MISSING, NEW, NOT_SEEN, Thing
from vlm_genai_ros.ros.messages import LATCHED, to_header
from vlm_genai_ros.ros.vlm.event_topics import title_of
from vlm_genai_ros.things.background import Worker

try:
    from visualization_msgs import msg as visualization
except ImportError:
    visualization = None

# A message holds all things. So it goes out only so often that it takes this share of a core.
_DUTY = 0.02
# Metres: the least radius of a ball, the height of its name, and the gap between the two.
_LEAST_RADIUS = 0.1
_LETTERS = 0.25
_GAP = 0.2
_GREEN = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.6)
_COLOURS: dict[str | None, ColorRGBA] = {
    NEW: ColorRGBA(r=0.2, g=0.5, b=0.9, a=0.6),
    MISSING: ColorRGBA(r=0.9, g=0.2, b=0.2, a=0.6),
    NOT_SEEN: ColorRGBA(r=0.6, g=0.6, b=0.6, a=0.4),
}
_WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)


class ThingTopics:
    """`~/things` and `~/markers`. Thread-safe. A change is quick to note, among any number."""

    def __init__(self, node: Node) -> None:
        self._things = node.create_publisher(String, '~/things', LATCHED)
        self.publishers = [self._things]
        self._markers = None
        if visualization:
            self._markers = node.create_publisher(visualization.MarkerArray, '~/markers', LATCHED)
            self.publishers.append(self._markers)
        self._lock = threading.Lock()
        self._changes: dict[str, Thing | None] = {}
        self._worker = Worker()
        # Only the worker changes these.
        self._known: dict[str, tuple[Thing, str]] = {}
        self._not_before = 0.0
        self._are_markers_stale = False
        # Each thing that has markers, with their id.
        self._marked: dict[str, tuple[Thing, int]] = {}
        self._numbers = itertools.count()
        self._things.publish(String(data='[]'))

    def note(self, id_: str, thing: Thing | None) -> None:
        """Take a thing as it stands now, or None if it is gone."""
        with self._lock:
            self._changes[id_] = thing

    def publish_if_due(self) -> None:
        """Have what has changed published soon, unless the last message was a moment ago."""
        is_news = self._changes or (self._are_markers_stale and self._has_viewer())
        if is_news and not self._worker.backlog and time.monotonic() >= self._not_before:
            self._worker.submit(self._publish)

    def flush(self, seconds: float) -> None:
        """Publish what has changed, and wait up to so long for that."""
        self._worker.submit(self._publish)
        self._worker.wait(seconds)

    def _has_viewer(self) -> bool:
        return bool(self._markers and self._markers.get_subscription_count())

    def _publish(self) -> None:
        started = time.thread_time()
        with self._lock:
            changes = self._changes
            self._changes = {}
        for id_, thing in changes.items():
            if thing:
                self._known[id_] = (thing, json_line(thing.as_dict()))
            else:
                self._known.pop(id_, None)
        if changes:
            lines = ', '.join(line for _, line in self._known.values())
            self._things.publish(String(data=f'[{lines}]'))
            self._are_markers_stale = True
        # Markers take far longer than JSON, so they wait until somebody looks.
        if self._markers and self._are_markers_stale and self._has_viewer():
            self._are_markers_stale = False
            self._markers.publish(self._marker_array())
        self._not_before = time.monotonic() + (time.thread_time() - started) / _DUTY

    def _marker_array(self) -> Any:
        """Return the markers of all things, and take back those of the things that are gone."""
        gone = []
        for id_ in self._marked.keys() - self._known:
            gone += _markers(*self._marked.pop(id_))
        for marker in gone:
            marker.action = marker.DELETE
        for id_, (thing, _) in self._known.items():
            number = self._marked[id_][1] if id_ in self._marked else next(self._numbers)
            self._marked[id_] = (thing, number)
        markers = [marker for each in self._marked.values() for marker in _markers(*each)]
        return visualization.MarkerArray(markers=[*markers, *gone])


def _markers(thing: Thing, number: int) -> list[Any]:
    """Return a ball as large as the error, and the check's name above it."""
    assert thing.position
    radius = max(thing.position.error_m, _LEAST_RADIUS)
    x, y, z = thing.position.xyz
    made = []
    for is_text in (False, True):
        # A stamp of zero has RViz use the latest transform, so an old marker stays in view.
        marker = visualization.Marker(header=to_header(0, thing.position.frame_id))
        marker.ns = thing.check + '/name' * is_text
        marker.id = number
        marker.type = marker.TEXT_VIEW_FACING if is_text else marker.SPHERE
        marker.pose.position.x = x
        marker.pose.position.y = y
        marker.pose.position.z = z + (radius + _GAP) * is_text
        marker.scale.x = marker.scale.y = marker.scale.z = _LETTERS if is_text else 2 * radius
        marker.color = _WHITE if is_text else _COLOURS.get(thing.change, _GREEN)
        marker.text = title_of(thing.check, MISSING if thing.change == MISSING else thing.state)
        made.append(marker)
    return made
