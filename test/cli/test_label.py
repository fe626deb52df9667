import json
import signal
import socket

import httpx
import pytest

from support.labelling import RED, labelling
from support.recordings import coloured, write_bag


@pytest.fixture(autouse=True)
def _no_scout(monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))


def test_its_labels_are_scored_by_evaluate_and_it_ends_with_the_next_step(cli, server, tmp_path):
    bag = write_bag(tmp_path / 'my run', coloured('r' * 100, rate=10))
    labels, values = tmp_path / 'labels.csv', RED | {'frame_rate': 2, 'http_api_key': 'secret'}
    with labelling(bag, '--labels', labels, values=values) as process:
        with httpx.Client(base_url=process.url, trust_env=False, timeout=60) as client:
            asking = {'check': 'red', 'held': [], 'known': []}
            while not (state := client.post('state', json=asking).json())['checks'][0]['enough']:
                for stream, index in state['offers']:
                    spot = {'stream': stream, 'first': index, 'last': index}
                    answer = 'no' if index < 25 else 'yes'
                    client.post('answer', json=spot | {'check': 'red', 'answer': answer})
        process.send_signal(signal.SIGTERM)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 0 and 'That is enough' in said
    assert f"Next: vlm-genai teach '{bag}' --labels {labels}" in said and 'secret' not in said
    cli('evaluate', bag, '--labels', labels, '--output', tmp_path, **values, **server.parameters)
    scores = json.loads((tmp_path / 'scores.json').read_text())['runs'][0]['checks']['red']
    assert scores['chunks'] == state['checks'][0]['frames'] > 0


def test_it_ends_with_what_a_check_that_is_left_out_lacks(tmp_path):
    bag, labels = write_bag(tmp_path / 'run', coloured('r' * 8)), tmp_path / 'labels.csv'
    labels.write_text('start,end,check,answer\n0,3,red,no\n4,7,red,yes\n0,1,b,no\n2,5,b,yes\n')
    values = RED | {'check_names': '[red,b]', 'checks.b.question': 'B?'}
    with labelling(bag, '--labels', labels, values=values) as process:
        with httpx.Client(base_url=process.url, trust_env=False, timeout=60) as client:
            asking = {'check': '', 'held': [], 'known': []}
            while client.post('state', json=asking).json()['read'] < 1:
                continue
        process.send_signal(signal.SIGTERM)
        _, said = process.communicate(timeout=60)
    assert said.endswith('[red]\'\nIt leaves out b, which needs 1 more "no".\n')


@pytest.mark.parametrize(
    'text, values, cause',
    [
        ('', {}, 'no check to label'),
        ('a shopping list', RED, 'no header'),
        ('{"images": []}', RED, 'is JSON'),
        ('', RED | {'scout_model': 'typo'}, 'no prepared scout'),
    ],
)
def test_bad_input_is_refused_before_serving(cli, tmp_path, text, values, cause):
    (labels := tmp_path / 'labels.csv').write_text(text)
    done = cli('label', 'sample:cat', '--labels', labels, **values)
    assert (done.returncode, done.stdout, labels.read_text()) == (2, '', text)
    assert cause in done.stderr


def test_no_new_file_is_called_json(cli, tmp_path):
    done = cli('label', 'sample:cat', '--labels', tmp_path / 'l.json', **RED)
    assert done.returncode == 2 and 'Call the file l.csv' in done.stderr
    assert not (tmp_path / 'l.json').exists()


def test_a_port_in_use_is_named(cli, tmp_path):
    with socket.create_server(('127.0.0.1', 0)) as taken:
        port = taken.getsockname()[1]
        done = cli('label', 'sample:cat', '--labels', tmp_path / 'l.csv', '--port', port, **RED)
    assert done.returncode == 2 and f'Cannot use port {port}' in done.stderr
