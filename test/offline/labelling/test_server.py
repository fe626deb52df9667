import threading

import httpx
import pytest

from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.offline.labelling.server import LabelServer

ANSWER = {'check': 'red', 'stream': 0, 'first': 0, 'last': 0, 'answer': 'yes'}


@pytest.fixture
def client(start):
    with LabelServer(start('sample:cat'), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            yield client
        server.shutdown()


@pytest.mark.parametrize(
    'headers', [{'Host': 'site.example'}, {'Origin': 'http://localhost:1'}, {'Origin': 'null'}]
)
def test_another_site_is_refused_even_with_the_url(client, headers, tmp_path):
    assert client.get('frames/0/0.jpg', headers=headers).status_code == 403
    assert client.post('answer', json=ANSWER, headers=headers).status_code == 403
    assert not (tmp_path / 'labels.csv').exists()


@pytest.mark.parametrize('path', ['/', '/frames/0/0.jpg', '/guess/frames/0/0.jpg', '/é/'])
def test_nothing_is_served_without_the_token(client, path):
    reply = client.get(client.base_url.join(path))
    assert reply.status_code == 403 and client.base_url.path not in reply.text


def test_a_tunnel_may_use_another_port(client):
    tunnel = {'Host': 'localhost:9000', 'Origin': 'http://localhost:9000'}
    assert client.get('frames/0/0.jpg', headers=tunnel).content.startswith(b'\xff\xd8')
    assert client.post('answer', json=ANSWER, headers=tunnel).status_code == 200


@pytest.mark.parametrize(
    'wrong',
    [
        {'answer': 'perhaps'},
        {'check': 'x'},
        {'last': 9},
        {'last': -1},
        {'first': -1},
        {'stream': None},
        {'click': {'index': 0, 'point': [2, 0.5]}},
        {'click': {'index': 1, 'point': [0.5, 0.5]}},
        {'click': {'index': 0, 'point': [0.5]}},
    ],
)
def test_a_wrong_request_saves_nothing(client, wrong, tmp_path):
    assert client.post('answer', json=ANSWER | wrong).is_client_error
    assert not (tmp_path / 'labels.csv').exists()
    assert client.get('frames/0/9.jpg').status_code == 404


def boxed(*box, answer='yes'):
    return {'things': [{'answer': answer, 'box': box}]}


@pytest.mark.parametrize(
    'wrong',
    [
        boxed(0.5, 0.1, 0.2, 0.4),
        boxed(0.1, 0.1, 0.1, 0.4),
        boxed(10, 10, 200, 200),
        boxed(-0.1, 0.1, 0.2, 0.4),
        boxed(0.1, 0.1, 0.2),
        boxed(0.1, 0.1, 'nan', 0.4),
        boxed(0.1, 0.1, 0.2, 0.4, answer='no'),
        boxed(0.1, 0.1, 0.2, 0.4, answer=None),
        {'things': [{'answer': 'yes', 'point': [2, 0.5]}]},
        {'things': [{'answer': 'yes'}]},
        {'things': ['box']},
        {'things': [{'answer': 'yes', 'point': [n / 200, 0.5]} for n in range(MOST_BOXES + 1)]},
        {'index': 1},
        {'index': -1},
        {'check': 'x'},
    ],
)
def test_wrong_things_save_nothing(client, wrong, tmp_path):
    sound = {'check': 'red', 'stream': 0, 'index': 0, **boxed(0, 0.1, 1, 0.4)}
    assert client.post('things', json=sound | wrong).is_client_error
    assert not (tmp_path / 'labels.csv').exists()
    assert client.post('things', json=sound).is_success
