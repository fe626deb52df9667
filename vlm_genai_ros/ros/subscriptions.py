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
# The message class and the QoS of one subscription.
_Offer = tuple[Any, ReliabilityPolicy, DurabilityPolicy]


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

    `what` names the topic in messages, and `kinds` are the types that it may have. With
    `keeps_latched`, a volatile publisher does not cost what the others have latched, but a message
    may come twice.
    """

    def __init__(
        self,
        node: Node,
        what: str,
        topic: str,
        kinds: Sequence[str],
        take: Callable[[Any], None],
        *,
        depth: int = _DEPTH,
        keeps_latched: bool = False,
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        # Why it cannot subscribe, whatever comes.
        self.refusal = ''
        self._node = node
        self._what = what
        self._kinds = kinds
        self._take = take
        self._depth = depth
        self._keeps_latched = keeps_latched
        self._subscriptions: dict[_Offer, Any] = {}

    @property
    def problem(self) -> str:
        """Why no message can come, or nothing."""
        missing = f'No publisher on {self._what} {self.topic}.' * (not self._subscriptions)
        return self.refusal or missing

    def offered(self) -> set[_Offer]:
        """Return the subscriptions that the publishers need. A wrong one raises `InputError`."""
        if not (publishers := self._node.get_publishers_info_by_topic(self.topic)):
            return set()
        if not (usable := [each for each in publishers if each.topic_type in self._kinds]):
            *others, last = (kind.rpartition('/')[2] for kind in self._kinds)
            raise InputError(
                f'{self._what} {self.topic} is {publishers[0].topic_type}. It must be '
                f'{" or ".join(filter(None, (", ".join(others), last)))}.'
            )
        kind = message_class(min(each.topic_type for each in usable), self._what)
        offers = [each.qos_profile for each in usable]
        latched = [each for each in offers if each.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        needed = set()
        if len(latched) < len(offers):
            needed.add((kind, _reliability(offers), DurabilityPolicy.VOLATILE))
        if latched and (self._keeps_latched or not needed):
            needed.add((kind, _reliability(latched), DurabilityPolicy.TRANSIENT_LOCAL))
        return needed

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
        if not offered:
            return
        for offer in self._subscriptions.keys() - offered:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        for offer in offered - self._subscriptions.keys():
            kind, reliability, durability = offer
            qos = QoSProfile(depth=self._depth, reliability=reliability, durability=durability)
            self._subscriptions[offer] = self._node.create_subscription(
                kind, self.topic, self._take, qos
            )

    def close(self) -> None:
        """Unsubscribe."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])


def _reliability(offers: Sequence[QoSProfile]) -> ReliabilityPolicy:
    is_lossy = any(each.reliability == ReliabilityPolicy.BEST_EFFORT for each in offers)
    return ReliabilityPolicy.BEST_EFFORT if is_lossy else ReliabilityPolicy.RELIABLE
