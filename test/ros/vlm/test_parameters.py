import os
import time

import pytest
import yaml
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rosgraph_msgs.msg import Clock

from support.pictures import solid
from support.server import Server, text_of
from vlm_genai_ros.models.store import LANGUAGE_MODEL
from vlm_genai_ros.ros.messages import to_header
from vlm_genai_ros.settings.fields import SPECS

KEY = 'sk-test-0123456789abcdef'


def dump(robot):
    names = robot.call('/vlm/list_parameters', ListParameters).result.names
    return {name: robot.get(name) for name in names}


def test_sets_are_answered_while_the_model_clock_and_cameras_are_busy(robot, server):
    names = ['a', 'b', 'c']
    topics = {f'cameras.{name}.topic': name for name in names}
    _, records = robot.vlm(
        {
            **server.parameters,
            'prompt': 'Old',
            'use_sim_time': True,
            'camera_names': names,
            **topics,
        }
    )
    clock = robot.node.create_publisher(Clock, '/clock', 1)
    robot.node.create_timer(
        0.002, lambda: clock.publish(Clock(clock=to_header(time.time_ns(), '').stamp))
    )
    server.gate.clear()
    for name in names:
        robot.camera(f'/{name}').stream(solid('red', 640, 480), 30)
    robot.wait(lambda: server.count)
    for name, value in (
        ('prompt', 'Is bay #3 free: yes?'),
        ('frame_rate', 2),
        ('http_timeout', 5000),
        ('http_timeout', '60000'),
    ):
        assert robot.set(name, value).successful
    assert (server.count, records) == (1, [])
    server.gate.set()
    robot.wait(lambda: len(records) > 1)
    assert (
        [r['prompt'] for r in records[:2]]
        == [text_of(r) for r in server.requests[:2]]
        == ['Old', 'Is bay #3 free: yes?']
    )


def test_descriptions_refusals_and_the_two_kinds_of_prompt(robot, server, tmp_path):
    robot.vlm({**server.parameters, 'prompt': 'P', 'frame_rate': 2})
    described = robot.call('/vlm/describe_parameters', DescribeParameters, names=list(SPECS))
    assert [d.description for d in described.descriptors] == [s.help for s in SPECS.values()]
    before = dump(robot)
    for name, value, reason in (
        ('prompt', True, 'quotes'),
        ('frame_rate', -1, 'at least 0'),
        ('generation_config', 'top_kk=1', 'top_k?'),
        ('nope', 1, 'no parameter'),
    ):
        result = robot.set(name, value)
        assert (result.successful, reason in result.reason) == (False, True)
    assert dump(robot) == before
    (tmp_path / 'p.txt').write_text('From a file')
    assert robot.set('prompt_path', str(tmp_path / 'p.txt')).successful
    assert robot.get('prompt') == ''


def test_a_dump_starts_the_same_node(robot, server, tmp_path):
    node, _ = robot.vlm({**server.parameters, 'prompt': 'P'})
    changes = {
        'checks.c.question': 'yes',
        'check_names': ['c'],
        'camera_names': ['a'],
        'cameras.a.rotation': 90,
        'prompt': 'Two: #\nlinés',
    }
    assert all(robot.set(name, value).successful for name, value in changes.items())
    first = dump(robot)
    assert changes.items() <= first.items()
    node.stop()
    (tmp_path / 'dump.yaml').write_text(yaml.dump({'/again': {'ros__parameters': first}}))
    robot.vital.clear()
    robot.vlm({}, '--params-file', tmp_path / 'dump.yaml', '-r', '__node:=again', node='/again')
    assert {name: robot.get(name, '/again') for name in first} == first


def test_a_key_is_used_but_cannot_be_read_anywhere(robot, server):
    events = robot.listen('/parameter_events', ParameterEvent, str)
    node, records = robot.vlm({**server.parameters, 'prompt': 'P', 'http_api_key': KEY})
    robot.camera().stream()
    robot.next(records)
    server.respond = lambda body: (401, f'Bad key {KEY}2')
    assert robot.set('http_api_key', f'{KEY}2').successful
    robot.wait(lambda: server.headers[-1]['Authorization'] == f'Bearer {KEY}2')
    robot.diagnosis('Bad key')
    assert any('http_api_key' in event for event in events)
    assert KEY not in f'{events} {records} {robot.health} {dump(robot)} {node.output}'


def test_the_backend_changes_while_answers_go_on(robot, server):
    _, records = robot.vlm(
        {**server.parameters, 'prompt': 'P', 'frame_rate': 5}, env={'VLM_HTTP_API_KEY': KEY}
    )
    robot.camera().stream()
    robot.next(records)
    assert robot.set('backend', 'openvino-genai').successful
    assert robot.diagnosis('scripted goes on answering', 'vlm: model')['level'] == 2
    assert robot.next(records)['backend'] == 'openai-http'
    other = Server()
    robot.callback(other.close)
    robot.set('http_server_url', other.url)
    robot.set('backend', 'openai-http')
    robot.wait(lambda: other.headers)
    assert [s.headers[0]['Authorization'] for s in (server, other)] == [f'Bearer {KEY}', None]
    robot.diagnosis('is ready', 'vlm: model')


def test_the_node_responds_while_its_first_model_loads(robot, tmp_path):
    (tmp_path / LANGUAGE_MODEL).touch()
    # Reading this blocks, as a slow load does.
    os.mkfifo(tmp_path / 'config.json')
    node, _ = robot.vlm({'prompt': 'P', 'model_path': str(tmp_path)})
    robot.diagnosis('still loading', 'vlm: model')
    assert robot.state() == 'configuring'
    assert robot.set('prompt', 'Q').successful
    assert node.stop() == 0


@pytest.mark.parametrize(
    ('parameters', 'words'),
    [({}, 'nothing to ask'), ({'prompt': 'P', 'model_path': 'a/b'}, 'vlm-genai prepare a/b')],
)
def test_a_node_that_cannot_start_says_why(robot, parameters, words):
    node = robot.start('vlm_node', parameters)
    assert node.popen.wait(60) == 2
    assert words in node.output
    assert 'Traceback' not in node.output
