"""Publishes events as JSON and as markers, and the scout's boxes as detections."""

import time
from collections import OrderedDict
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import ColorRGBA, String

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.found import found_boxes, score_of
from vlm_genai_ros.core.record import YES, Record, json_line
from vlm_genai_ros.imaging.lens import unturned
from vlm_genai_ros.ros.messages import sendable, to_header
from vlm_genai_ros.things.background import Worker
from vlm_genai_ros.things.evidence import Evidence, Saving

try:
    from vision_msgs import msg as vision
except ImportError:
    vision = None
try:
    from visualization_msgs import msg as visualization
except ImportError:
    visualization = None

# A late subscriber gets so many events, and so many have a marker.
_KEPT = 100
# An event waits at most so long for its picture to be saved. A sound disk needs milliseconds.
_SAVING_SECONDS = 1.0
_LATCHED = DurabilityPolicy.TRANSIENT_LOCAL
_GREEN = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.6)
_WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)


class EventTopics:
    """`~/events` and `~/markers`. The schedule's lock guards it."""

    def __init__(self, node: Node, evidence: Evidence) -> None:
        self._evidence = evidence
        # Events wait here for their pictures, in order, so that no answer has to.
        self._held = Worker()
        self._events = node.create_publisher(
            String, '~/events', QoSProfile(depth=_KEPT, durability=_LATCHED)
        )
        self.publishers = [self._events]
        if visualization:
            qos = QoSProfile(depth=1, durability=_LATCHED)
            self.publishers.append(
                node.create_publisher(visualization.MarkerArray, '~/markers', qos)
            )
        self._marked: OrderedDict[str, list[Any]] = OrderedDict()

    def publish(self, event: Event) -> None:
        """Publish an event's start or its end."""
        if event.evidence or self._held.backlog:
            self._held.submit(partial(self._once_saved, event, time.monotonic() + _SAVING_SECONDS))
        else:
            self._send(event)
        self.mark(event)

    def flush(self) -> None:
        """Wait for the events that wait for their pictures."""
        self._held.wait(_SAVING_SECONDS)

    def mark(self, event: Event) -> None:
        """Show where the event is, among the latest that have a position."""
        if not visualization or not (event.position or event.id in self._marked):
            return
        gone = self._marked.pop(event.id, []) if not event.position else []
        if event.position:
            self._marked[event.id] = _markers(event)
        if len(self._marked) > _KEPT:
            gone += self._marked.popitem(last=False)[1]
        for marker in gone:
            marker.action = marker.DELETE
        markers = [*gone, *(marker for own in self._marked.values() for marker in own)]
        self.publishers[1].publish(visualization.MarkerArray(markers=markers))

    def _once_saved(self, event: Event, deadline: float) -> None:
        """Whoever gets an event may open its picture at once, so name none that was lost."""
        left = deadline - time.monotonic()
        if event.evidence and self._evidence.await_saving(event.evidence, left) is Saving.LOST:
            event = replace(event, evidence=None)
        self._send(event)

    def _send(self, event: Event) -> None:
        self._events.publish(String(data=json_line(event.as_dict())))


def detections(record: Record, size: tuple[int, int], rotation: int) -> Any:
    """Return a `Detection2DArray` of a record's boxes, in pixels of the frame as it was sent."""
    header = to_header(record.timestamp or 0, record.frame_id or '')
    message = vision.Detection2DArray(header=header)
    for name, entry in record.answers.items():
        for found in found_boxes(entry):
            left, top, right, bottom = unturned(found.box, rotation)
            detection = vision.Detection2D(header=header, id=found.event or '')
            box = detection.bbox
            box.center.position.x = size[0] * (left + right) / 2
            box.center.position.y = size[1] * (top + bottom) / 2
            box.size_x = float(size[0] * (right - left))
            box.size_y = float(size[1] * (bottom - top))
            result = vision.ObjectHypothesisWithPose()
            result.hypothesis.class_id = _title(name, found.answer or YES)
            result.hypothesis.score = float(score_of(found))
            detection.results.append(result)
            message.detections.append(detection)
    return message


def _markers(event: Event) -> list[Any]:
    """Return a ball as large as the error, and the check's name above it."""
    assert event.position
    radius = max(event.position.error_m, 0.1)
    made = []
    for is_text in (False, True):
        # A stamp of zero has RViz use the latest transform, so an old marker stays in view.
        marker = visualization.Marker(header=to_header(0, event.position.frame_id))
        marker.ns = event.check + '/name' * is_text
        marker.id = int(event.id[:7], 16)
        marker.type = marker.TEXT_VIEW_FACING if is_text else marker.SPHERE
        place, (x, y, z) = marker.pose.position, event.position.xyz
        place.x = x
        place.y = y
        place.z = z + (radius + 0.2) * is_text
        marker.scale.x = marker.scale.y = marker.scale.z = 0.25 if is_text else 2 * radius
        marker.color = _WHITE if is_text else _GREEN
        marker.text = _title(event.check, event.state)
        made.append(marker)
    return made


def _title(check: str, answer: str) -> str:
    return sendable(check if answer == YES else f'{check}: {answer}')
