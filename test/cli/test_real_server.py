"""The verbs against a real server: see `support/real_server.py` for which one."""

import json
import re
from contextlib import ExitStack

import pytest
from PIL import Image

from support.pictures import photo, solid
from support.real_server import NAMED_URL, serving
from vlm_genai_ros import Vlm

pytestmark = pytest.mark.server
CAT = {'check_names': '[cat]', 'checks.cat.question': 'Is there a cat?'}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / 'photos').mkdir()
    for name in ('cat', 'rocket'):
        Image.fromarray(photo(name)).save(tmp_path / f'photos/{name}.png')
    return tmp_path / 'photos'


def test_choices(real_server):
    with Vlm(real_server) as vlm:
        record = vlm.ask('What is this?', photo('cat'), choices=['a rocket', 'a cat', 'a cup'])
    assert record['choice'] == 'a cat'


@pytest.mark.parametrize('size', [(64, 64), (16, 400)])
def test_a_small_close_up(real_server, size):
    with Vlm(real_server) as vlm:
        record = vlm.ask('What colour is the picture? Answer in one word.', solid('blue', *size))
    assert 'blue' in record['result'].lower()


@pytest.mark.skipif(not NAMED_URL, reason='transformers serve applies no schema')
def test_a_schema_with_a_pattern(real_server):
    code = {'type': 'string', 'pattern': r'^[\w\-]\s\d{2}$'}
    schema = {
        'type': 'object',
        'properties': {'code': code},
        'required': ['code'],
        'additionalProperties': False,
    }
    with Vlm(real_server) as vlm:
        record = vlm.ask('Give this a code.', photo('cat'), json_schema=schema)
    assert re.fullmatch(code['pattern'], record['data']['code'])


def test_doctor(cli, real_server):
    done = cli('doctor', **real_server)
    assert (done.returncode, 'ok    Server' in done.stdout) == (0, True), done.stdout


def test_evaluate(cli, real_server, folder, tmp_path):
    (tmp_path / 'l.csv').write_text('file,check,answer\ncat.png,cat,yes\nrocket.png,cat,no\n')
    arguments = ('--labels', tmp_path / 'l.csv', '--output', tmp_path / 'out', '--min', 'f1=1')
    done = cli('evaluate', folder, *arguments, **CAT, **real_server)
    assert done.returncode == 0, done.stderr


def test_find_and_confirm(cli, real_server, folder):
    done = cli('find', 'a cat', folder, '--confirm', **real_server)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(x['file'], x['confirmed']) for x in found] == [
        ('cat.png', True),
        ('rocket.png', False),
    ]


@pytest.mark.skipif(bool(NAMED_URL), reason='it must start and end a server of its own')
def test_the_local_model_takes_over_when_the_server_ends(tmp_path):
    with ExitStack() as server:
        parameters = server.enter_context(serving(tmp_path / 'model'))
        with Vlm(parameters, local_fallback=True) as vlm:
            before = vlm.ask('Is there a cat?', photo('cat'))
            server.close()
            after = [vlm.ask('Is there a cat?', photo('cat')) for _ in range(2)][-1]
    assert (before['backend'], after['backend']) == ('openai-http', 'openvino-genai')
    assert all(record['result'].lower().startswith('yes') for record in (before, after))
