"""A live node compares its round with an earlier one."""

import json

from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from support import drives
from support.messages import detections, transforms
from support.rounds import BINS, ROW, frames_of, write_round
from vlm_genai_ros import Vlm
from vlm_genai_ros.ros.messages import LATCHED


def test_a_missing_thing_raises_an_event(robot, tmp_path):
    first = list(Vlm(BINS).things(write_round(tmp_path / 'bag'), output=tmp_path / 'monday'))
    node = robot.node
    detector = node.create_publisher(Detection2DArray, '/d', QoSProfile(depth=10))
    info = node.create_publisher(CameraInfo, '/camera_info', LATCHED)
    static = node.create_publisher(TFMessage, '/tf_static', LATCHED)
    moving = node.create_publisher(TFMessage, '/tf', QoSProfile(depth=100))
    _, records = robot.vlm(
        BINS | {'check_names': ['bin'], 'evidence_path': str(tmp_path / 'evidence')}
    )
    assert 'no folder with' in robot.set('known_things', str(tmp_path)).reason
    assert robot.set('known_things', str(tmp_path / 'monday')).successful
    assert 'in the frame map' in robot.set('map_frame', 'odom').reason
    events = robot.texts('/vlm/events')
    things = robot.texts('/vlm/things')
    camera = robot.camera().matched()
    robot.wait(lambda: all(x.get_subscription_count() for x in (detector, info, static, moving)))
    robot.meet()
    info.publish(CameraInfo(width=drives.WIDTH, height=drives.HEIGHT, k=drives.MATRIX))
    static.publish(transforms(0, 'base', 'optical', (0, 0, drives.CAMERA_HEIGHT), drives.OPTICAL))

    def show(x, rgb, found):
        count = len(records)
        seconds = 100 + count / 4
        moving.publish(transforms(seconds, 'map', 'base', (x, 0, 0), (0, 0, 0, 1)))
        camera.send(rgb, seconds)
        detector.publish(detections(seconds, found))
        robot.wait(lambda: len(records) > count)

    def knows_the_first_bin():
        show(*next(frames_of(ROW[:1], 0, 1, seed=len(records))))
        return things and '"same"' in things[-1]

    # It stands still until all topics have come through.
    robot.wait(knows_the_first_bin)
    for frame in frames_of(ROW[::2], 0, 8):
        show(*frame)
    robot.wait(lambda: len(events) == 6)
    ends = {x['thing']: x for x in map(json.loads, events) if x['phase'] == 'end'}
    assert [ends[thing['id']]['change'] for thing in first[:2]] == ['same', 'missing']
    assert (tmp_path / 'evidence' / ends[first[1]['id']]['evidence']).exists()
    wanted = ['same', 'missing', 'same', 'not_seen']
    robot.wait(lambda: [thing['change'] for thing in json.loads(things[-1])] == wanted)
