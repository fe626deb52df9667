"""A subscription to one camera, which follows its publisher's reliability."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef]

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.ros.messages import IMAGE_TYPES, to_frame
from vlm_genai_ros.settings.fields import with_transport

_DEPTH = 10


class CameraLink:
    """Call `follow` now and then, from the executor's main thread."""

    def __init__(self, node: Node, on_frame: Callable[[Frame], None]) -> None:
        self.topic = ''
        # Why no frame can arrive, as far as the ROS graph shows.
        self.problem = ''
        self._node, self._on_frame = node, on_frame
        self._subscription: Any = None
        self._made_for: tuple[str, str, bool] | None = None

    def follow(self, topic: str, transport: str, reliability: str, wanted: bool) -> None:
        """Subscribe, resubscribe or unsubscribe, as the settings and the publishers require."""
        # The remapping is of the base topic, so it comes before the transport's suffix.
        self.topic = with_transport(self._node.resolve_topic_name(topic), transport)
        kind = f'sensor_msgs/msg/{IMAGE_TYPES[transport].__name__}'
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
            self.problem = ''
        if not wanted or self._made_for != (self.topic, transport, reliable):
            self.close()
            if wanted:
                self._subscribe(transport, reliable)

    def silence(self) -> str:
        """Say why a publisher that is there may not be getting through."""
        text = f'{self.topic} has a publisher, but no frame has arrived lately.'
        if self._made_for and not self._made_for[2]:
            text += ' Large best-effort frames need config/fastdds_large_images.xml on the camera.'
        return text

    def close(self) -> None:
        """Unsubscribe."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._made_for = None

    def _subscribe(self, transport: str, reliable: bool) -> None:
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        clock = self._node.get_clock()
        self._subscription = self._node.create_subscription(
            IMAGE_TYPES[transport],
            self.topic,
            lambda message: self._on_frame(to_frame(message, clock.now().nanoseconds)),
            QoSProfile(depth=_DEPTH, reliability=policy),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
        self._made_for = (self.topic, transport, reliable)

    def _alternatives(self) -> str:
        others = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if any(kind.endswith('Image') for kind in types) and self._node.count_publishers(name)
        ]
        if f'{self.topic}/compressed' in others:
            return f' There is {self.topic}/compressed: set image_transport to compressed.'
        return f' Image topics: {", ".join(others[:8])}.' if others else ''
