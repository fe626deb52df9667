"""Checks that the real scout is taught with boxes, and with no frame that lacks the thing."""

import re
import time

import pytest
from PIL import Image

from support.lamps import STATES, lamps, write_lamps
from support.pictures import settings_of
from support.server import completion, jpegs_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.boxes import iou, matches
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.opening import open_session
from vlm_genai_ros.scout.taught_file import read_taught

LAMP = {'question': 'Is there a lamp?', 'second_opinion': False}
WHICH = {'question': 'What does the lamp show?', 'choices': STATES, 'second_opinion': False}


def teach(folder, count, check=LAMP, parameters=None, **how):
    source, labels = write_lamps(folder, count, choices='choices' in check, **how)
    vlm = Vlm(parameters, checks={'lamp': check})
    return vlm.teach(source, labels=labels, output=folder / 'out')


@pytest.fixture(scope='module')
def taught(tmp_path_factory):
    return teach(tmp_path_factory.mktemp('boxes'), 8)


def record_of(rgb, done, tmp_path, **check):
    Image.fromarray(rgb).save(tmp_path / 'frame.png')
    vlm = Vlm(params_file=done.params_file, checks={'lamp': check})
    (record,) = vlm.replay(tmp_path / 'frame.png')
    return record


def test_every_thing_has_its_box_and_its_probability(taught, tmp_path, valid):
    rgb, truth = lamps(100, ['red', 'green', 'green', 'red'])
    entry = valid(record_of(rgb, taught, tmp_path))['checks']['lamp']
    boxes = [each['box'] for each in entry['boxes']]
    taken = matches(boxes, truth)
    assert (sorted(taken), entry['count'], entry['box']) == ([0, 1, 2, 3], 4, boxes[0])
    assert min(iou(box, truth[index]) for box, index in zip(boxes, taken, strict=True)) > 0.5
    chances = [each['probability'] for each in entry['boxes']]
    assert chances == sorted(chances, reverse=True) and chances[0] == entry['probability']

    stricter = record_of(rgb, taught, tmp_path, taught_threshold=chances[1])['checks']['lamp']
    assert len(stricter['boxes']) == sum(chance >= chances[1] for chance in chances) < 4
    empty = record_of(lamps(101, [])[0], taught, tmp_path)['checks']['lamp']
    assert (empty['answer'], 'boxes' in empty) == ('no', False)


def test_teach_reports_on_things_and_draws_its_worst_frames(taught):
    notes = ' '.join(taught.notes['lamp'])
    assert 'Taught on 8 frames, with 24 things' in notes and 'patches' not in notes
    assert re.search(r'found 2\d of 24 things \(recall .*precision .*F1 (0.9|1.0).*Good', notes)
    picture = taught.params_file.with_name('lamp.mistakes.jpg')
    assert str(picture) in notes and Image.open(picture).width > 1000
    assert 'is on a real thing, your labels left that thing out' in notes


@pytest.mark.filterwarnings('error::RuntimeWarning')
def test_each_thing_gets_its_own_choice(tmp_path):
    done = teach(tmp_path, 3, WHICH)
    states = ['green', 'red', 'red', 'green']
    rgb, truth = lamps(100, states)
    boxes = record_of(rgb, done, tmp_path)['checks']['lamp']['boxes']
    taken = matches([each['box'] for each in boxes], truth)
    assert {index: each['answer'] for index, each in zip(taken, boxes, strict=True)} == dict(
        enumerate(states)
    )
    assert record_of(lamps(101, [])[0], done, tmp_path)['checks']['lamp']['answer'] == 'no lamp'
    assert 'have 3 of the 5 frames with boxes needed' in ' '.join(done.notes['lamp'])


def test_small_things_get_a_finer_look_whose_cost_is_said(tmp_path):
    done = teach(tmp_path, 3, scale=0.45)
    assert read_taught(tmp_path / 'out/lamp.taught').thing_head.patches == 1024
    assert re.search('1024 patches.*2.5 times as long', ' '.join(done.notes['lamp']))
    rgb, truth = lamps(100, ['red', 'green'], scale=0.45)
    boxes = record_of(rgb, done, tmp_path)['checks']['lamp']['boxes']
    assert sorted(matches([each['box'] for each in boxes], truth)) == [0, 1]


def test_the_model_is_tried_on_close_ups_with_and_without_the_thing(tmp_path, server):
    server.respond = lambda body: completion('Yes')
    done = teach(tmp_path, 6, LAMP | {'second_opinion': True}, server.parameters)
    assert 'no help' in done.notes['lamp'][-1]
    assert 3 <= len({jpegs_of(request)[0] for request in server.requests}) <= 6


@pytest.mark.parametrize(
    ('count', 'check', 'words'),
    [
        (2, LAMP, 'needs 3 frames with boxes'),
        (3, LAMP | {'region': [0.9, 0.0, 1.0, 1.0]}, 'boxes in its region'),
        # A choice that was never drawn must not be what the check says about an empty picture.
        (3, WHICH | {'choices': ['red', 'green', 'yellow']}, '3 more of "yellow"'),
    ],
)
def test_too_few_boxes_are_refused_with_what_lacks(tmp_path, count, check, words):
    with pytest.raises(InputError, match=words):
        teach(tmp_path, count, check)


def test_the_page_proposes_nothing_until_the_scout_knows_the_latest_frame(tmp_path):
    source, labels = write_lamps(tmp_path, 4)
    rows = labels.read_text().splitlines()
    labels.write_text(rows[0])
    settings = settings_of(check_names=['lamp'], **{'checks.lamp.question': LAMP['question']})
    with open_session([str(source)], settings, labels) as session:
        deadline = time.monotonic() + 120
        while session.previews.progress < 1:
            time.sleep(0.1)
        for count in (4, 7):
            labels.write_text('\n'.join(rows[:count]))
            guess = session.guess('lamp', (0, 3))
            assert (guess['isLearning'], guess['boxes']) == (True, [])
            while (guess := session.guess('lamp', (0, 3)))['isLearning']:
                assert time.monotonic() < deadline
                session.state('lamp', [], [])
                time.sleep(0.1)
            assert guess['boxes']


def test_the_page_proposes_all_boxes_after_two_frames(tmp_path):
    source, labels = write_lamps(tmp_path, 4)
    labels.write_text('\n'.join(labels.read_text().splitlines()[:7]))
    settings = settings_of(check_names=['lamp'], **{'checks.lamp.question': LAMP['question']})
    with open_session([str(source)], settings, labels) as session:
        deadline = time.monotonic() + 120
        while not (boxes := session.guess('lamp', (0, 3))['boxes']):
            assert time.monotonic() < deadline
            session.state('lamp', [], [])
            time.sleep(0.1)
    assert sorted(matches(boxes, lamps(3, ['red'] * 3)[1])) == [0, 1, 2]
