"""The real node over DDS, with a server that comes and goes."""

import pytest

from support.server import Server, completion

RED = {'check_names': ['red'], 'checks.red.question': 'Is the picture red?'}


@pytest.mark.real_model
def test_a_check_stays_answered_while_the_server_is_away(robot, server, valid):
    _, records = robot.vlm(
        {**server.parameters, **RED, 'checks.red.timeout': 600, 'local_fallback': True}
    )
    states = robot.texts('/vlm/checks/red')
    robot.wait(lambda: states)
    robot.camera().stream('red', rate=5)
    robot.next(records, lambda record: record['model'] == 'scripted')
    server.close()
    valid(robot.next(records, lambda record: record['backend'] == 'openvino-genai'))
    robot.callback(Server(server.port).close)
    robot.next(records, lambda record: record['model'] == 'scripted')
    assert states == ['unknown', 'yes']
    assert {record['status'] for record in records} == {'ok'}


def test_a_slow_regex_fails_its_caption_and_freezes_nothing(robot, server):
    server.script = [completion('a' * 80 + '!')]
    _, records = robot.vlm({**server.parameters, **RED, 'prompt': 'P', 'regex': '(a|aa)+'})
    robot.camera().stream('red', rate=5)
    first = robot.wait(lambda: records)[0]
    assert 'within 1 s' in first['error']
    assert first['checks']['red']['state'] == 'yes'
