"""A node that runs DETR on a camera, as a robot's own detector would. Run `make detector` first.

python -m tools.detector_node --ros-args -r image:=/camera/image/compressed -p shortest_side:=400
"""

import signal
import sys
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from tools.detr import LEAST_SCORE, SHORTEST_SIDE, Detection, Detr
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.ros.messages import to_frame
from vlm_genai_ros.ros.parameters import SimpleParameters
from vlm_genai_ros.ros.spin import Runnable, run_node
from vlm_genai_ros.ros.subscriptions import Follower
from vlm_genai_ros.settings.specs import Spec
from vlm_genai_ros.settings.values import Rule
from vlm_genai_ros.sources.messages import TRANSPORT_TYPES

# Seconds between two looks at the image topic's publishers.
_FOLLOW_PERIOD = 0.25
_SPECS = {
    'shortest_side': Spec(
        SHORTEST_SIDE,
        'Frames are resized to this many pixels. Fewer are faster, and miss small things.',
        Rule(int, low=32, high=SHORTEST_SIDE),
    ),
    'least_score': Spec(
        LEAST_SCORE, 'Detections that score less are left out.', Rule(float, low=0, high=1)
    ),
}


class DetectorNode(Runnable, Node):
    """Reads `image`, raw or compressed as its publisher has it, and publishes `detections`."""

    def __init__(self) -> None:
        super().__init__('detector')
        get = SimpleParameters(self, _SPECS, read_only=True).get
        self._detr = Detr(shortest_side=get('shortest_side'), least_score=get('least_score'))
        self._publisher = self.create_publisher(Detection2DArray, 'detections', 10)
        camera = Follower(
            self,
            what='The image topic',
            topic='image',
            kinds=(TRANSPORT_TYPES['raw'], TRANSPORT_TYPES['compressed']),
            take=self._on_image,
            # While one frame is worked on, each that arrives replaces the one that was waiting.
            depth=1,
        )
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_FOLLOW_PERIOD, camera.follow, clock=steady)
        self.get_logger().info(f'Detecting on {camera.topic}.')

    def _on_image(self, image: Any) -> None:
        frame = to_frame(image, self.get_clock().now().nanoseconds)
        found = self._detr.detect(decode(frame.image))
        detections = [to_detection(image.header, each) for each in found]
        self._publisher.publish(Detection2DArray(header=image.header, detections=detections))


def to_detection(header: Header, found: Detection) -> Detection2D:
    """Return a thing as its message."""
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id = found.name
    result.hypothesis.score = found.score
    detection = Detection2D(header=header, results=[result])
    left, top, right, bottom = found.box
    detection.bbox.center.position.x = (left + right) / 2
    detection.bbox.center.position.y = (top + bottom) / 2
    detection.bbox.size_x = right - left
    detection.bbox.size_y = bottom - top
    return detection


def main() -> int:
    """Run the node until it is interrupted."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    return run_node(DetectorNode, interrupted=lambda: bool(signals))


if __name__ == '__main__':
    sys.exit(main())
