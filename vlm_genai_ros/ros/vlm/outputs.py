"""The node's publishers: records, results, check states and classifications."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String

try:
    from rclpy.event_handler import PublisherEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks  # type: ignore[no-redef]

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.output.updates import (
    Boxes,
    Problem,
    Reset,
    StateChange,
    ThingChange,
    Update,
)
from vlm_genai_ros.ros.messages import LATCHED, sendable, to_header
from vlm_genai_ros.ros.redaction import shown_json, shown_record
from vlm_genai_ros.ros.vlm.event_topics import EventTopics, detections
from vlm_genai_ros.ros.vlm.thing_topics import ThingTopics
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.evidence import Evidence

try:
    from vision_msgs.msg import Classification, Detection2DArray, ObjectHypothesis
except ImportError:
    Classification = Detection2DArray = ObjectHypothesis = None

# Seconds for which a removed check keeps its publisher, so that its final unknown is delivered.
LINGER = 2.0
# A burst of refused questions must not push an earlier reply out before it is delivered.
BURST = 4000
# Seconds that a shutdown waits for the last list of things.
_LAST_LIST = 2.0


def camera_topic(camera: str, name: str) -> str:
    """Return the private name of one of a camera's topics or services."""
    return '/'.join(filter(None, ('~', camera, name)))


class Outputs:
    """Any thread may publish; only the main one calls `arrange`."""

    def __init__(self, node: Node, evidence: Evidence, on_change: Callable[[], None]) -> None:
        self._node = node
        self._on_change = on_change
        self._lock = threading.RLock()
        self._warnings = ThrottledLog(logging.getLogger(__name__))
        self._metadata = node.create_publisher(String, '~/metadata', 100)
        self._answer = node.create_publisher(String, '~/answer', BURST)
        self._events = EventTopics(node, evidence)
        self._things = ThingTopics(node)
        self._publishers: dict[str, Any] = {}
        self._cameras: Mapping[str, Camera] = {}
        self._unneeded_since: dict[str, float] = {}
        self._latest: dict[str, Record] = {}
        self._states: dict[str, String] = {}
        self._repeated_at = 0.0

    def arrange(self, cameras: Mapping[str, Camera]) -> None:
        """Create the publishers that these cameras need, and retire the others."""
        now = time.monotonic()
        if cameras != self._cameras:
            self._cameras = cameras
            for name in [name for name, camera in cameras.items() if not camera.prompt]:
                self._latest.pop(name, None)
            self._create(now)
        for topic in [t for t, then in self._unneeded_since.items() if now - then > LINGER]:
            with self._lock:
                self._node.destroy_publisher(self._publishers.pop(topic))
                self._states.pop(topic, None)
            del self._unneeded_since[topic]

    def publish(self, update: Update) -> None:
        """Put one of the schedule's updates on its topics."""
        match update:
            case Record():
                self._publish_record(update)
            case Boxes():
                self._publish_boxes(update)
            case StateChange():
                self._publish_state(update)
            case Event():
                self._events.publish(update)
            case ThingChange(id_, thing):
                self._things.note(id_, thing)
            case Reset(camera):
                self._latest.pop(camera, None)
            case Problem(kind, message):
                self._warnings.throttled(kind, message, time.monotonic())

    def repeat_states(self, period: float) -> None:
        """Publish each check's state again, if the period is over, and things that changed.

        A period of 0 is never over.
        """
        self._things.publish_if_due()
        if period and (waited := time.monotonic() - self._repeated_at) >= period:
            self._repeated_at += waited - waited % period
            with self._lock:
                for topic, message in self._states.items():
                    self._publish(topic, message)

    def on_answer(self, record: Record) -> None:
        """Publish the record of a question."""
        self._answer.publish(String(data=shown_json(record)))

    def classify(self, camera: str, stamp: int, frame_id: str) -> None:
        """Publish the camera's latest answer under this header. A failure leaves none."""
        record = self._latest.get(camera)
        if Classification and record and record.result is not None:
            label = sendable(record.result)
            score = record.confidence or 0.0
            results = [ObjectHypothesis(class_id=label, score=score)]
            message = Classification(header=to_header(stamp, frame_id), results=results)
            self._publish(camera_topic(camera, 'classification'), message)

    def flush(self, *others: Any) -> None:
        """Give subscribers a moment to receive the last messages."""
        self._events.flush()
        self._things.flush(_LAST_LIST)
        deadline = time.monotonic() + 0.3
        for publisher in (
            *self._publishers.values(),
            self._answer,
            *self._events.publishers,
            *self._things.publishers,
            *others,
        ):
            publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0.001)))

    def _publish_record(self, record: Record) -> None:
        record = shown_record(record)
        camera = record.camera or ''
        self._metadata.publish(String(data=record.to_json()))
        # Records of the scout, and of the frames that it picks, have no answer to the prompt.
        if record.prompt and camera in self._cameras and self._cameras[camera].prompt:
            self._latest[camera] = record
        if record.result is not None:
            self._publish(camera_topic(camera, 'result'), String(data=sendable(record.result)))
            self.classify(camera, record.timestamp or 0, record.frame_id or '')

    def _publish_boxes(self, boxes: Boxes) -> None:
        topic = camera_topic(boxes.record.camera or '', 'detections')
        with self._lock:
            if (publisher := self._publishers.get(topic)) and publisher.get_subscription_count():
                publisher.publish(detections(boxes.record, boxes.size, boxes.rotation))

    def _publish_state(self, change: StateChange) -> None:
        topic = camera_topic(change.camera, f'checks/{change.check}')
        with self._lock:
            self._states[topic] = String(data=change.state)
            self._publish(topic, self._states[topic])
        self._on_change()

    def _create(self, now: float) -> None:
        needed: dict[str, tuple[Any, QoSProfile | int]] = {}
        for name, camera in self._cameras.items():
            for topic in ('result', *(f'checks/{check}' for check in camera.checks)):
                needed[camera_topic(name, topic)] = (String, LATCHED)
            if Classification:
                needed[camera_topic(name, 'classification')] = (Classification, 10)
                if camera.has_quick_checks:
                    needed[camera_topic(name, 'detections')] = (Detection2DArray, 10)
        for topic, (kind, qos) in needed.items():
            if topic not in self._publishers:
                # Each default callback would be one more thing for every wait of the executor.
                quiet = PublisherEventCallbacks(use_default_callbacks=False)
                self._publishers[topic] = self._node.create_publisher(
                    kind, topic, qos, event_callbacks=quiet
                )
        unneeded = self._publishers.keys() - needed.keys()
        self._unneeded_since = {topic: self._unneeded_since.get(topic, now) for topic in unneeded}

    def _publish(self, topic: str, message: Any) -> None:
        with self._lock:
            if publisher := self._publishers.get(topic):
                publisher.publish(message)
