import json
import re
import subprocess
import sys
import time
import typing
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import httpx
import numpy as np
import pytest
from PIL import Image

from support.pictures import ROOT, solid
from support.server import by_colour, completion, jpegs_of, text_of
from vlm_genai_ros import InputError, Vlm
from vlm_genai_ros.api import records
from vlm_genai_ros.core import record as core

RED = {'red': 'Is it red?'}


@pytest.fixture
def vlm(server):
    with Vlm(**server.parameters) as made:
        yield made


@pytest.fixture
def folder(tmp_path):
    (tmp_path / 'run').mkdir()
    for index, colour in enumerate(('red', 'blue', 'red')):
        Image.fromarray(solid(colour)).save(tmp_path / f'run/{index}.png')
    return tmp_path / 'run'


def test_importing_the_package_is_free_and_the_api_needs_no_ros():
    code = (
        'import sys, vlm_genai_ros; assert "numpy" not in sys.modules;'
        'from vlm_genai_ros import *; Vlm(); assert not {"rclpy", "openvino"} & {*sys.modules}'
    )
    subprocess.run([sys.executable, '-c', code], check=True, cwd=ROOT)
    assert (ROOT / 'vlm_genai_ros/py.typed').exists()


@pytest.mark.parametrize('name', ['Record', 'CheckAnswer', 'Pose'])
def test_the_typed_dicts_have_the_records_fields(name):
    typed = typing.get_type_hints(getattr(records, name)).keys() - {'schema', 'status'}
    assert typed == {field.name for field in fields(getattr(core, name)) if not field.metadata}


def test_ask_takes_an_array_a_path_or_a_clip(vlm, server, folder, valid):
    record = valid(vlm.ask('Which colour?', solid('blue')[:, ::-1]))
    assert type(record) is dict and json.loads(json.dumps(record)) == record
    assert (record['result'], record['prompt']) == ('blue', 'Which colour?')
    assert vlm.ask('Which?', folder / '0.png')['result'] == 'red'
    assert vlm.ask('Which?', str(folder / '1.png'))['frame_id'] == '1.png'
    clip = vlm.ask('Which?', np.stack([solid('red'), solid('green')]))
    assert (clip['result'], clip['frame_timestamps']) == ('green', [0, 10**9])
    assert len(jpegs_of(server.requests[-1])) == 2


def test_ask_takes_a_region_a_schema_or_choices(vlm, server, valid):
    wide = np.hstack([solid('blue'), solid('red'), solid('red')])
    vlm.ask('Which?', wide)
    assert vlm.ask('Which?', wide, region=np.float32([0, 0, 0.25, 1]))['status'] == 'ok'
    assert jpegs_of(server.requests[0]) != jpegs_of(server.requests[1])
    server.script = [completion('{"cups": 2}')]
    assert vlm.ask('Cups?', wide, json_schema={'type': 'object'})['data'] == {'cups': 2}

    def respond(body):
        letter = re.search(r'(\w)\. no door', text_of(body))[1]
        return completion(letter, top={letter: 0.75, 'AB'.replace(letter, ''): 0.25})

    server.respond = respond
    record = valid(vlm.ask('Door?', wide, choices=('open', 'no door')))
    assert record['choice'] == 'no door'
    assert record['probabilities'] == {'open': 0.25, 'no door': 0.75}


def test_a_failure_is_an_error_record_without_the_key(server, valid, monkeypatch):
    monkeypatch.setenv('VLM_HTTP_API_KEY', 'sk-not-to-be-shown')
    server.script = [(401, 'sk-not-to-be-shown is wrong')]
    with Vlm(**server.parameters) as vlm:
        record = valid(vlm.ask('Which?', solid('red')))
        assert record['status'] == 'error' and '401' in record['error']
        assert server.headers[0]['Authorization'] == 'Bearer sk-not-to-be-shown'
        assert 'not-to-be-shown' not in json.dumps(record)
        assert vlm.ask('Which?', solid('red'))['result'] == 'red'


@pytest.mark.parametrize(
    ('words', 'arguments'),
    [
        ('empty', {'question': ' '}),
        ('2 to 8', {'choices': ['open']}),
        ('must be a list', {'choices': 'open'}),
        ('region must be', {'region': (0, 0, 640, 480)}),
        ('not both', {'choices': ['a', 'b'], 'json_schema': {'type': 'object'}}),
        ('no camera', {'camera': 'rear'}),
        ('of float64', {'image': np.zeros((4, 4, 3))}),
        ('not 4 x 4 of', {'image': np.zeros((4, 4), np.uint8)}),
        ('empty', {'image': np.zeros((0, 4, 3), np.uint8)}),
        ('not NoneType', {'image': None}),
        ('at least 1', {'image': []}),
        ('nowhere.png', {'image': 'nowhere.png'}),
    ],
)
def test_a_bad_question_raises_and_asks_nothing(vlm, server, words, arguments):
    with pytest.raises(InputError, match=words):
        vlm.ask(**{'question': 'Which?', 'image': solid('red'), **arguments})
    assert not server.count


@pytest.mark.parametrize(
    ('words', 'parameters'),
    [
        ('Did you mean prompt', {'promt': 'Hello'}),
        ('Did you mean checks.a.threshold', {'checks': {'a': {'treshold': 0.5}}}),
        ('chunk_size must be', {'chunk_size': 0}),
        ('^http_api_key must be text, not bytes.$', {'http_api_key': b'secret'}),
        ('needs http_server_url', {'backend': 'openai-http'}),
    ],
)
def test_bad_parameters_raise_at_once(words, parameters):
    with pytest.raises(InputError, match=words):
        Vlm(**parameters)


def test_files_then_dotted_names_then_keywords(server, folder, tmp_path):
    file = tmp_path / 'robot.yaml'
    own = {'prompt': 'Old?', 'check_names': ['red'], 'checks': {'red': {'question': 'Is it red?'}}}
    file.write_text(json.dumps({'vlm': {'ros__parameters': own | server.parameters}}))
    (tmp_path / 'prompt.txt').write_text('New?')
    with Vlm(
        {'checks.red.threshold': 0.95, 'http_extra_body': {'seed': 1}},
        params_file=file,
        prompt_path=tmp_path / 'prompt.txt',
        checks={'blue': {'question': 'Is it blue?', 'threshold': 0.05}},
        http_extra_body={'seed': 2},
    ) as vlm:
        first = next(vlm.replay(folder))
    assert (vlm.name, first['prompt'], server.requests[0]['seed']) == ('robot', 'New?', 2)
    assert {n: c['answer'] for n, c in first['checks'].items()} == {'red': 'no', 'blue': 'yes'}


def test_replay_reports_failures_and_losses_and_allows_questions(server, folder, valid, caplog):
    (folder / '3.png').write_text('no picture')
    server.script = [(400, 'Not this one.')]
    with Vlm(**server.parameters, checks=RED, http_concurrency=1) as vlm:
        replay, answers = vlm.replay(folder), []
        for record in replay:
            answers.append(valid(record)['checks']['red']['answer'])
            assert vlm.ask('Which?', solid('green'))['result'] == 'green'
        assert len(list(vlm.replay(folder, num_frames=2))) == 1
    assert answers == ['unknown', 'no', 'yes']
    assert len(replay.failures) == 1 and '3.png' in caplog.text


def test_closing_ends_an_open_replay(server, folder):
    with Vlm(**server.parameters, checks=RED) as vlm:
        next(replay := vlm.replay(folder))
    assert list(replay) == []


def test_replay_and_evaluate_refuse_before_they_write(server, vlm, folder, tmp_path):
    with pytest.raises(InputError, match='nothing to ask'):
        vlm.replay(folder)
    taught = {'question': 'Is it red?', 'taught': ROOT / 'test/stored/cat_v1.taught'}
    for more, words in (({}, 'cat'), ({'scout_model': tmp_path / 'none'}, 'none')):
        wrong = Vlm(**server.parameters, checks={'red': taught}, **more)
        with pytest.raises(InputError, match=words):
            wrong.replay(folder, dump_inputs=tmp_path / 'out')
        with pytest.raises(InputError, match=words):
            wrong.evaluate(folder, labels='labels.csv', output=tmp_path / 'out')
    assert not (tmp_path / 'out').exists()


def test_threads_share_the_model_within_its_concurrency(server):
    inside, most = [], []

    def respond(body):
        inside.append(None)
        time.sleep(0.02)
        most.append(len(inside))
        inside.pop()
        return by_colour(body)

    server.respond, colours = respond, ['red', 'green', 'blue'] * 2
    with Vlm(**server.parameters, http_concurrency=1) as vlm, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda c: vlm.ask('Which?', solid(c))['result'], colours)) == colours
    assert max(most) == 1


def test_evaluate_compares_runs(server, folder, tmp_path):
    labels = tmp_path / 'labels.csv'
    labels.write_text('start,end,check,answer\n0,0,red,yes\n1,1,red,no\n2,2,red,yes\n')
    right, wrong = (Vlm(**server.parameters, checks=c) for c in (RED, {'red': 'Is it blue?'}))
    wrong.name = 'wrong'
    done = right.evaluate(
        folder, labels=labels, output=tmp_path / 'out', against=[wrong], minimums=['accuracy=0.9']
    )
    scores = {run['name']: run['checks']['red']['accuracy'] for run in done.scores['runs']}
    assert scores == {'default': 1, 'wrong': 0}
    assert done.report.is_file() and not done.problems
    assert done.scores['verdict']['details'][-1].startswith('wrong is out')


def test_the_real_model_chooses(valid):
    with Vlm() as vlm:
        record = valid(vlm.ask('Which animal is this?', 'sample:cat', choices=['dog', 'cat']))
    assert record['choice'] == 'cat' and record['probabilities']['cat'] > 0.8


def test_label_serves_its_page_and_a_tilde_is_the_home_folder(server, tmp_path, monkeypatch):
    monkeypatch.setenv('HOME', str(tmp_path))
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,0,red,yes\n')
    vlm = Vlm(checks={'red': 'Is it red?'}, **server.parameters)
    with vlm.label('sample:cat', labels='~/labels.csv') as page:
        assert httpx.get(page.url, trust_env=False).is_success
        assert page.standings()[0]['count'] == 1
    done = vlm.evaluate('sample:cat', labels='~/labels.csv', output='~/results')
    assert done.report == tmp_path / 'results/report.html'
