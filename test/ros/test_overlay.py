import time

import numpy as np
from sensor_msgs.msg import Image

from support.pictures import solid
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.ros.messages import to_frame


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
