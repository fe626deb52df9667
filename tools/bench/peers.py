"""Processes that stand beside the node: `camera W H TOPIC...`, `plain`, `threaded`, `bare DIR`."""

import itertools
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

from tools.bench.measure import CAPTION, CAPTION_TOKENS, new_picture, seconds
from vlm_genai_ros.imaging.allocator import keep_frame_buffers


def camera(width: str, height: str, *topics: str) -> None:
    """Publish reliable rgb8 frames at 30 Hz, each a little different."""
    import rclpy
    from sensor_msgs.msg import Image

    from vlm_genai_ros.imaging.pictures import from_rgb
    from vlm_genai_ros.ros.messages import to_message

    keep_frame_buffers()
    rclpy.init()
    node = rclpy.create_node('camera')
    publishers = [node.create_publisher(Image, topic, 5) for topic in topics]
    message = to_message(from_rgb(new_picture((int(width), int(height)))), 0, 'camera')
    due = time.monotonic()
    for count in itertools.count():
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due + 1 / 30, time.monotonic())
        memoryview(message.data)[: 8 * message.step] = count.to_bytes(8, 'big') * message.step
        message.header.stamp = node.get_clock().now().to_msg()
        for publisher in publishers:
            if rclpy.ok():
                publisher.publish(message)
        if not rclpy.ok():
            return


def plain(mode: str = 'convert') -> None:
    """Count frames. Convert each to BGR as a tutorial does, or stay `idle` with malloc tuned."""
    import cv2
    import rclpy
    from cv_bridge import CvBridge
    from rclpy.executors import ExternalShutdownException
    from sensor_msgs.msg import Image

    if mode == 'idle':
        keep_frame_buffers()
    bridge, counter = CvBridge(), itertools.count(1)

    def convert(message: Image) -> None:
        # PyPI's cv_bridge fails on colour under OpenCV 5, so this makes its two calls for it.
        rows = SimpleNamespace(encoding='mono8', is_bigendian=0, data=message.data)
        rows.width, rows.step, rows.height = message.step, message.step, message.height
        cv2.cvtColor(bridge.imgmsg_to_cv2(rows).reshape(message.height, -1, 3), cv2.COLOR_RGB2BGR)

    def on_frame(message: Image) -> None:
        if mode != 'idle':
            convert(message)
        print(next(counter), flush=True)

    rclpy.init()
    node = rclpy.create_node('plain')
    node.create_subscription(Image, 'image', on_frame, 10)
    with suppress(ExternalShutdownException):
        rclpy.spin(node)


def threaded(*arguments: str) -> None:
    """Run the real node on rclpy's MultiThreadedExecutor."""
    import rclpy
    from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor

    from vlm_genai_ros.ros.vlm.node import VlmNode

    keep_frame_buffers()
    rclpy.init()
    with suppress(ExternalShutdownException):
        rclpy.spin(VlmNode(), MultiThreadedExecutor(4))


def bare(folder: str, prompt: str = CAPTION, tokens: str | int = CAPTION_TOKENS) -> None:
    """Ask about a ready-made tile for each line of input, and print the seconds."""
    from vlm_genai_ros.models.runtime import import_quietly

    pipeline = import_quietly('openvino_genai').VLMPipeline(folder, 'CPU')
    length = {'max_new_tokens': int(tokens), 'min_new_tokens': int(tokens)}
    for _ in sys.stdin:
        tile = import_quietly('openvino').Tensor(new_picture())
        print(seconds(pipeline.generate, prompt, images=[tile], **length), flush=True)


if __name__ == '__main__':
    with suppress(KeyboardInterrupt):
        {'camera': camera, 'plain': plain, 'threaded': threaded, 'bare': bare}[sys.argv[1]](
            *sys.argv[2:]
        )
