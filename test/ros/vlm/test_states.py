"""What a late or plain subscriber hears."""

import json
import signal

from std_msgs.msg import String

from support.server import completion
from tools.harness import BIN

RED = {'check_names': ['red'], 'checks.red.question': 'Is it red?'}


def test_a_late_subscriber_with_default_qos_hears_the_states(robot, server):
    node, _ = robot.vlm({**server.parameters, **RED, 'frame_rate': 0.001})
    robot.set('checks.red.timeout', 600)
    robot.camera().stream()
    robot.wait(lambda: server.count)
    plain, states = robot.listen('/vlm/checks/red', String, lambda m: m.data), robot.states()
    first = robot.next(states, lambda each: each['red']['state'] == 'yes')['red']
    assert float(robot.next(states)['red']['age']) > float(first.pop('age'))
    assert first == {
        **{'level': 0, 'message': 'yes', 'state': 'yes'},
        **{'probability': '0.9', 'by': 'model', 'model': 'scripted'},
    }
    assert robot.set('check_period', 0.1).successful
    robot.wait(lambda: plain.count('yes') > 3)
    robot.vital.clear()
    node.stop()
    unknown = {'red': {'level': 3, 'message': 'unknown', 'state': 'unknown'}}
    robot.wait(lambda: states[-1] == unknown and plain[-1] == 'unknown')


def test_ask_takes_choices_and_a_region_and_cancels_when_interrupted(robot, server):
    robot.vlm({**server.parameters, 'periodic': False})
    answers = robot.records('/vlm/answer')
    robot.camera().stream()
    server.respond = lambda body: completion('no door')
    words = ('--choices', 'open', 'no door', '--region', 0, 0, 0.5, 1, '--json')
    asking = robot.run(BIN / 'vlm-genai', 'ask', 'Door?', *words)
    assert asking.popen.wait(60) == 0
    assert json.loads(asking.output)['choice'] == 'no door'
    server.gate.clear()
    count, asking = server.count, robot.run(BIN / 'vlm-genai', 'ask', 'Door?')
    robot.wait(lambda: server.count > count)
    asking.stop(signal.SIGTERM)
    robot.wait(lambda: answers and answers[-1].get('cancelled'))
