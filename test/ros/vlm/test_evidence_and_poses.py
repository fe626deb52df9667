import json
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import String
from std_srvs.srv import Trigger

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import to_header

RED = {'check_names': ['red'], 'checks.red.question': 'Is it red?'}


def test_an_alert_leaves_its_picture_with_the_pose_at_its_stamp(robot, server, tmp_path, valid):
    values = {
        **server.parameters,
        **RED,
        'evidence_path': str(tmp_path),
        'checks.red.release': 0.0,
        'pose_topic': 'p0',
    }
    _, records = robot.vlm(values)
    pictures = robot.listen('/vlm/evidence', CompressedImage, lambda message: message)
    camera = robot.camera().matched()
    robot.diagnosis('No publisher on pose_topic /p0', 'vlm: pose')
    for name, value in (('pose_topic', '/image'), ('evidence_path', __file__)):
        result = robot.set(name, value)
        assert (result.successful, name in result.reason) == (False, True)
        assert robot.get(name) == values[name]
    kinds = {Odometry: qos_profile_sensor_data, PoseStamped: 10, PoseWithCovarianceStamped: 10}
    for index, (kind, qos) in enumerate(kinds.items()):
        publisher, start = robot.node.create_publisher(kind, f'/p{index}', qos), 10 * index + 10
        assert robot.set('pose_topic', f'/p{index}').successful

        def is_heard(kind=kind, publisher=publisher, start=start):
            for stamp in (start, start + 0.5):
                message = kind(header=to_header(round(stamp * SECOND), 'odom'))
                getattr(message.pose, 'pose', message.pose).position.x = float(stamp)
                publisher.publish(message)
            time.sleep(0.05)
            status = robot.health['vlm: pose']
            return status['topic'] == publisher.topic_name and int(status['poses_received']) > 3

        robot.wait(is_heard)
        for colour, stamp in (('red', start + 0.25), ('blue', start + 3)):
            count = len(records)
            camera.send(colour, stamp)
            robot.wait(lambda count=count: len(records) > count)
        alert, later = records[-2:]
        assert valid(alert)['pose']['position'] == pytest.approx([start + 0.25, 0, 0])
        assert not {'pose', 'evidence'} & later.keys()
        saved = tmp_path / alert['evidence']
        robot.wait(lambda s=saved, i=index: s.with_suffix('.json').exists() and len(pictures) > i)
        beside = json.loads(saved.with_suffix('.json').read_text())
        assert beside.pop('event')['pose'] == alert['pose'] and beside == alert
        assert pictures[index].header == to_header(alert['timestamp'], 'optical')
        assert pictures[index].format == f'jpeg, event {alert["checks"]["red"]["event"]}'
        assert bytes(pictures[index].data) == saved.read_bytes()
    robot.diagnosis('Saving', 'vlm: evidence')
    robot.set('evidence_max_mb', 0.0001)
    camera.send('red', 40)
    assert robot.diagnosis('raise evidence_max_mb', 'vlm: evidence')['level'] == 2


def test_an_event_names_only_a_picture_that_is_there_and_a_lost_flag_fails(
    robot, server, tmp_path
):
    def is_there(message):
        name = json.loads(message.data).get('evidence')
        return name and (tmp_path / name).with_suffix('.json').exists()

    values = {'evidence_path': str(tmp_path), 'checks.red.release': 0.0, 'max_image_size': 0}
    robot.vlm({**server.parameters, **RED, **values})
    found = robot.listen('/vlm/events', String, is_there)
    camera = robot.camera().matched()
    # Noise takes long to encode, so an event that did not wait would come first.
    red = np.random.default_rng(0).integers(0, (255, 99, 99), (1080, 1920, 3)).astype(np.uint8)
    camera.send(red, 1)
    assert robot.wait(lambda: found) == [True]
    flagged = robot.call('/vlm/flag', Trigger)
    assert flagged.success and (tmp_path / flagged.message).exists()

    robot.set('evidence_max_mb', 0.0001)
    flagged = robot.call('/vlm/flag', Trigger)
    assert (flagged.success, 'raise evidence_max_mb' in flagged.message) == (False, True)
    camera.send('blue', 2)
    robot.wait(lambda: len(found) == 2)
    camera.send('red', 3)
    robot.wait(lambda: len(found) == 3)
    assert found == [True, True, None]
