"""A live node behind a detector, with a check that is about its things."""

import json

from rclpy.qos import QoSProfile
from vision_msgs.msg import Detection2DArray

from support.messages import detections
from support.watch import PERSON, RED, person, picture, serve_colours

CHECKS = {key.replace('__', '.'): value for key, value in (PERSON | RED).items()}


def test_each_detected_thing_is_asked_about(robot, server, valid):
    server.respond = serve_colours
    detector = robot.node.create_publisher(Detection2DArray, '/d', QoSProfile(depth=10))
    _, records = robot.vlm({**server.parameters, **CHECKS, 'check_names': ['person', 'red']})
    texts = robot.texts('/vlm/events')
    states = robot.texts('/vlm/checks/red')
    camera = robot.camera().matched()
    robot.wait(detector.get_subscription_count)
    robot.meet()
    people = [person(100, 'red'), person(400, 'green')]
    camera.send(picture(people), 1)
    detector.publish(detections(1, [detected for _, detected in people]))
    robot.wait(lambda: 'yes' in states and server.count == 2)
    camera.send(picture([]), 2)
    detector.publish(detections(2, []))
    robot.wait(lambda: len(texts) == 6)
    ends = [event for event in map(json.loads, texts) if event['phase'] == 'end']
    alert, red, green = sorted(ends, key=lambda event: (event['box'], event['check'] == 'person'))
    assert (red['answers'], green['answers']) == (
        {'red': {'answer': 'yes'}},
        {'red': {'answer': 'no'}},
    )
    assert (alert['check'], alert['thing']) == ('red', red['thing'])
    assert 'no' in states and all(map(valid, records))
    assert 'circle' in robot.set('checks.red.about', 'red').reason
