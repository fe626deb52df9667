"""Checks that the real scout is taught with points."""

import time

import cv2
import numpy as np
import pytest
from PIL import Image

from support.drives import past_a_cat
from support.pictures import photo, settings_of
from support.server import completion, jpegs_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.offline.labelling.opening import open_session
from vlm_genai_ros.settings.params_file import read_params

LAMPS = {'red': (235, 30, 30), 'green': (30, 220, 60)}


def answer_about(rgb, vlm, tmp_path):
    Image.fromarray(rgb).save(tmp_path / 'frame.png')
    return [record['checks'] for record in vlm.replay(tmp_path / 'frame.png')]


def holds(box, point):
    return box[0] < point[0] < box[2] and box[1] < point[1] < box[3]


def test_a_box_is_in_the_turned_picture_and_within_no_other_answer(pointed_cat, tmp_path):
    vlm, drive = Vlm(params_file=pointed_cat / 'params.yaml', rotation=90), past_a_cat()
    rgb, point = drive.view(2)
    (checks,) = answer_about(np.rot90(rgb), vlm, tmp_path)
    assert checks['cat']['state'] == 'yes' and holds(checks['cat']['box'], point)
    (checks,) = answer_about(np.rot90(drive.view(9)[0]), vlm, tmp_path)
    assert (checks['cat']['state'], 'box' in checks['cat']) == ('no', False)


def test_a_doubt_gives_the_model_the_crop_around_the_box(pointed_cat, server, tmp_path):
    rgb, point = past_a_cat().view(2)
    params = pointed_cat / 'params.yaml'
    (sure,) = answer_about(rgb, Vlm(params_file=params), tmp_path)
    # With the cut at its own probability, the scout is in doubt.
    own = {'taught_threshold': sure['cat']['probability'], 'second_opinion': True}
    server.respond = lambda body: completion('Yes')
    vlm = Vlm(server.parameters, params_file=params, checks={'cat': own})
    doubt, opinion = answer_about(rgb, vlm, tmp_path)
    assert (doubt['cat']['doubt'], opinion['cat']['state']) == ('unsure', 'yes')
    assert holds(opinion['cat']['box'], point)
    (jpeg,) = jpegs_of(server.requests[0])
    assert max(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape) < len(rgb)


def lamp(state, seed):
    """Return a small signal lamp at a random place in a photo, and that place."""
    random = np.random.default_rng(seed)
    rgb = resize(photo(('rocket', 'coffee', 'cat')[seed % 3]), (640, 360)).copy()
    x, y = random.integers(60, (580, 300)).tolist()
    if state in LAMPS:
        cv2.rectangle(rgb, (x - 16, y - 24), (x + 16, y + 24), (20, 20, 20), -1)
        cv2.circle(rgb, (x, y), 11, LAMPS[state], -1)
    return rgb, (x / 640, y / 360)


STATES = [*LAMPS, 'no lamp']


@pytest.fixture(scope='module')
def lamps(tmp_path_factory):
    """A folder with pictures of `lamps`, their `labels.csv`, and the check taught into `out`."""
    folder, rows = tmp_path_factory.mktemp('lamps'), ['file,check,answer,x,y']
    (folder / 'lamps').mkdir()
    for seed in range(18):
        rgb, point = lamp(state := STATES[seed // 3 % 3], seed)
        Image.fromarray(rgb).save(folder / f'lamps/{seed}.png')
        rows.append(
            f'{seed}.png,lamp,{state},' + ('{},{}'.format(*point) if state in LAMPS else ',')
        )
    (folder / 'labels.csv').write_text('\n'.join(rows))
    check = {'question': 'What does the lamp show?', 'choices': STATES, 'second_opinion': False}
    Vlm(checks={'lamp': check}).teach(
        folder / 'lamps', labels=folder / 'labels.csv', output=folder / 'out'
    )
    return folder


def test_the_page_ranks_a_frame_that_is_surely_empty_after_a_doubtful_one(lamps):
    settings = settings_of(**read_params(lamps / 'out/params.yaml'))
    with open_session([str(lamps / 'lamps')], settings, lamps / 'labels.csv') as session:
        deadline = time.monotonic() + 120
        while 'likely wrong' not in session.state('lamp', [], [])['choosing']:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        guesses = [session.scouting.guess('lamp', (0, index)) for index in range(18)]
    # The taught file and the points agree on these, and only a disagreement has a lead below 0.
    leads = [guess.lead for guess in guesses if guess.answer == 'no lamp']
    assert len(leads) == 6 and min(leads) > 0


def test_choices_are_told_apart_by_a_close_look(lamps, tmp_path):
    vlm = Vlm(params_file=lamps / 'out/params.yaml')
    for seed, state in enumerate(STATES * 2, 100):
        rgb, point = lamp(state, seed)
        (checks,) = answer_about(rgb, vlm, tmp_path)
        assert checks['lamp']['answer'] == state
        assert (
            holds(checks['lamp']['box'], point) if state in LAMPS else 'box' not in checks['lamp']
        )


@pytest.mark.parametrize('is_taught', [True, False])
def test_the_labelling_page_gets_the_scouts_box(pointed_cat, tmp_path, is_taught):
    drive, values = past_a_cat(seconds=10), read_params(pointed_cat / 'params.yaml')
    labels = tmp_path / 'labels.csv'
    if not is_taught:
        del values['checks.cat.taught']
        drive.write_labels(labels, 'cat')
    with open_session(
        [str(drive.write(tmp_path / 'bag'))], settings_of(**values), labels
    ) as session:
        deadline = time.monotonic() + 120
        while 'likely wrong' not in session.state('cat', [], [])['choosing']:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        guess = session.guess('cat', (0, 11))
    assert holds(guess['box'], drive.view(2.2)[1])
    assert guess['answer'] == ('yes' if is_taught else None)
