import json
import signal

import pytest
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification

from support.server import Server, completion

RED = {'check_names': ['red'], 'checks.red.question': 'Is it red?'}


def test_a_check_through_a_dead_server_a_busy_model_and_paused_sim_time(robot, server):
    robot.vlm({**server.parameters, **RED, 'checks.red.timeout': 3, 'use_sim_time': True})
    states = robot.texts('/vlm/checks/red')
    assert robot.wait(lambda: states) == ['unknown']

    def becomes(state):
        robot.wait(lambda: states[-1] == state)

    camera = robot.camera().stream('red')
    becomes('yes')
    server.gate.clear()
    becomes('unknown')
    server.gate.set()
    becomes('yes')
    server.close()
    becomes('unknown')
    robot.diagnosis('connection to the server')
    robot.callback(Server(server.port).close)
    becomes('yes')
    camera.unplug()
    becomes('unknown')
    assert states == ['unknown', *['yes', 'unknown'] * 3]


def test_checks_are_added_reworded_and_removed(robot, server, valid):
    _, records = robot.vlm({**server.parameters, 'prompt': 'P'})
    robot.camera().stream('red')
    assert robot.set('checks.person.question', 'Is there a person?').reason == ''
    listed = robot.set('check_names', ['c'])
    assert (listed.successful, listed.reason) == (True, 'The check c needs checks.c.question.')
    states = robot.texts('/vlm/checks/c')
    robot.diagnosis('needs checks.c.question')
    assert robot.next(records, lambda r: r.get('checks'))['checks']['c']['error'] == listed.reason
    robot.wait(lambda: states)
    for question, state in (('Is it red?', 'yes'), ('Is it blue?', 'no')):
        robot.set('checks.c.question', question)
        robot.wait(lambda state=state: states[-1] == state)
    assert valid(robot.next(records))['checks'] == {
        'c': {'answer': 'no', 'probability': 0.1, 'state': 'no'}
    }
    robot.set('check_names', [])
    robot.wait(lambda: not robot.node.count_publishers('/vlm/checks/c'))
    assert states[-2:] == ['no', 'unknown']


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_checks_and_questions_and_exits_0(robot, server, number):
    node, _ = robot.vlm({**server.parameters, **RED})
    states = robot.texts('/vlm/checks/red')
    send, answers = robot.asker()
    robot.camera().stream()
    robot.wait(lambda: 'yes' in states)
    server.gate.clear()
    send({'id': 'late', 'question': 'Q', 'not_before': 3e9})
    send('')
    robot.wait(lambda: answers)
    robot.vital.clear()
    assert node.stop(number) == 0
    robot.wait(lambda: states[-1] == 'unknown' and len(answers) == 2)
    assert (answers[1]['id'], answers[1]['error']) == ('late', 'The node is shutting down.')
    assert 'Traceback' not in node.output


def test_the_lifecycle(robot, server):
    _, records = robot.vlm({**server.parameters, **RED, 'autostart': False})
    states = robot.texts('/vlm/checks/red')
    camera = robot.camera().stream()
    robot.diagnosis('not active')
    assert (robot.state(), server.count) == ('unconfigured', 0)
    for _ in range(2):
        assert robot.transition('configure') and robot.transition('activate')
        robot.wait(lambda: states[-1] == 'yes')
        assert robot.transition('deactivate')
        robot.wait(
            lambda: states[-1] == 'unknown' and not camera.publisher.get_subscription_count()
        )
        count = len(records)
        assert 'not active' in robot.call('/vlm/trigger', Trigger).message
        assert robot.transition('cleanup')
        assert len(records) == count
    assert robot.transition('shutdown')
    assert robot.state() == 'finalized'


def test_on_demand_only(robot, server, valid):
    _, records = robot.vlm({**server.parameters, **RED, 'prompt': 'P', 'periodic': False})
    camera = robot.camera().stream('green')
    robot.diagnosis('Waiting for questions')
    assert (server.count, camera.publisher.get_subscription_count()) == (0, 0)
    send, answers = robot.asker()
    asked = robot.node.get_clock().now().nanoseconds
    send('What colour?')
    assert valid(robot.wait(lambda: answers)[0])['result'] == 'green'
    assert answers[0]['timestamp'] > asked
    server.script = [completion('{"open": true}')]
    send({'id': 'door', 'question': 'Open?', 'json_schema': {'type': 'object'}})
    robot.wait(lambda: len(answers) == 2)
    assert (answers[1]['id'], answers[1]['data'], records) == ('door', {'open': True}, [])
    record = valid(json.loads(robot.call('/vlm/trigger', Trigger).message))
    assert (record['result'], record['checks']['red']['state'], server.count) == ('green', 'no', 4)
    robot.wait(lambda: not camera.publisher.get_subscription_count())


def test_classification(robot, server):
    robot.vlm({**server.parameters, 'prompt': 'P', 'frame_rate': 0.001})
    heard = robot.listen('/vlm/classification', Classification, lambda message: message)
    camera = robot.camera().matched()
    camera.send('red', 5)
    (result,) = robot.wait(lambda: heard)[0].results
    assert (result.class_id, result.score, heard[0].header.frame_id) == ('red', 0.5, 'optical')
    robot.set('classification_per_frame', True)
    camera.send('blue', 6)
    robot.wait(lambda: len(heard) == 2)
    assert [(m.header.stamp.sec, m.results[0].class_id) for m in heard] == [(5, 'red'), (6, 'red')]
