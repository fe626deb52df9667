"""The example that posts events, over real DDS and to a webhook on loopback."""

import json
import re
import sys
import threading
import time
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

import pytest
from rclpy.duration import Duration
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from support.pictures import ROOT
from vlm_genai_ros.ros.messages import LATCHED

RED = {'check_names': ['red'], 'checks.red.question': 'Is it red?', 'checks.red.release': 0.5}
SECRET = 'hunter2'


class Post(NamedTuple):
    event: dict
    picture: bytes | None
    status: int | None
    time: float


class Hook(BaseHTTPRequestHandler):
    """Answers with the server's `script`, and then with its `status`. None is to hang up."""

    def do_POST(self):
        head = f'Content-Type: {self.headers["Content-Type"]}\r\n\r\n'.encode()
        form = message_from_bytes(head + self.rfile.read(int(self.headers['Content-Length'])))
        parts = {
            part.get_param('name', header='Content-Disposition'): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        self.server.gate.wait(120)
        status = self.server.script.pop(0) if self.server.script else self.server.status
        event = json.loads(parts['event'])
        self.server.posts.append(Post(event, parts.get('picture'), status, time.monotonic()))
        if status:
            self.send_response(status)
            self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook():
    with HTTPServer(('127.0.0.1', 0), Hook) as server:
        server.script = []
        server.status = 204
        server.posts = []
        server.gate = threading.Event()
        server.gate.set()
        server.url = f'http://me:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}?key={SECRET}'
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.gate.set()
        server.shutdown()


def start(robot, url, folder):
    file = ROOT / 'examples/post_events.py'
    return robot.run(sys.executable, file, folder, env={'WEBHOOK_URL': url})


def publisher_of(robot):
    """Return a function that publishes the start of an event, as the node would."""
    qos = QoSProfile(depth=100, durability=LATCHED.durability)
    publisher = robot.node.create_publisher(String, '/vlm/events', qos)
    return lambda **fields: publisher.publish(String(data=json.dumps({'phase': 'start'} | fields)))


def test_a_nodes_events_come_in_order_with_pictures_after_an_outage(robot, server, hook, tmp_path):
    hook.script = [None, 503]
    hook.status = 429
    robot.vlm({**server.parameters, **RED, 'evidence_path': str(tmp_path)})
    events = robot.texts('/vlm/events')
    camera = robot.camera().matched().stream('red', 5)
    robot.wait(lambda: events)
    example = start(robot, hook.url, tmp_path)
    for count, colour in enumerate(('green', 'red', 'green'), 2):
        camera.image = colour
        robot.wait(lambda count=count: len(events) == count)
    robot.wait(lambda: len(hook.posts) >= 3)
    hook.status = 204
    robot.wait(lambda: sum(post.status == 204 for post in hook.posts) == 4)
    *failed, first, second, third, fourth = hook.posts
    assert [post.event for post in (first, second, third, fourth)] == list(map(json.loads, events))
    assert all(post.event == first.event for post in failed)
    assert fourth.picture == (tmp_path / fourth.event['evidence']).read_bytes()
    assert all(post.picture.startswith(b'\xff\xd8') for post in hook.posts)
    assert failed[1].time - failed[0].time >= 1 and failed[2].time - failed[1].time >= 2
    assert example.stop() == 0
    assert 'HTTP 503' in example.output and SECRET not in example.output


def test_a_refusal_is_not_retried_and_a_missing_picture_is_left_out(robot, hook, tmp_path):
    (tmp_path / 'evidence').mkdir()
    (tmp_path / 'private.jpg').write_bytes(b'private')
    hook.script = [400, 301]
    publish = publisher_of(robot)
    publish(id='refused')
    publish(id='moved')
    publish(id='removed', evidence='removed.jpg')
    publish(id='outside', evidence='../private.jpg')
    example = start(robot, hook.url, tmp_path / 'evidence')
    robot.wait(lambda: len(hook.posts) == 4)
    assert [(post.event['id'], post.picture) for post in hook.posts] == [
        (name, None) for name in ('refused', 'moved', 'removed', 'outside')
    ]
    assert 'HTTP 400. Dropped the start of refused.' in example.output
    assert 'HTTP 301. Dropped the start of moved.' in example.output
    assert SECRET not in example.output


def test_a_mistyped_url_is_not_retried_and_not_logged(robot, tmp_path):
    publisher_of(robot)(id='one')
    example = start(robot, f'http://127.0.0.1:{SECRET}/', tmp_path)
    # The lowest httpx that we support gives the second name to a port that is no number.
    dropped = r'(InvalidURL|UnsupportedProtocol)\. Dropped the start of one\.'
    robot.wait(lambda: re.search(dropped, example.output))
    assert SECRET not in example.output


def test_it_keeps_listening_while_the_webhook_hangs_and_its_queue_is_bounded(
    robot, hook, tmp_path
):
    hook.gate.clear()
    qos = QoSProfile(depth=1000, durability=LATCHED.durability)
    publisher = robot.node.create_publisher(String, '/vlm/events', qos)
    example = start(robot, hook.url, tmp_path)
    robot.wait(publisher.get_subscription_count)
    numbers = iter(range(1_000_000))

    def is_full():
        # DDS may refuse a message while its history is full of ones that are not acknowledged.
        if publisher.wait_for_all_acked(Duration(seconds=0.1)):
            for _ in range(500):
                publisher.publish(String(data=json.dumps({'phase': 'start', 'id': next(numbers)})))
        return 'Too many events are waiting' in example.output

    robot.wait(is_full)
    assert next(numbers) > 10_000 and not hook.posts
    assert example.stop() == 0
