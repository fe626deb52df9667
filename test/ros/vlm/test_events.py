"""Events, their places and a detector, over real DDS."""

import json
import math
import signal
import sys

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import MarkerArray

from support import drives
from support.messages import transforms
from support.pictures import ROOT
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import LATCHED, to_header

RED = {'check_names': ['red'], 'checks.red.question': 'Is it red?'}


def test_a_patrol_needs_no_glue(robot, pointed_cat, tmp_path, valid):
    drive, node = drives.past_a_cat(), robot.node
    values = {'map_frame': 'map', 'evidence_path': str(tmp_path)}
    _, records = robot.vlm(values, '--params-file', pointed_cat / 'params.yaml')
    boxes = robot.listen('/vlm/detections', Detection2DArray, lambda message: message)
    markers = robot.listen('/vlm/markers', MarkerArray, lambda m: m.markers, LATCHED)
    robot.diagnosis('No calibration', 'vlm: position')
    info = node.create_publisher(CameraInfo, '/camera_info', LATCHED)
    info.publish(CameraInfo(width=drives.WIDTH, height=drives.HEIGHT, k=drives.MATRIX))
    static, moving = (node.create_publisher(TFMessage, t, LATCHED) for t in ('/tf_static', '/tf'))
    static.publish(transforms(0, 'base', 'optical', (0, 0, drives.CAMERA_HEIGHT), drives.OPTICAL))
    robot.wait(lambda: all(each.get_subscription_count() for each in (info, static, moving)))
    camera = robot.camera().matched()
    for count, time in enumerate(drive.times[::2]):
        x, y, heading = drive.pose(time)
        turn = (0, 0, math.sin(heading / 2), math.cos(heading / 2))
        moving.publish(transforms(100 + time, 'map', 'base', (x, y, 0), turn))
        camera.send(drive.view(time)[0], 100 + time)
        robot.wait(lambda count=count: len(records) > count)
    # It subscribes late, and still gets the start.
    events = robot.texts('/vlm/events')
    robot.wait(lambda: len(events) == 2)
    start, end = map(json.loads, events)
    assert np.linalg.norm(np.subtract(end['position']['xyz'], drive.place)) < 0.3
    entry, (found,) = valid(records[3])['checks']['cat'], boxes[3].detections
    assert (entry['event'], found.id, len(entry['taught'])) == (start['id'], start['id'], 8)
    assert boxes[3].header == to_header(records[3]['timestamp'], 'optical')
    assert found.bbox.center.position.x == pytest.approx(640 * drive.view(1.2)[1][0], abs=20)
    assert not boxes[-1].detections
    robot.wait(lambda: markers and markers[-1][0].pose.position.x == end['position']['xyz'][0])
    assert robot.wait(lambda: list(Vlm().events(tmp_path)) == [end])
    lists = robot.texts('/vlm/things')
    (thing,) = json.loads(robot.wait(lambda: lists)[-1])
    assert (thing['id'], thing['events']) == (end['thing'], [end['id']])
    assert (thing['position'], thing['picture']) == (end['position'], end['evidence'])


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGKILL])
def test_a_shutdown_ends_the_event_and_a_kill_leaves_its_evidence(robot, server, tmp_path, number):
    process, _ = robot.vlm({**server.parameters, **RED, 'evidence_path': str(tmp_path)})
    events = robot.texts('/vlm/events')
    robot.camera().matched().stream('red', 5)
    robot.wait(lambda: events and list(tmp_path.glob('*.json')))
    assert robot.call('/vlm/flag', Trigger).success
    robot.wait(lambda: len(list(tmp_path.glob('*.json'))) == 2)
    robot.vital.clear()
    process.stop(number)
    (saved,) = Vlm().events(tmp_path)
    assert saved['id'] == json.loads(events[0])['id']
    if number == signal.SIGINT:
        assert json.loads(robot.wait(lambda: events[1:])[0]) == saved


def test_a_detector_triggers_the_check(robot, server):
    gate = {'checks.red.when_topic': '/people', 'checks.red.when_classes': ['person']}
    detector = robot.node.create_publisher(Detection2DArray, '/people', QoSProfile(depth=10))
    robot.node.create_publisher(String, '/words', 1)
    _, records = robot.vlm({**server.parameters, **RED, **gate})
    camera = robot.camera().matched()
    robot.wait(detector.get_subscription_count)
    robot.meet()
    for second, colour in enumerate(('green', 'red', 'green'), 1):
        camera.send(colour, second)
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id = 'person'
    people = [Detection2D(results=[result])]
    detector.publish(Detection2DArray(header=to_header(2 * SECOND, 'optical'), detections=people))
    (record,) = robot.wait(lambda: records)
    assert (record['timestamp'], record['checks']['red']['state']) == (2 * SECOND, 'yes')
    camera.stream('red')
    robot.diagnosis('silent', 'vlm: detector /people')
    assert (records[-1]['checks']['red']['state'], server.count) == ('unknown', 1)
    assert 'std_msgs/msg/String' in robot.set('checks.red.when_topic', '/words').reason
    assert robot.get('checks.red.when_topic') == '/people'


def test_the_example_turns_towards_the_thing(robot, pointed_cat):
    values = {'check_names': ['bin'], 'checks.bin.question': 'Is there a cat?'}
    robot.vlm(
        values
        | {
            'checks.bin.taught': str(pointed_cat / 'cat.taught'),
            'checks.bin.second_opinion': False,
        }
    )
    info = robot.node.create_publisher(CameraInfo, '/camera_info', LATCHED)
    info.publish(CameraInfo(width=drives.WIDTH, height=drives.HEIGHT, k=drives.MATRIX))
    turns = robot.listen('/cmd_vel', Twist, lambda twist: twist.angular.z)
    robot.run(sys.executable, ROOT / 'examples/turn_towards.py')
    camera = robot.camera().matched().stream(drives.past_a_cat().view(3)[0], 3)
    robot.wait(lambda: turns and turns[-1] > 0.2)
    camera.image = drives.past_a_cat(place=(5, -1.5, 0.5)).view(3)[0]
    robot.wait(lambda: turns[-1] < -0.2)
