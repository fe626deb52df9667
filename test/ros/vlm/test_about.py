"""A live node behind a detector, with a check that is about its things."""

import json

from rclpy.qos import QoSProfile
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from support.watch import PERSON, RED, person, picture, serve_colours
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import to_header

CHECKS = {key.replace('__', '.'): value for key, value in (PERSON | RED).items()}


def message(people, seconds):
    found = Detection2DArray(header=to_header(seconds * SECOND, 'optical'))
    for _, detected in people:
        left, top, right, bottom = detected.pixels
        detection = Detection2D(results=[ObjectHypothesisWithPose()])
        detection.results[0].hypothesis.class_id = detected.class_id
        detection.results[0].hypothesis.score = detected.score
        detection.bbox.center.position.x = (left + right) / 2
        detection.bbox.center.position.y = (top + bottom) / 2
        detection.bbox.size_x = right - left
        detection.bbox.size_y = bottom - top
        found.detections.append(detection)
    return found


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
    detector.publish(message(people, 1))
    robot.wait(lambda: 'yes' in states and server.count == 2)
    camera.send(picture([]), 2)
    detector.publish(message([], 2))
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
