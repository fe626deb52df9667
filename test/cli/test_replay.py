import json
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from support.pictures import solid
from support.recordings import coloured, noise, write_bag, write_video
from support.server import by_colour, completion, jpegs_of


def records_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_real_model_and_what_it_was_given(cli, tmp_path, valid):
    done = cli(
        'replay',
        'sample:cat',
        '--dump-inputs',
        tmp_path,
        prompt='Animal #1: what is it?',
        metrics='true',
    )
    (record,) = map(valid, records_of(done))
    assert (done.returncode, record['timestamp']) == (0, 0)
    assert 'cat' in record['result'].lower()
    assert Image.open(tmp_path / '000001-000.png').size == (512, 512)
    assert (tmp_path / '000001.txt').read_text() == '<image>Animal #1: what is it?\n'


def test_the_same_chunks_however_slow_or_parallel_the_model_is(cli, server, tmp_path, valid):
    bag = write_bag(tmp_path / 'bag', coloured('rrrrggggbbbbrr', rate=2))
    values = {**server.parameters, 'prompt': 'P', 'frame_rate': 1, 'chunk_size': 2}
    quick = records_of(cli('replay', bag, **values))
    in_flight = []

    def slow_at_first(body):
        if by_colour(body)['choices'][0]['message']['content'] == 'red':
            time.sleep(2)
            in_flight.append(server.count)
        return by_colour(body)

    server.respond = slow_at_first
    slow = records_of(cli('replay', bag, **values, http_concurrency=3))
    assert [(r['result'], len(r['frame_timestamps'])) for r in map(valid, quick)] == [
        ('red', 2),
        ('green', 2),
        ('blue', 2),
        ('red', 1),
    ]
    assert [r | {'latency_ms': 0} for r in slow] == [r | {'latency_ms': 0} for r in quick]
    assert in_flight[0] == 8


def test_a_robots_own_file_with_named_cameras(cli, server, tmp_path):
    frames = coloured('rr', topic='/robot/front/image') + coloured('g', topic='/rear')
    (tmp_path / 'p.yaml').write_text(
        'vlm:\n  ros__parameters:\n    prompt: All\n    camera_names: [front, rear, top]\n'
        '    cameras:\n      front: {topic: front/image}\n'
        '      rear: {topic: /rear, prompt: Own}\n      top: {topic: /top}'
    )
    done = cli(
        'replay',
        write_bag(tmp_path / 'bag', frames),
        '--params-file',
        tmp_path / 'p.yaml',
        **server.parameters,
    )
    found = [(r['camera'], r['prompt'], r['result']) for r in records_of(done)]
    assert found == [('front', 'All', 'red'), ('front', 'All', 'red'), ('rear', 'Own', 'green')]
    assert 'camera top' in done.stderr


def test_one_question_of_a_whole_video(cli, server, tmp_path):
    video = write_video(tmp_path / 'v.avi', [solid('red')] * 10, fps=0.1)
    (record,) = records_of(
        cli('replay', video, '--num-frames', 4, prompt='P', **server.parameters)
    )
    assert [stamp // 10**10 for stamp in record['frame_timestamps']] == [0, 3, 6, 9]
    assert len(jpegs_of(server.requests[0])) == 4


def test_a_failed_chunk_gives_a_record_and_status_1(cli, server, tmp_path):
    server.script = [(400, 'No.')]
    done = cli(
        'replay', write_bag(tmp_path / 'bag', coloured('rg')), prompt='P', **server.parameters
    )
    assert (done.returncode, [r['status'] for r in records_of(done)]) == (1, ['error', 'ok'])


def test_a_loss_is_printed_and_gives_status_1(cli, server, tmp_path):
    file = next(write_bag(tmp_path / 'bag', noise(6)).glob('*.mcap'))
    file.write_bytes(file.read_bytes()[:400_000])
    done = cli('replay', tmp_path / 'bag', prompt='P', **server.parameters)
    assert (done.returncode, len(records_of(done))) == (1, 4)
    assert f'{file} was cut short. Frames lost: 2.' in done.stderr


@pytest.mark.parametrize(
    ('arguments', 'words'),
    [
        (['nowhere.mp4', '-p', 'prompt:=P'], 'no source'),
        (['sample:dog', '-p', 'prompt:=P'], 'Try: cat'),
        (['sample:cat'], 'nothing to ask'),
        (['sample:cat', '-p', 'http_api_key=secret'], 'http_api_key:=VALUE'),
        (['sample:cat', '-p', 'prompt:=P', '-p', 'model_path:=a/b'], 'vlm-genai prepare a/b'),
    ],
)
def test_bad_input_is_status_2(cli, arguments, words):
    done = cli('replay', *arguments)
    assert (done.returncode, done.stdout) == (2, '')
    assert words in done.stderr
    assert 'secret' not in done.stderr


def test_ctrl_c_leaves_whole_lines_and_neither_ros_nor_openvino_is_needed(server, tmp_path):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['rclpy', 'sensor_msgs', 'openvino']))"
    # A job that a shell puts in the background inherits an ignored Ctrl-C.
    heeding = 'import signal; signal.signal(signal.SIGINT, signal.default_int_handler)'
    program = f'{blocked}; {heeding}; import vlm_genai_ros.__main__'
    values = [f'-p{k}:={v}' for k, v in {**server.parameters, 'prompt': 'long ' * 20000}.items()]
    command = [sys.executable, '-c', program, 'replay', 'sample:slideshow', *values]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as process:
        start = process.stdout.read(10)
        process.send_signal(signal.SIGINT)
        rest, errors = process.communicate(timeout=60)
    assert (process.returncode, rest[-1:], b'Traceback' in errors) == (130, b'\n', False)
    assert 0 < len([json.loads(line) for line in (start + rest).splitlines()]) < 120


@pytest.mark.parametrize('name', ['red.png', 'robot.yaml'])
def test_an_input_typed_with_a_tilde_is_not_overwritten(cli, server, tmp_path, monkeypatch, name):
    monkeypatch.setenv('HOME', str(tmp_path))
    Image.fromarray(solid('red')).save(tmp_path / 'red.png')
    (tmp_path / 'robot.yaml').write_text('vlm: {ros__parameters: {prompt: P}}')
    before = (tmp_path / name).read_bytes()
    words = ('~/red.png', '--params-file=~/robot.yaml', '--output', tmp_path / name)
    done = cli('replay', *words, **server.parameters)
    assert (tmp_path / name).read_bytes() == before
    assert done.returncode == 2 and 'would overwrite' in done.stderr


@pytest.mark.parametrize('output', ['run/run.mcap', 'run/metadata.yaml', 'link', 'notes.txt'])
def test_replay_never_empties_its_bag_or_a_strangers_file(cli, server, tmp_path, output):
    bag = write_bag(tmp_path / 'run', coloured('rg'))
    (tmp_path / 'link').symlink_to(bag / 'run.mcap')
    (tmp_path / 'notes.txt').write_text('mine')
    before = (tmp_path / output).read_bytes()
    done = cli('replay', bag, '--output', tmp_path / output, prompt='P', **server.parameters)
    assert (done.returncode, (tmp_path / output).read_bytes()) == (2, before)
    assert 'would overwrite' in done.stderr


def test_a_full_disk_gives_status_1(cli, server):
    done = cli('replay', 'sample:cat', '--output', '/dev/full', prompt='P', **server.parameters)
    assert (done.returncode, 'No space left' in done.stderr) == (1, True)


def test_lost_evidence_gives_status_1(cli, server, tmp_path):
    values = {'check_names': '[c]', 'checks.c.question': 'Is it red?', 'evidence_max_mb': 1e-5}
    bag = write_bag(tmp_path / 'run', coloured('r'))
    done = cli('replay', bag, evidence_path=tmp_path / 'kept', **values, **server.parameters)
    assert (done.returncode, 'Evidence was lost' in done.stderr) == (1, True)


def test_a_robots_evidence_folder_is_left_alone(cli, server, tmp_path):
    values = {
        'check_names': ['c'],
        'checks.c.question': 'Red?',
        'evidence_path': f'{tmp_path}/kept',
    }
    (file := tmp_path / 'robot.yaml').write_text(json.dumps({'vlm': {'ros__parameters': values}}))
    bag = write_bag(tmp_path / 'run', coloured('r'))
    server.respond = lambda body: completion('Yes')
    done = cli('replay', bag, '--params-file', file, **server.parameters)
    assert '"state": "yes"' in done.stdout and '-p evidence_path:=DIR' in done.stderr
    assert not (tmp_path / 'kept').exists()
