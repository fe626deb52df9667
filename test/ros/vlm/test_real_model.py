"""The real node, over DDS, with the real model."""

import itertools
import signal
import sys

import psutil
import pytest
from std_srvs.srv import Trigger

from support.pictures import DATA, ROOT, needs_data, photo, solid
from tools.harness import BIN
from vlm_genai_ros.core.frames import RawImage

pytestmark = pytest.mark.real_model
ANIMAL = 'What animal is this? Answer in one word.'
COLOUR = 'What colour is the picture? Answer in one word.'
PERSON = {'check_names': ['person'], 'checks.person.question': 'Is there a person?'}


def test_a_cat_then_red_in_both_channel_orders_under_a_new_prompt(robot, valid):
    node, records = robot.vlm({'prompt': ANIMAL})
    camera = robot.camera().matched()
    stamp = camera.send(photo('cat'))
    cat = valid(robot.wait(lambda: records)[0])
    assert (cat['result'], cat['frame_timestamps'], cat['frame_id']) == (
        'Cat.',
        [stamp],
        'optical',
    )
    late = robot.texts('/vlm/result')
    assert robot.wait(lambda: late) == ['Cat.']
    assert robot.set('prompt', COLOUR).successful
    for encoding, pixels in (('rgb8', solid('red')), ('bgr8', solid('red')[..., ::-1])):
        camera.send(RawImage(encoding, 64, 48, 192, pixels.flatten()))
        record = robot.next(records)
        assert (record['result'], record['prompt']) == ('Red.', COLOUR)

    # Ctrl-C in the middle of an answer that would take minutes.
    robot.set('generation_config', 'max_new_tokens=7000,ignore_eos=true')
    camera.send('blue')
    robot.wait(lambda: robot.health['vlm: camera']['chunks_pending'] == '1')
    assert robot.set('prompt', ANIMAL).successful
    assert (node.stop(signal.SIGINT), len(records)) == (0, 3)
    assert 'Traceback' not in node.output


def test_two_cameras_and_questions_share_one_pipeline_and_cleanup_frees_it(robot, valid):
    cameras = {'camera_names': ['a', 'b'], 'cameras.a.topic': '/a', 'cameras.b.topic': '/b'}
    node, records = robot.vlm({'prompt': COLOUR, **cameras})
    robot.camera('/a').stream('red')
    robot.camera('/b').stream('blue')
    robot.wait(lambda: len({record['camera'] for record in records}) == 2)
    asking = robot.run(BIN / 'vlm-genai', 'ask', 'Is it blue? Answer yes or no.', '--camera', 'b')
    assert robot.call('/vlm/trigger', Trigger).success
    assert (asking.popen.wait(90), asking.output) == (0, 'Yes.\n')
    assert not robot.set('device', 'GPU.9').reason
    robot.diagnosis('This machine has: CPU', 'vlm: model')
    robot.next(records)
    assert {(valid(r)['camera'], r['result']) for r in records} == {('a', 'Red.'), ('b', 'Blue.')}

    process = psutil.Process(node.popen.pid)
    assert not process.net_connections('tcp')
    loaded = process.memory_info().rss
    assert robot.transition('deactivate') and robot.transition('cleanup')
    robot.wait(lambda: process.memory_info().rss < loaded / 2)


def test_the_example_waits_for_a_check_and_asks(robot):
    robot.vlm({**PERSON, 'generation_config': 'max_new_tokens=20'})
    camera = robot.camera().stream(photo('coffee'), 5)
    example = robot.run(sys.executable, ROOT / 'examples/greet_visitors.py')
    robot.wait(lambda: 'person: no' in example.output)
    assert 'answer' not in example.output
    camera.image = photo('astronaut')
    robot.wait(lambda: 'answer: ' in example.output)
    assert 'orange' in example.output.lower()


@needs_data
def test_a_check_follows_real_visits_and_turns_unknown_when_the_camera_stops(robot):
    from vlm_genai_ros.imaging.decoding import decode
    from vlm_genai_ros.sources.opening import open_source

    frames = open_source(str(DATA / 'videos/visitors.mp4')).frames([''])
    seconds = [decode(f.image) for _, f in itertools.islice(frames, 0, 900, 10)]
    robot.vlm({**PERSON, 'checks.person.timeout': 80})
    states = robot.texts('/vlm/checks/person')
    robot.wait(lambda: states)
    camera = robot.camera().stream(seconds[2], 10)
    for second, state in ((2, 'no'), (12, 'yes'), (48, 'no'), (60, 'yes')):
        camera.image = seconds[second]
        robot.wait(lambda state=state: states[-1:] == [state])
    camera.unplug()
    # A short timeout lapses between answers, and one still to come would rightly say yes again.
    robot.diagnosis('No publisher')
    robot.wait(lambda: robot.health['vlm: camera']['chunks_pending'] == '0')
    assert states[-1] == 'yes'
    robot.set('checks.person.timeout', 1)
    robot.wait(lambda: states[-1] == 'unknown', 30)
    assert states == ['unknown', 'no', 'yes', 'no', 'yes', 'unknown']


@pytest.mark.server
def test_a_real_server_answers_through_the_node(robot, real_server, valid):
    _, records = robot.vlm({'prompt': ANIMAL, 'metrics': True, **PERSON, **real_server})
    robot.camera().matched().send(photo('cat'))
    record = valid(robot.wait(lambda: records, 240)[0])
    assert 'cat' in record['result'].lower()
    assert record['checks']['person']['answer'] == 'no'
