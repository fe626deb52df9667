"""`teach` with the real scout, and `replay` and `doctor` on what it writes."""

import json
import shlex
import signal
import subprocess
import sys
import time

import cv2
import pytest
import yaml

from support.lamps import write_lamps
from support.scenes import CAT, NO_MODEL, SHOWN, scene, seeing_server, write_walk
from vlm_genai_ros.scout.taught_file import read_taught


def params_in(folder):
    return yaml.safe_load((folder / 'params.yaml').read_text())['/**']['ros__parameters']


def test_from_labels_to_records(cli, server, tmp_path, valid):
    walk, labels = write_walk(tmp_path)
    out, eager = tmp_path / 'out', seeing_server(server, yes=0.99, no=0.7)
    done = cli('teach', walk, '--labels', labels, '--output', out, **CAT, **eager)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, str(out / 'params.yaml'))
    assert 'each held out: 27 of 27 right, F1 1.00' in done.stdout
    assert 'Where the scout is unsure, it will ask the model' in done.stdout
    assert 'AUC 1.00 on your labels, where 0.5 is guessing' in done.stdout
    assert 'vlm-genai things' not in done.stdout
    assert 0.8 < params_in(out)['checks.cat.threshold'] < 0.98
    assert (out / 'cat.taught').stat().st_size < 100_000
    replayed = cli('replay', walk, '--params-file', out / 'params.yaml').stdout.splitlines()
    records = [valid(json.loads(line)) for line in replayed]
    assert [r['sequence'] for r in records if 'by' in r] == list(range(1, len(SHOWN) + 1))
    states = {r['timestamp']: r['checks']['cat']['state'] for r in records}
    assert list(states.values()) == ['yes' if name == 'cat' else 'no' for name in SHOWN]
    assert 'is taught cat' in cli('doctor', '--params-file', out / 'params.yaml').stdout


def test_a_check_with_boxes_gets_a_things_command_that_works(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, labels = write_lamps(tmp_path, 3)
    lamp = {'checks__lamp__question': 'Is there a lamp?', 'checks__lamp__second_opinion': False}
    done = cli(
        'teach', source, '--labels', labels, '--output', 'my out', check_names='[lamp]', **lamp
    )
    *_, things, launch, _ = done.stdout.splitlines()
    assert launch.startswith('To run it: ros2 launch')
    listed = cli(*shlex.split(things.partition(': vlm-genai ')[2]))
    assert listed.returncode == 0, listed.stderr
    assert (tmp_path / 'things/things.html').exists()


def test_a_model_that_is_no_help_loses_its_say(cli, server, tmp_path):
    walk, labels = write_walk(tmp_path)
    blind = seeing_server(server, yes=0.6, no=0.6)
    done = cli('teach', walk, '--labels', labels, '--output', tmp_path, **CAT, **blind)
    assert 'no help' in done.stdout
    assert params_in(tmp_path)['checks.cat.second_opinion'] is False


def test_the_model_labels_and_a_killed_run_goes_on(cli, server, tmp_path):
    walk, _ = write_walk(tmp_path)
    values = CAT | seeing_server(server, yes=0.99, no=0.3)
    arguments = ['teach', walk, '--output', tmp_path / 'out', '--max-labels', '20']
    respond = server.respond
    server.respond = lambda body: (server.count == 8 and server.gate.clear(), respond(body))[1]
    pairs = [word for k, v in values.items() for word in ('-p', f'{k.replace("__", ".")}:={v}')]
    with subprocess.Popen([sys.executable, '-m', 'vlm_genai_ros', *arguments, *pairs]) as process:
        while server.count < 9 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    server.gate.set()
    assert not list((tmp_path / 'out').glob('*.taught'))
    done = cli(*arguments, **values)
    assert (done.returncode, server.count) == (0, 21)
    assert 'model-labelled' in done.stdout


def test_choices(cli, tmp_path):
    walk, labels = write_walk(tmp_path, lambda name: name.replace('astronaut', 'rocket'), 'cat')
    values = {**CAT, **NO_MODEL, 'checks__cat__choices': '[cat,coffee,rocket]'}
    values['checks__cat__question'] = 'What is it?'
    assert cli('teach', walk, '--labels', labels, '--output', tmp_path, **values).returncode == 0
    assert read_taught(tmp_path / 'cat.taught').head.answers == ('cat', 'coffee', 'rocket')
    record = json.loads(
        cli('replay', 'sample:coffee', '--params-file', tmp_path / 'params.yaml').stdout
    )
    assert record['checks']['cat']['state'] == 'coffee'
    assert sum(record['checks']['cat']['probabilities'].values()) == pytest.approx(1, abs=1e-4)


def test_labels_of_one_kind_are_refused_with_what_to_add(cli, tmp_path):
    walk, labels = write_walk(tmp_path, lambda name: 'no')
    done = cli('teach', walk, '--labels', labels, '--output', tmp_path / 'out', **CAT, **NO_MODEL)
    assert (done.returncode, (tmp_path / 'out').exists()) == (2, False)
    assert '0 yes, and it needs 3 of each. Add frames where the answer is yes' in done.stderr


def test_every_labels_file_is_read(cli, tmp_path):
    walk, labels = write_walk(tmp_path)
    header, *rows = labels.read_text().splitlines()
    labels.write_text('\n'.join([header, *rows[:20]]))
    (more := tmp_path / 'more.csv').write_text('\n'.join([header, *rows[20:]]))
    files = ('--labels', labels, '--labels', more)
    done = cli('teach', walk, *files, '--output', tmp_path / 'out', **CAT, **NO_MODEL)
    assert 'Taught on 27 frames' in done.stdout


def test_a_taught_folder_can_move_and_needs_no_model(cli, tmp_path):
    walk, labels = write_walk(tmp_path)
    given = {**CAT, **NO_MODEL, 'use_sim_time': 'true', 'model_path': 'never/prepared'}
    cli('teach', walk, '--labels', labels, '--output', tmp_path / 'out', **given)
    params = (tmp_path / 'out').rename(tmp_path / 'good') / 'params.yaml'
    assert params_in(params.parent).keys() == {
        *(name.replace('__', '.') for name in given),
        *('checks.cat.taught', 'config_version'),
    }
    done = cli('replay', 'sample:cat', '--params-file', params)
    assert (done.returncode, '"state": "yes"' in done.stdout) == (0, True)


def test_footage_that_could_not_be_read_shows_in_the_exit_status(cli, tmp_path):
    (folder := tmp_path / 'pictures').mkdir()
    rows = ['file,check,answer']
    for number, name in enumerate(['cat', 'rocket'] * 4):
        cv2.imwrite(str(folder / f'{number}.png'), scene(name, number)[..., ::-1])
        rows.append(f'{number}.png,cat,{"yes" if name == "cat" else "no"}')
    (folder / '9.png').write_bytes(b'damaged')
    (labels := tmp_path / 'labels.csv').write_text('\n'.join(rows))
    done = cli('teach', folder, '--labels', labels, '--output', tmp_path, **CAT, **NO_MODEL)
    assert (done.returncode, '9.png' in done.stderr) == (1, True)
    assert (tmp_path / 'cat.taught').exists()
