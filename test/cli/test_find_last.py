"""With the real scout, and a scripted model that knows a cat by its colour."""

import json

import cv2
import numpy as np
import pytest

from support.pictures import photo
from support.recordings import write_bag
from support.server import completion, jpegs_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.offline.search import moments

DATE = 1_700_000_000 * SECOND
GAP = ['rocket'] * 6
# Cats at 6, 13 and 20 s. The scout prefers the first of equals.
THREE_CATS = [*GAP, 'cat', *GAP, 'cat', *GAP, 'cat', *GAP]
FAINT = completion('Yes', top={'Yes': 0.45, 'No': 0.55})
NO = completion('No')


def write(path, scenes, start=DATE, cameras=('/image',)):
    photos = {name: resize(photo(name), (320, 240)) for name in ('cat', 'rocket')}
    photos['dark'] = np.zeros((240, 320, 3), np.uint8)
    frames = [
        (topic, start + second * SECOND, photos[name])
        for second, names in enumerate(scenes)
        for topic, name in zip(cameras, names.split(), strict=True)
    ]
    return write_bag(path, frames)


def by_fur(body):
    (jpeg,) = jpegs_of(body)
    blue, _, red, _ = cv2.mean(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
    return completion('Yes' if red > 1.3 * blue else 'No')


@pytest.fixture
def last(cli, server):
    server.respond = by_fur

    def run(*arguments, **values):
        done = cli('find', 'a cat', *arguments, '--last', **server.parameters, **values)
        return done, [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def cats(tmp_path):
    return write(tmp_path / 'cats', THREE_CATS)


def test_it_asks_latest_first_and_stops_at_a_yes(last, cats, server):
    done, (found,) = last(cats, '--top', 3)
    assert (done.returncode, found['time'], found['confirmed']) == (0, 20, True)
    assert server.count == 1 and 'never' not in done.stderr


def test_better_sightings_do_not_hide_a_later_one(last, cats):
    done, (found,) = last(cats, '--top', 1)
    assert (done.returncode, found['time']) == (0, 20)


def test_a_long_recording_is_not_skimmed(last, tmp_path, monkeypatch):
    monkeypatch.setattr(moments, 'LONG', 10)
    scenes = ['rocket'] * 60
    scenes[40] = 'cat'
    _, (found,) = last(write(tmp_path / 'bag', scenes))
    assert found['time'] == 40


@pytest.mark.parametrize(
    'starts, latest',
    [((DATE + 99 * SECOND, DATE), 0), ((99 * SECOND, SECOND), 1), ((DATE, SECOND), 0)],
    ids=['dates', 'no dates', 'one date'],
)
def test_dates_say_which_source_is_later_or_else_their_order(last, tmp_path, starts, latest):
    bags = [write(tmp_path / f'{n}', [*GAP, 'cat', *GAP], at) for n, at in enumerate(starts)]
    _, (found,) = last(*bags)
    assert found['source'] == str(bags[latest])


def test_the_camera_that_lost_sight_last_wins(last, tmp_path):
    scenes = ['cat rocket'] * 3 + ['cat cat'] + ['cat rocket'] * 4 + ['rocket rocket'] * 12
    bag = write(tmp_path / 'bag', scenes, cameras=('/front', '/rear'))
    topics = {f'cameras.{name}.topic': f'/{name}' for name in ('front', 'rear')}
    _, (found,) = last(bag, camera_names='[front, rear]', **topics)
    assert (found['camera'], found['time'], found['end_time']) == ('front', 0, 7)


def test_never_takes_a_no_to_each_of_the_best(last, cats, server, tmp_path):
    server.respond = lambda body: NO
    # The bag has no TF, which is nothing against a never.
    done, found = last(cats, '--top', 2, '--output', tmp_path / 'out', map_frame='map')
    assert (done.returncode, found, server.count) == (0, [], 2)
    assert 'never seen' in done.stderr and (tmp_path / 'out/contact-sheet.jpg').exists()


@pytest.mark.parametrize(
    'reply, words', [((400, 'no such model'), 'gave no answer'), (FAINT, 'too faintly')]
)
def test_a_doubt_is_neither_a_never_nor_a_sighting(last, cats, server, reply, words):
    server.script = [reply]
    done, (found,) = last(cats, '--top', 3)
    assert (done.returncode, found['time']) == (1, 13)
    assert 'at 20.0 s' in done.stderr and words in done.stderr
    server.script = [reply, NO, NO]
    done, found = last(cats, '--top', 3)
    assert (done.returncode, found) == (1, [])
    assert words in done.stderr and 'ruled out' in done.stderr and 'never' not in done.stderr


def test_a_doubt_before_the_last_sighting_does_not_matter(last, cats, server):
    server.script = [FAINT]
    done, (found,) = last(cats, '--top', 2)
    assert (done.returncode, found['time'], server.count) == (0, 20, 3)


def test_blind_frames_forbid_a_never(last, tmp_path):
    done, found = last(write(tmp_path / 'bag', [*GAP, 'dark', *GAP]))
    assert (done.returncode, found) == (1, [])
    assert '1 of 13 frames were not searched' in done.stderr and 'never' not in done.stderr


def test_a_program_gets_the_later_moments_too(cats, server, tmp_path):
    server.respond = by_fur
    server.script = [NO]
    with Vlm(**server.parameters) as vlm:
        done = vlm.find('a cat', cats, top=3, last=True, output=tmp_path / 'out')
    (found,) = done.findings
    assert (found['time'], found['picture']) == (13, 'found-01.jpg')
    assert (done.never, done.problems) == (False, [])
    assert (done.unconfirmed[0]['time'], done.unconfirmed[0]['confirmed']) == (20, False)
    assert all((tmp_path / 'out' / each['picture']).exists() for each in done.unconfirmed)
