"""Publishes events as JSON, and the scout's boxes as detections."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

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

# A late subscriber gets so many events. One frame may start and end a hundred for each check.
_KEPT = 1000
# An event waits at most so long for its picture to be saved. A sound disk needs milliseconds.
_SAVING_SECONDS = 1.0
_LATCHED = DurabilityPolicy.TRANSIENT_LOCAL


class EventTopics:
    """`~/events`. The schedule's lock guards it."""

    def __init__(self, node: Node, evidence: Evidence) -> None:
        self._evidence = evidence
        # Events wait here for their pictures, in order, so that no answer has to.
        self._held = Worker()
        self._events = node.create_publisher(
            String, '~/events', QoSProfile(depth=_KEPT, durability=_LATCHED)
        )
        self.publishers = [self._events]

    def publish(self, event: Event) -> None:
        """Publish an event's start or its end."""
        if event.evidence or self._held.backlog:
            self._held.submit(partial(self._once_saved, event, time.monotonic() + _SAVING_SECONDS))
        else:
            self._send(event)

    def flush(self) -> None:
        """Wait for the events that wait for their pictures."""
        self._held.wait(_SAVING_SECONDS)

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
            result.hypothesis.class_id = title_of(name, found.answer or YES)
            result.hypothesis.score = float(score_of(found))
            detection.results.append(result)
            message.detections.append(detection)
    return message


def title_of(check: str, answer: str) -> str:
    """Return a check's name, with its choice if it has one."""
    return sendable(check if answer == YES else f'{check}: {answer}')
