"""The real node under bursts, many names, and faults that all cameras share."""

import json
import os

import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import ListParameters
from rclpy.qos import QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

KEY = 'sk-test-0123456789abcdef'


def named(cameras, checks):
    return {
        'camera_names': cameras,
        'check_names': checks,
        **{f'cameras.{name}.topic': name for name in cameras},
        **{f'checks.{name}.question': 'Is it red?' for name in checks},
    }


def test_each_request_of_a_burst_gets_one_reply(robot, server):
    robot.vlm({**server.parameters, 'prompt': 'P', 'periodic': False})
    robot.camera().stream()
    robot.diagnosis('Waiting for questions')
    deep = QoSProfile(depth=1000)
    answers = robot.listen('/vlm/answer', String, lambda m: json.loads(m.data)['id'], deep)
    asker = robot.node.create_publisher(String, '/vlm/ask', deep)
    client = robot.node.create_client(Trigger, '/vlm/trigger', qos_profile=deep)
    robot.wait(lambda: client.service_is_ready() and asker.get_subscription_count())
    robot.call('/vlm/trigger', Trigger)
    for number in range(600):
        asker.publish(String(data=json.dumps({'id': number, 'question': 'Q'})))
    calls = [client.call_async(Trigger.Request()) for _ in range(200)]
    robot.wait(lambda: len(answers) >= 600 and all(call.done() for call in calls))
    assert sorted(answers) == list(range(600))


def test_names_come_and_go_and_leave_nothing_behind(robot, server):
    node, _ = robot.vlm({**server.parameters, 'prompt': 'P'})

    def traces():
        names = robot.call('/vlm/list_parameters', ListParameters).result.names
        graph = robot.node.get_topic_names_and_types() + robot.node.get_service_names_and_types()
        return [name for name in (*names, *dict(graph)) if 'door' in name]

    for listing, key in (
        ('check_names', 'checks.door.question'),
        ('camera_names', 'cameras.door.prompt'),
    ):
        for name, value in ((listing, ['door']), (listing, ['other']), (key, 'Q')):
            assert robot.set(name, value).successful
        assert robot.set(listing, ['door']).successful
        assert robot.get(key) == 'Q'
        assert robot.set(listing, ['other']).successful and robot.set(key, '').successful
    robot.wait(lambda: not traces())
    result = robot.set('checks.otehr.threshold', 0.9)
    assert (result.successful, 'Did you mean other?' in result.reason) == (True, True)
    robot.diagnosis('Did you mean other?', 'vlm: camera other')
    assert 'Did you mean other?' in node.output
    assert 'callback failed' not in node.output


def test_a_silent_and_then_dead_server_shows_on_all_cameras(robot, server):
    names = list('abcdefgh')
    robot.vlm({**server.parameters, **named(names, ['red']), 'checks.red.timeout': 600})
    states = robot.states()
    cameras = [robot.camera(f'/{name}').stream('blue', 2) for name in names]
    robot.next(states, lambda each: {status['state'] for status in each.values()} == {'no'})
    server.gate.clear()
    assert robot.diagnosis('The oldest state is', 'vlm: camera h')['level'] == 1
    for camera in cameras:
        camera.stop()
    server.close()
    first = robot.next(states, lambda each: 'unknown' in {s['state'] for s in each.values()})
    assert {status['state'] for status in first.values()} == {'unknown'}
    assert robot.diagnosis('Inference fails', 'vlm: model')['level'] == 2


def test_a_thousand_idle_checks_take_a_small_share_of_a_core(robot, server):
    cameras, checks = [f'cam{i}' for i in range(20)], [f'c{i}' for i in range(50)]
    node, _ = robot.vlm({**server.parameters, **named(cameras, checks)})
    robot.diagnosis('No publisher', 'vlm: camera cam19')
    heard, process = [], psutil.Process(node.popen.pid)
    robot.node.create_subscription(
        DiagnosticArray, '/vlm/states', lambda _: heard.append(process.cpu_times()), 10, raw=True
    )
    robot.wait(lambda: len(heard) > 12)
    # Eight messages are four seconds of the node's ticks, however busy the machine is.
    assert (sum(heard[12][:2]) - sum(heard[4][:2])) / 4 < 0.3


def test_no_secret_leaves_by_any_way_and_a_pipe_hangs_nothing(robot, server, tmp_path):
    node, _ = robot.vlm({**server.parameters, 'prompt': 'P'}, env={'VLM_HTTP_API_KEY': KEY})
    send, answers = robot.asker()
    send({'question': 'Q', 'camera': KEY})
    reasons = [robot.set(name, KEY).reason for name in ('frame_rate', 'prompt_path')]
    robot.set('model_path', KEY)
    robot.wait(lambda: answers and node.output.count('is ready') > 1)
    assert all('<hidden>' in text for text in (*reasons, answers[0]['error'], node.output))
    assert KEY not in f'{reasons} {answers} {node.output}'
    robot.diagnosis('<hidden> is ready', 'vlm: model')
    assert KEY not in str(robot.health)
    os.mkfifo(tmp_path / 'pipe')
    assert 'prompt_path' in robot.set('prompt_path', str(tmp_path / 'pipe')).reason
    assert node.stop() == 0
