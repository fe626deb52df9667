"""The py_trees leaves, against the real node."""

import signal
import sys
import time

import pytest
from py_trees.blackboard import Blackboard
from py_trees.common import Status

from support.pictures import ROOT
from support.server import by_colour, completion
from vlm_genai_ros import InputError
from vlm_genai_ros.ros.behaviours import Ask, Check

RUNNING, SUCCESS, FAILURE = Status.RUNNING, Status.SUCCESS, Status.FAILURE


def ready(robot, *leaves):
    for leaf in leaves:
        leaf.setup(node=robot.node)
    return leaves


def tick(leaf):
    leaf.tick_once()
    return leaf.status


def outcome(robot, leaf):
    robot.wait(lambda: tick(leaf) != RUNNING)
    return leaf.status


def runs_until(robot, leaf, condition):
    robot.wait(lambda: tick(leaf) != RUNNING or condition())
    assert leaf.status == RUNNING, leaf.feedback_message


def says(robot, leaf, words):
    robot.wait(lambda: tick(leaf) and words in leaf.feedback_message)
    return leaf.status


def test_check_fails_on_a_real_no_and_on_nothing_else(robot, server):
    red, misspelt, absent = ready(robot, Check('red'), Check('red', 'Yes'), Check('door'))
    assert says(robot, red, '/vlm/states is silent') == RUNNING
    checks = {'check_names': ['red'], 'checks.red.question': 'Is it red?', 'frame_rate': 5.0}
    node, _ = robot.vlm({**server.parameters, **checks})
    assert says(robot, absent, 'no check door. It has: red') == RUNNING
    assert (tick(red), red.state) == (RUNNING, 'unknown')
    camera = robot.camera().stream('red', 5)
    assert (outcome(robot, red), red.probability) == (SUCCESS, 0.9)
    assert says(robot, misspelt, 'none of the answers: yes, no') == RUNNING
    server.respond = lambda body: (400, 'Broken.')
    robot.wait(lambda: tick(red) != SUCCESS)
    assert red.status == RUNNING
    camera.image, server.respond = 'blue', by_colour
    robot.wait(lambda: tick(red) == FAILURE)
    robot.vital.clear()
    node.stop(signal.SIGKILL)
    assert (says(robot, red, 'silent'), red.state) == (RUNNING, 'unknown')


def test_ask_answers_cancels_and_never_takes_a_failure_for_no(robot, server, valid):
    node, _ = robot.vlm({**server.parameters, 'periodic': False})
    answers = robot.records('/vlm/answer')
    robot.camera().stream('green', 5)
    ask, door = ready(robot, Ask('Which colour?', key='seen'), Ask('Is it open?', 'yes'))
    assert outcome(robot, ask) == SUCCESS
    assert valid(Blackboard.get('/seen'))['result'] == ask.record['result'] == 'green'

    # Ticks come back while the server holds its reply.
    server.gate.clear()
    runs_until(robot, ask, lambda: server.count == 2)
    assert ask.record is Blackboard.get('/seen') is None
    ask.stop(Status.INVALID)
    robot.wait(lambda: answers and answers[-1].get('cancelled'))
    server.gate.set()

    server.script = [(400, 'Broken.')]
    assert outcome(robot, ask) == FAILURE and 'Broken' in ask.record['error']
    server.script, server.respond = [(400, 'Broken.')], lambda body: completion('no')
    runs_until(robot, door, lambda: door.record)
    assert (outcome(robot, door), door.record['choice']) == (FAILURE, 'no')
    server.respond = lambda body: completion('yes')
    assert outcome(robot, door) == SUCCESS

    (brief,) = ready(robot, Ask('Is it open?', 'yes', timeout=0.5))
    server.gate.clear()
    runs_until(robot, brief, lambda: 'the answer' in brief.feedback_message)
    robot.vital.clear()
    node.stop(signal.SIGKILL)
    runs_until(robot, brief, lambda: 'did not reply' in brief.feedback_message)
    brief.shutdown()


def test_ask_gives_up_on_a_node_that_is_not_there(robot, valid):
    (ask,) = ready(robot, Ask('Anyone?', timeout=0.2, vlm='/robot/eyes'))
    started = time.monotonic()
    assert outcome(robot, ask) == FAILURE and time.monotonic() - started > 0.2
    assert '/robot/eyes/ask' in valid(ask.record)['error']


@pytest.mark.parametrize(
    ('words', 'misuse'),
    [
        ('expected must be', lambda: Check('door', 'unknown')),
        ('expected must be', lambda: Check('door', True)),
        ('one of the choices', lambda: Ask('Door?', 'ajar', choices=['open', 'shut'])),
        ('region must be', lambda: Ask('Door?', region=[0, 0, 2, 2])),
        ('needs a ROS node', lambda: Check('door').setup()),
        ('before tree.setup', lambda: Ask('Door?').tick_once()),
    ],
)
def test_misuse_is_named(words, misuse):
    with pytest.raises(InputError, match=words):
        misuse()


def test_the_patrol_example_drives_asks_and_halts_when_the_node_dies(robot, server):
    file = ROOT / 'examples/patrol.py'
    assert len(file.read_text().splitlines()) < 25
    patrol = robot.run(sys.executable, file)
    checks = {'check_names': ['person'], 'checks.person.question': 'Is it red?', 'frame_rate': 5.0}
    node, _ = robot.vlm({**server.parameters, **checks})
    robot.wait(lambda: 'person is yes: unknown\n' in patrol.output)
    assert 'drive' not in patrol.output
    camera = robot.camera().stream('blue', 5)
    robot.wait(lambda: 'drive' in patrol.output)
    camera.image = 'red'
    robot.wait(lambda: 'ask: red' in patrol.output)
    camera.image = 'blue'
    robot.wait(lambda: 'drive' in patrol.output.splitlines()[-1])
    robot.vital.clear()
    node.stop(signal.SIGKILL)
    robot.wait(lambda: 'silent' in patrol.output.splitlines()[-1])
    assert patrol.stop() == 0 and 'Traceback' not in patrol.output
