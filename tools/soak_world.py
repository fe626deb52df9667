"""What the soak's node needs for events with positions, and for a check behind a detector."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray

from support.robot import Robot
from tools.demo import CLICKS, QUESTION, SLIDESHOW
from vlm_genai_ros import Vlm
from vlm_genai_ros.ros.messages import LATCHED, to_header

# The face in the cameras' photo, as seen from a camera, in metres.
_FACE = np.array([-0.23, -0.8, 3.0])


def start_world(robot: Robot) -> dict[str, Any]:
    """Swing the cameras around the face, detect in every other 5 s, and return the parameters."""
    node, check = robot.node, {'question': QUESTION, 'second_opinion': False}
    Vlm(checks={'person': check}).teach(SLIDESHOW, labels=CLICKS, output=robot.folder / 'taught')
    lens = CameraInfo(width=640, height=480, k=[500.0, 0, 320, 0, 500, 240, 0, 0, 1])
    node.create_publisher(CameraInfo, '/camera_info', LATCHED).publish(lens)
    tf = node.create_publisher(TFMessage, '/tf', 10)
    detector = node.create_publisher(Detection2DArray, '/detections', 10)

    def swing() -> None:
        made = TransformStamped(header=to_header(time.time_ns(), 'map'), child_frame_id='camera')
        angle, (x, y, z) = 0.4 * math.sin(time.time() / 3), -_FACE
        at, turn = made.transform.translation, made.transform.rotation
        at.x = x * math.cos(angle) + z * math.sin(angle)
        at.y, at.z = y, z * math.cos(angle) - x * math.sin(angle)
        turn.y, turn.w = math.sin(angle / 2), math.cos(angle / 2)
        tf.publish(TFMessage(transforms=[made]))

    def detect(image: Image) -> None:
        found = [Detection2D()] * (image.header.stamp.sec // 5 % 2)
        detector.publish(Detection2DArray(header=image.header, detections=found))

    node.create_timer(0.1, swing)
    node.create_subscription(Image, '/a', detect, 1)
    return {
        'check_names': ['person', 'door', 'face', 'helmet'],
        'map_frame': 'map',
        **{f'checks.face.{key}': value for key, value in check.items()},
        'checks.face.taught': str(robot.folder / 'taught/person.taught'),
        'checks.helmet.question': 'Is this person wearing a helmet?',
        'checks.helmet.cameras': ['a'],
        'checks.helmet.when_topic': '/detections',
    }
