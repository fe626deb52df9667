"""Footage that was not judged is never a clean result, and a failed run loses nothing."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.commands import words_of
from support.drives import detections
from support.pictures import solid
from support.recordings import START, coloured, write_bag
from support.server import by_colour, completion
from vlm_genai_ros.cli import shared
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import to_jpeg

RED = {'check_names': '[red]', 'checks.red.question': 'Is it red?'}
GATED = {**RED, 'checks.red.when_topic': '/d'}
BLACK = np.zeros_like(solid('red'))


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / 'bag', coloured('grrgggggrrg'))


def with_detector(path, stamps):
    found = [('/d', stamp, detections(stamp, 'person')) for stamp in stamps]
    return write_bag(path, sorted([*coloured('r' * 9), *found], key=lambda each: each[1]))


@pytest.mark.parametrize('verb', ['events', 'replay'])
@pytest.mark.parametrize(
    ('cause', 'words'),
    [
        ('capped', '8.0 of 8.0 s (9 of 9 looks) went unjudged for red. The picture is dark'),
        ('refuses', 'went unjudged for red. The model gave no verdict, as in "I can\'t help'),
        ('dead', 'went unjudged for red. The detector on /d is silent.'),
        ('own stamps', 'have the stamp of no frame'),
    ],
)
def test_it_says_how_much_and_why(cli, server, tmp_path, verb, cause, words):
    source, values = tmp_path / 'bag', RED
    if cause == 'capped':
        write_bag(source, [(topic, stamp, BLACK) for topic, stamp, _ in coloured('r' * 9)])
    elif cause == 'refuses':
        write_bag(source, coloured('rrr'))
        server.respond = lambda body: completion("I can't help with that.")
    else:
        own = [START + i * SECOND + SECOND // 2 for i in range(9)]
        source, values = with_detector(source, [START] if cause == 'dead' else own), GATED
    output = ('--output', tmp_path / 'out')
    done = cli(verb, source, *output, **values, **server.parameters)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    if verb == 'events':
        assert 'There is no event.' not in done.stderr
        assert 'went unjudged for red' in (tmp_path / 'out/events.html').read_text()


def test_a_check_that_was_never_asked_in_a_short_bag_is_unjudged(cli, server, tmp_path):
    stamp = START + SECOND // 2
    source = write_bag(tmp_path / 'bag', [*coloured('rr'), ('/d', stamp, detections(stamp, 'a'))])
    done = cli('events', source, **GATED, **server.parameters)
    assert (done.returncode, 'all of it went unjudged for red' in done.stderr) == (1, True)


def test_a_detector_that_sees_nothing_has_judged(cli, server, tmp_path):
    source = with_detector(tmp_path / 'bag', [START + i * SECOND for i in range(9)])
    values = {**GATED, 'checks.red.when_classes': '[dog]'}
    done = cli('events', source, **values, **server.parameters)
    assert (done.returncode, done.stderr.splitlines()[0]) == (0, 'There is no event.')
    assert '/d never reported dog. It reported person.' in done.stderr


def test_a_faint_yes_is_told_of(cli, server, bag):
    server.respond = lambda body: completion('Yes', top={'Yes': 0.35, 'No': 0.3, ' no': 0.3})
    done = cli('events', bag, **RED, **server.parameters)
    assert '11 times, the model said yes to red too faintly' in done.stderr


def test_a_failed_run_keeps_the_earlier_list_and_its_own(cli, server, bag, tmp_path):
    def run():
        return cli('events', bag, '--output', out, **RED, **server.parameters)

    out = tmp_path / 'out'
    run()
    good = contents(out)
    server.script = [None, None, None, *[(400, 'no such model')] * 8]
    done = run()
    assert (done.returncode, len(lines(done)), contents(out)) == (1, 1, good)
    assert str(out / 'incomplete/events.html') in done.stderr
    assert (out / 'incomplete' / lines(done)[0]['evidence']).exists()
    assert (run().returncode, (out / 'incomplete').exists()) == (0, False)


def test_one_dark_frame_does_not_stop_the_list_from_being_renewed(cli, server, bag, tmp_path):
    cli('events', bag, '--output', tmp_path / 'out', **RED, **server.parameters)
    dark = ('/camera/image', START + 4 * SECOND, BLACK)
    other = write_bag(tmp_path / 'other', [*coloured('rggg'), dark])
    done = cli('events', other, '--output', tmp_path / 'out', **RED, **server.parameters)
    assert done.returncode == 1
    written = {'events.html', 'events.csv', 'events.json', 'event-001.jpg'}
    assert set(contents(tmp_path / 'out')) == written


def test_a_failed_replay_keeps_the_earlier_records_and_its_own(cli, server, bag, tmp_path):
    def run():
        return cli('replay', bag, '--output', file, **RED, **server.parameters)

    file, aside = tmp_path / 'run.jsonl', tmp_path / 'run.incomplete.jsonl'
    run()
    good = file.read_bytes()
    server.script = [(400, 'no such model')] * 11
    done = run()
    assert (done.returncode, file.read_bytes(), str(aside) in done.stderr) == (1, good, True)
    assert aside.read_text().count('"status": "error"') == 11
    server.respond = lambda body: completion('No')
    assert (run().returncode, aside.exists()) == (0, False)
    assert file.read_text().count('"answer": "no"') == 11


def test_an_edited_picture_is_refused_before_the_work(cli, server, bag, tmp_path):
    cli('events', bag, '--output', tmp_path / 'out', **RED, **server.parameters)
    (tmp_path / 'out/event-002.jpg').write_bytes(b'mine')
    asked = server.count
    done = cli('events', bag, '--output', tmp_path / 'out', **RED, **server.parameters)
    assert (done.returncode, server.count, 'event-002.jpg' in done.stderr) == (2, asked, True)


def test_a_disk_that_fills_up_does_not_cost_the_events(cli, server, bag, tmp_path, monkeypatch):
    def full(path, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, 'write_bytes', full)
    done = cli('events', bag, '--output', tmp_path / 'out', **RED, **server.parameters)
    assert (done.returncode, 'No space left' in done.stderr) == (1, True)
    assert [(x['time'], 'evidence' in x) for x in lines(done)] == [(1, False), (8, False)]


def test_sigterm_prints_what_was_found(server, bag):
    def respond(body):
        if server.count == 10:
            process.send_signal(signal.SIGTERM)
        return by_colour(body)

    server.respond = respond
    # In its own process, since libraries that other tests load have their own signal handlers.
    words = words_of('events', bag, **RED, **server.parameters)
    command = [sys.executable, '-m', 'vlm_genai_ros', *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        out, _ = process.communicate(timeout=120)
    times = [json.loads(line)['time'] for line in out.splitlines()]
    assert (process.returncode, times) == (130, [1, 8])


def test_a_redirected_run_gives_signs_of_life(cli, server, bag, monkeypatch):
    monkeypatch.setattr(shared, '_SECONDS_BETWEEN_LINES', 0)
    assert 'bag: 5 of 11\n' in cli('events', bag, **RED, **server.parameters).stderr


def test_evaluate_says_it_too_and_a_failed_run_keeps_the_earlier_report(cli, server, tmp_path):
    def run(**more):
        arguments = (source, '--labels', tmp_path / 'labels.csv', '--output', out)
        return cli('evaluate', *arguments, **RED | more, **server.parameters)

    dark = ('/camera/image', START + 4 * SECOND, BLACK)
    source, out = write_bag(tmp_path / 'bag', [*coloured('rrgg'), dark]), tmp_path / 'out'
    (tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,1,red,yes\n2,3,red,no\n')
    done = run()
    assert (done.returncode, '(1 of 5 looks) went unjudged' in done.stderr) == (1, True)
    report = (out / 'report.html').read_text()
    assert 'went unjudged' in report
    server.script = [(400, 'no such model')] * 4
    assert run(**{'checks.red.question': 'Is it dark red?'}).returncode == 1
    assert (out / 'report.html').read_text() == report
    assert 'no such model' in (out / 'incomplete/report.html').read_text()


def test_the_live_estimate_gives_a_detectors_looks_their_own_turns(cli, server, tmp_path):
    source = with_detector(tmp_path / 'bag', [START + i * SECOND for i in range(9)])
    (labels := tmp_path / 'labels.csv').write_text('start,end,check,answer\n0,8,red,yes\n')
    arguments = (source, '--labels', labels, '--output', tmp_path / 'out')
    cli('evaluate', *arguments, **GATED, prompt='P', **server.parameters)
    (run,) = json.loads((tmp_path / 'out/scores.json').read_text())['runs']
    assert (run['checks']['red']['live']['event_recall'], run['live_dropped_chunks']) == (1, 0)


@pytest.mark.parametrize(
    ('cause', 'words'),
    [
        ('gap', '598.0 of 602.0 s went unjudged, since no frames came'),
        ('damage', 'cannot be decoded'),
        ('detector', 'is silent'),
        ('empty', 'is empty'),
    ],
)
def test_other_runs_that_fail_keep_the_earlier_list(cli, server, bag, tmp_path, cause, words):
    cli('events', bag, '--output', tmp_path / 'out', **RED, **server.parameters)
    good, source, values = contents(tmp_path / 'out'), tmp_path / 'source', RED
    if cause == 'gap':
        times = (0, 1, 2, 600, 601, 602)
        write_bag(source, [('/image', START + t * SECOND, solid('green')) for t in times])
    elif cause == 'damage':
        jpegs = [to_jpeg(solid('green')), *[b'damaged'] * 5]
        frames = [('compressed', 'jpeg', jpeg) for jpeg in jpegs]
        write_bag(source, [('/image', START + i * SECOND, x) for i, x in enumerate(frames)])
    elif cause == 'detector':
        frames = coloured('g' * 200, rate=10)
        found = [('/d', stamp, detections(stamp, 'a')) for _, stamp, _ in frames[:40]]
        source, values = write_bag(source, sorted(frames + found, key=lambda x: x[1])), GATED
    else:
        source.mkdir()
    done = cli('events', source, '--output', tmp_path / 'out', **values, **server.parameters)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert contents(tmp_path / 'out') == good


def test_a_camera_that_stops_before_the_others_is_unjudged(cli, server, tmp_path):
    frames = coloured('g' * 20, topic='/front') + coloured('ggg', topic='/rear')
    source = write_bag(tmp_path / 'bag', sorted(frames, key=lambda each: each[1]))
    cameras = {'camera_names': '[a,b]', 'cameras.a.topic': '/front', 'cameras.b.topic': '/rear'}
    done = cli('events', source, **cameras, **RED, **server.parameters)
    assert (done.returncode, 'camera b: 17.0 of 19.0 s went unjudged' in done.stderr) == (1, True)


def test_a_bad_recording_does_not_cost_the_events_of_a_good_one(cli, server, bag, tmp_path):
    bad = write_bag(tmp_path / 'bad', [('/image', START, ('compressed', 'jpeg', b'damaged'))])
    done = cli('events', bag, bad, **RED, **server.parameters)
    assert (done.returncode, len(lines(done)), str(bad) in done.stderr) == (1, 2, True)
