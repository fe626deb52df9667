"""A subscription to one camera, which follows its publisher's reliability."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef]

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.packets import PacketStream
from vlm_genai_ros.ros.messages import message_type, to_frame
from vlm_genai_ros.settings.cameras_and_checks import with_transport
from vlm_genai_ros.sources.messages import TRANSPORT_TYPES

_DEPTH = 10
_LISTING_PERIOD = 2.0
# One dropped video packet costs all frames up to the next keyframe, and packets are small.
_VIDEO_DEPTH = 100


class CameraLink:
    """Call `follow` now and then, from the executor's main thread."""

    def __init__(self, node: Node, on_frame: Callable[[Frame], None]) -> None:
        self.topic = ''
        # Why no frame can arrive, as far as the ROS graph shows.
        self.problem = ''
        self._node = node
        self._on_frame = on_frame
        self._subscription: Any = None
        self._made_for: tuple[str, str, bool] | None = None
        self._packets = PacketStream()
        self._cannot_decode = ''

    def follow(self, topic: str, transport: str, reliability: str, wanted: bool) -> None:
        """Subscribe, resubscribe or unsubscribe, as the settings and the publishers require."""
        # The remapping is of the base topic, so it comes before the transport's suffix.
        self.topic = with_transport(self._node.resolve_topic_name(topic), transport)
        try:
            message_type(transport)
        except InputError as error:
            self.problem = str(error)
            self.close()
            return
        kind = TRANSPORT_TYPES[transport]
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = {p.qos_profile.reliability for p in publishers if p.topic_type == kind}
        # Best effort loses most large frames, so it is only for publishers that offer no more.
        lossy = ReliabilityPolicy.BEST_EFFORT in offers
        reliable = reliability == 'reliable' or (reliability == 'auto' and not lossy)
        if not publishers:
            self.problem = f'No publisher on {self.topic}.{self._alternatives()}'
        elif not offers:
            self.problem = (
                f'Wrong message type on {self.topic}: it has {publishers[0].topic_type}, and '
                f'image_transport {transport} needs {kind}.'
            )
        elif reliable and offers == {ReliabilityPolicy.BEST_EFFORT}:
            self.problem = (
                f'Incompatible QoS on {self.topic}: the publisher is best effort, and '
                'image_reliability is reliable. Set it to auto.'
            )
        else:
            self.problem = self._cannot_decode
        if not wanted or self._made_for != (self.topic, transport, reliable):
            self.close()
            if wanted:
                self._subscribe(transport, reliable)

    def silence(self) -> str:
        """Say why a publisher that is there may not be getting through."""
        text = f'{self.topic} has a publisher, but no frame has arrived lately.'
        if self._packets.waiting:
            text = f'The video on {self.topic} gives no picture before its next keyframe.'
        if self._made_for and not self._made_for[2]:
            text += ' Large best-effort frames need config/fastdds_large_images.xml on the camera.'
        return text

    def close(self) -> None:
        """Unsubscribe."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._made_for = None
        self._packets = PacketStream()
        self._cannot_decode = ''

    def _subscribe(self, transport: str, reliable: bool) -> None:
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        depth = _DEPTH if transport in ('raw', 'compressed') else _VIDEO_DEPTH
        self._subscription = self._node.create_subscription(
            message_type(transport),
            self.topic,
            self._on_message,
            QoSProfile(depth=depth, reliability=policy),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
        self._made_for = (self.topic, transport, reliable)

    def _on_message(self, message: Any) -> None:
        try:
            frames = self._packets.take(
                to_frame(message, self._node.get_clock().now().nanoseconds)
            )
        except InputError as error:
            self._cannot_decode = str(error)
            return
        for frame in frames:
            self._on_frame(frame)

    def _alternatives(self) -> str:
        others = _image_topics(self._node, time.monotonic() // _LISTING_PERIOD)
        for transport in TRANSPORT_TYPES:
            if f'{self.topic}/{transport}' in others:
                return f' There is {self.topic}/{transport}: set image_transport to {transport}.'
        return f' Image topics: {", ".join(others[:8])}.' if others else ''


@lru_cache(maxsize=1)
def _image_topics(node: Node, period: float) -> list[str]:
    """Listing a large graph is slow, so all cameras share one list for each `period`."""
    kinds = set(TRANSPORT_TYPES.values())
    return [
        name
        for name, types in node.get_topic_names_and_types()
        if kinds.intersection(types) and node.count_publishers(name)
    ]
