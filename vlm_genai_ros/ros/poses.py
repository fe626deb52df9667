"""The subscription to `pose_topic`, which follows its publisher's type and reliability."""

import importlib
import logging
import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.events.poses import PoseTrack
from vlm_genai_ros.monitoring.health import Level
from vlm_genai_ros.schedule.schedule import Schedule
from vlm_genai_ros.sources.messages import POSE_TYPES, pose_of

_log = logging.getLogger(__name__)
_DEPTH, _SILENCE = 200, 3.0


class PoseLink:
    """Call `follow` now and then, from the executor's main thread."""

    def __init__(self, node: Node, schedule: Schedule) -> None:
        self._node, self._schedule = node, schedule
        self._subscription: Any = None
        self._made_for: tuple[Any, ReliabilityPolicy] | None = None
        self._topic = self._refusal = ''
        self._received, self._heard_at = 0, 0.0

    def offered(self, topic: str) -> tuple[Any, ReliabilityPolicy] | None:
        """Return the message class and reliability, if the topic has a publisher yet.

        One that cannot be used raises `InputError`.
        """
        topic = self._node.resolve_topic_name(topic)
        if not (publishers := self._node.get_publishers_info_by_topic(topic)):
            return None
        if not (usable := [each for each in publishers if each.topic_type in POSE_TYPES]):
            raise InputError(
                f'pose_topic {topic} is {publishers[0].topic_type}. It must be Odometry, '
                'PoseStamped or PoseWithCovarianceStamped.'
            )
        package, _, name = min(each.topic_type for each in usable).split('/')
        try:
            kind = getattr(importlib.import_module(f'{package}.msg'), name)
        except ImportError:
            raise InputError(f'pose_topic {topic} needs the ROS package {package}.') from None
        lossy = ReliabilityPolicy.BEST_EFFORT
        is_lossy = any(each.qos_profile.reliability == lossy for each in usable)
        return kind, lossy if is_lossy else ReliabilityPolicy.RELIABLE

    def follow(self, topic: str) -> None:
        """Subscribe, resubscribe or unsubscribe, as the setting and the publishers require."""
        if topic != self._topic:
            self._subscribe(None)
            self._topic, self._refusal, self._received = topic, '', 0
            self._schedule.poses = PoseTrack() if topic else None
        try:
            offered, self._refusal = self.offered(topic) if topic else None, ''
        except InputError as error:
            if str(error) != self._refusal:
                _log.error('%s', error)
            self._refusal = str(error)
            return
        if offered and offered != self._made_for:
            self._subscribe(offered)

    def health(self) -> tuple[tuple[Level, str], dict[str, object]]:
        """Return whether records get their poses, and the figures."""
        topic = self._node.resolve_topic_name(self._topic)
        values = {'topic': topic, 'poses_received': self._received}
        if self._refusal:
            return (Level.ERROR, self._refusal), values
        if not self._subscription:
            return (Level.WARN, f'No publisher on pose_topic {topic}.'), values
        if not self._received or time.monotonic() - self._heard_at > _SILENCE:
            return (Level.WARN, f'No pose has arrived on {topic} lately.'), values
        if (poses := self._schedule.poses) is not None and (warning := poses.warning(topic)):
            return (Level.WARN, warning), values
        return (Level.OK, 'Receiving.'), values

    def _subscribe(self, offered: tuple[Any, ReliabilityPolicy] | None) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription, self._made_for = None, offered
        if offered:
            qos = QoSProfile(depth=_DEPTH, reliability=offered[1])
            self._subscription = self._node.create_subscription(
                offered[0], self._topic, self._on_message, qos
            )

    def _on_message(self, message: Any) -> None:
        stamp, pose = pose_of(message)
        self._received, self._heard_at = self._received + 1, time.monotonic()
        if (poses := self._schedule.poses) is not None:
            # As for a frame, the receive time stands in for a stamp of zero.
            poses.add(stamp or self._node.get_clock().now().nanoseconds, pose)
