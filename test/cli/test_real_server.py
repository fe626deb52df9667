"""The verbs against `transformers serve`, which `make test-server` sets up."""

import json
from contextlib import ExitStack

import pytest
from PIL import Image

from support.pictures import photo
from support.real_server import serving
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


def test_the_local_model_takes_over_when_the_server_ends(tmp_path):
    with ExitStack() as server:
        parameters = server.enter_context(serving(tmp_path / 'model'))
        with Vlm(parameters, local_fallback=True) as vlm:
            before = vlm.ask('Is there a cat?', photo('cat'))
            server.close()
            after = [vlm.ask('Is there a cat?', photo('cat')) for _ in range(2)][-1]
    assert (before['backend'], after['backend']) == ('openai-http', 'openvino-genai')
    assert all(record['result'].lower().startswith('yes') for record in (before, after))
