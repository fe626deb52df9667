import json
import time

import numpy as np
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import String

from support.pictures import solid
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.outlines import GREEN
from vlm_genai_ros.ros.messages import LATCHED, to_frame


def test_it_draws_only_while_watched_and_shows_a_check_turn_unknown(robot, server):
    check = {'check_names': ['red'], 'checks.red.question': 'Is it red?', 'checks.red.timeout': 4}
    _, records = robot.vlm({**server.parameters, 'prompt': 'P', **check})
    overlay = robot.start('overlay_node', {})
    camera = robot.camera().stream(solid('red', 640, 480), 5)
    robot.next(records)
    robot.wait(lambda: robot.node.count_publishers('/overlay/image'))
    assert camera.publisher.get_subscription_count() == 1
    pictures = robot.listen('/overlay/image', Image, lambda m: decode(to_frame(m, 0).image), 1)

    def shows(colour):
        return pictures and np.all(pictures[-1] == colour, axis=2).any()

    robot.wait(lambda: shows((130, 235, 140)))
    assert np.array_equal(pictures[-1][:240], solid('red', 640, 240))
    server.gate.clear()
    robot.wait(lambda: shows((255, 205, 90)))
    assert overlay.stop() == 0


def test_a_frame_is_drawn_again_when_its_own_answer_comes(robot, server):
    robot.vlm({**server.parameters, 'check_names': ['red'], 'checks.red.question': 'Is it red?'})
    robot.start('overlay_node', {})
    pictures = robot.listen('/overlay/image', Image, lambda m: decode(to_frame(m, 0).image), 1)
    camera = robot.camera()
    robot.wait(lambda: camera.publisher.get_subscription_count() == 2)
    robot.wait(lambda: robot.node.count_subscribers('/vlm/metadata') == 2)
    server.gate.clear()

    def draws_a_frame():
        camera.send(solid('red', 640, 480))
        time.sleep(1)
        return pictures

    robot.wait(draws_a_frame)
    server.gate.set()
    robot.wait(lambda: np.all(pictures[-1] == (130, 235, 140), axis=2).any())


def test_boxes_are_drawn_on_their_own_frame_and_go_when_the_scout_falls_silent(robot):
    metadata = robot.node.create_publisher(String, '/vlm/metadata', 10)
    latched = QoSProfile(depth=1, durability=LATCHED.durability)
    robot.node.create_publisher(String, '/vlm/checks/car', latched)
    robot.start('overlay_node', {})
    frames = robot.listen('/overlay/image', Image, lambda m: to_frame(m, 0), 10)
    camera = robot.camera()
    robot.wait(lambda: camera.publisher.get_subscription_count())
    robot.wait(metadata.get_subscription_count)

    def send():
        stamp = camera.send(solid('red', 640, 480))
        time.sleep(0.1)
        return stamp

    def answer(stamp, left, **by):
        box = [left, 0.2, left + 0.1, 0.4]
        entry = {'answer': 'yes', 'state': 'no', 'boxes': [{'box': box, 'probability': 0.9}]}
        record = {'status': 'ok', 'timestamp': stamp, 'checks': {'car': entry}, **by}
        metadata.publish(String(data=json.dumps(record)))

    def shown():
        """Return the last picture's stamp, and where its box starts."""
        columns = np.flatnonzero(np.all(decode(frames[-1].image)[150] == GREEN, axis=1))
        return frames[-1].stamp, round(columns[0] / 640, 1) if len(columns) else None

    robot.wait(lambda: send() and frames)
    first = send()
    answer(first, 0.1, by='scout')
    robot.wait(lambda: shown() == (first, 0.1))
    skipped, second, _ = send(), send(), send()
    answer(second, 0.5, by='scout')
    robot.wait(lambda: shown() == (second, 0.5))
    assert skipped not in [frame.stamp for frame in frames]
    robot.wait(lambda: send() and shown()[1] is None)
    answer(first, 0.1)
    last = [send(), send()][-1]
    robot.wait(lambda: shown() == (last, None))
