"""The `~/evidence` topic."""

from rclpy.node import Node
from sensor_msgs import msg

from vlm_genai_ros.core.frames import CompressedImage, Frame
from vlm_genai_ros.ros.messages import to_message


class EvidenceTopic:
    """The `PictureSink` of the node's evidence."""

    def __init__(self, node: Node) -> None:
        self.publisher = node.create_publisher(msg.CompressedImage, '~/evidence', 32)

    def is_listening(self) -> bool:
        """See `PictureSink`."""
        return self.publisher.get_subscription_count() > 0

    def show(self, frame: Frame, jpeg: bytes) -> None:
        """See `PictureSink`."""
        image = CompressedImage('jpeg', jpeg)
        self.publisher.publish(to_message(image, frame.stamp, frame.frame_id))
