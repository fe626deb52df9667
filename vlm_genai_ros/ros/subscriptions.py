"""A subscription to a topic that other nodes may publish, with any reliability or a wrong type."""

import importlib
import logging
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from vlm_genai_ros.core.errors import InputError

_DEPTH = 200


@cache
def message_class(kind: str, needed_by: str) -> Any:
    """Return the class of a type such as `tf2_msgs/msg/TFMessage`, or say what to install."""
    package, _, name = kind.split('/')
    try:
        return getattr(importlib.import_module(f'{package}.msg'), name)
    except (ImportError, AttributeError):
        raise InputError(
            f'{needed_by} needs {name} from the package {package}. Install '
            f'ros-{os.environ.get("ROS_DISTRO", "<distro>")}-{package.replace("_", "-")}, '
            'and start the node again.'
        ) from None


class Follower:
    """Takes the type and QoS of the topic's publishers. Call `follow` now and then.

    `what` names the topic in messages, and `kinds` are the types that it may have.
    """

    def __init__(
        self, node: Node, what: str, topic: str, kinds: Sequence[str], take: Callable[[Any], None]
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        # Why it cannot subscribe, whatever comes.
        self.refusal = ''
        self._node = node
        self._what = what
        self._kinds = kinds
        self._take = take
        self._subscription: Any = None
        self._made_for: tuple[Any, ...] | None = None

    @property
    def problem(self) -> str:
        """Why no message can come, or nothing."""
        missing = f'No publisher on {self._what} {self.topic}.' * (not self._subscription)
        return self.refusal or missing

    def offered(self) -> tuple[Any, ...] | None:
        """Return the class and QoS, if there is a publisher. A wrong one raises `InputError`."""
        if not (publishers := self._node.get_publishers_info_by_topic(self.topic)):
            return None
        if not (usable := [each for each in publishers if each.topic_type in self._kinds]):
            *others, last = (kind.rpartition('/')[2] for kind in self._kinds)
            raise InputError(
                f'{self._what} {self.topic} is {publishers[0].topic_type}. It must be '
                f'{" or ".join(filter(None, (", ".join(others), last)))}.'
            )
        kind = message_class(min(each.topic_type for each in usable), self._what)
        offers = [each.qos_profile for each in usable]
        is_lossy = any(each.reliability == ReliabilityPolicy.BEST_EFFORT for each in offers)
        is_latched = all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in offers)
        return (
            kind,
            ReliabilityPolicy.BEST_EFFORT if is_lossy else ReliabilityPolicy.RELIABLE,
            DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )

    def follow(self) -> None:
        """Subscribe, or subscribe anew, as the publishers require."""
        try:
            offered = self.offered()
            self.refusal = ''
        except InputError as error:
            if str(error) != self.refusal:
                logging.getLogger(__name__).error('%s', error)
            self.refusal = str(error)
            return
        if offered and offered != self._made_for:
            self.close()
            qos = QoSProfile(depth=_DEPTH, reliability=offered[1], durability=offered[2])
            self._subscription = self._node.create_subscription(
                offered[0], self.topic, self._take, qos
            )
            self._made_for = offered

    def close(self) -> None:
        """Unsubscribe."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._made_for = None
