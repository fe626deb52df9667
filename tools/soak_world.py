"""What the soak's node needs for things: boxes, poses, depth, a detector, and close-ups."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from support.robot import Robot
from tools.demo import SLIDESHOW
from tools.detector_node import to_detection
from tools.detr import Detection
from vlm_genai_ros import Vlm
from vlm_genai_ros.ros.messages import LATCHED, to_header

# The face in the cameras' photo, as seen from a camera, in metres.
_FACE = np.array([-0.23, -0.8, 3.0])
_FACE_BOXES = Path(__file__).with_name('slideshow.boxes.csv')
_FACE_CHECK = {'question': 'Is there a face?', 'second_opinion': False}
# What the detector reports, in pixels. Each of the two is there in every other so many seconds.
_WORKERS = {
    5: Detection('person', 0.95, (30.0, 20.0, 440.0, 470.0)),
    13: Detection('person', 0.9, (470.0, 100.0, 600.0, 400.0)),
}
_DEPTH = np.full((120, 160), 1000 * _FACE[2], '<u2')
_CHECKS = {
    'face': _FACE_CHECK | {'describe': 'Who is this?'},
    'smile': {'about': 'face', 'question': 'Is this person smiling?'},
    'worker': {'cameras': ['a'], 'when_topic': '/detections'},
    'head': {
        'about': 'worker',
        'question': "What is on this person's head?",
        'choices': ['helmet', 'hair'],
    },
    'fallen': {'cameras': ['a'], 'when_topic': '/detections', 'question': 'Has anyone fallen?'},
}


def start_world(robot: Robot) -> dict[str, Any]:
    """Swing the cameras around the face, give `a` depth and a detector. Return the parameters."""
    node = robot.node
    taught = robot.folder / 'taught'
    Vlm(checks={'face': _FACE_CHECK}).teach(SLIDESHOW, labels=_FACE_BOXES, output=taught)
    lens = CameraInfo(width=640, height=480, k=[500.0, 0, 320, 0, 500, 240, 0, 0, 1])
    node.create_publisher(CameraInfo, '/camera_info', LATCHED).publish(lens)
    tf = node.create_publisher(TFMessage, '/tf', 10)
    detector = node.create_publisher(Detection2DArray, '/detections', 10)
    depth = node.create_publisher(Image, '/depth/a', 10)

    def swing() -> None:
        made = TransformStamped(header=to_header(time.time_ns(), 'map'), child_frame_id='camera')
        angle = 0.4 * math.sin(time.time() / 3)
        x, y, z = -_FACE
        at = made.transform.translation
        at.x = x * math.cos(angle) + z * math.sin(angle)
        at.y = y
        at.z = z * math.cos(angle) - x * math.sin(angle)
        made.transform.rotation.y = math.sin(angle / 2)
        made.transform.rotation.w = math.cos(angle / 2)
        tf.publish(TFMessage(transforms=[made]))

    def accompany(image: Image) -> None:
        header = image.header
        there = (own for period, own in _WORKERS.items() if header.stamp.sec // period % 2)
        found = [to_detection(header, each) for each in there]
        detector.publish(Detection2DArray(header=header, detections=found))
        rows, columns = _DEPTH.shape
        shape = {'height': rows, 'width': columns, 'step': _DEPTH.strides[0]}
        depth.publish(Image(header=header, encoding='16UC1', data=_DEPTH.tobytes(), **shape))

    node.create_timer(0.1, swing)
    node.create_subscription(Image, '/a', accompany, 1)
    return {
        'check_names': ['person', 'door', *_CHECKS],
        'map_frame': 'map',
        'cameras.a.depth_topic': '/depth/a',
        'checks.face.taught': str(taught / 'face.taught'),
        **{f'checks.{name}.{key}': own[key] for name, own in _CHECKS.items() for key in own},
    }
