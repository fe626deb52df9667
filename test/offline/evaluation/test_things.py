"""Figures over things, in whole evaluations with a scripted scout."""

import base64
import io
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from support.box_scout import evaluate_with, seen
from support.recordings import START, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Candidate, CheckAnswer, FoundBox

HEADER = 'start,end,check,answer,left,top,right,bottom,use\n'
LEFT = (0.1, 0.1, 0.3, 0.5)
RIGHT = (0.6, 0.1, 0.9, 0.5)
LOW = (0.4, 0.7, 0.5, 0.9)
HALF_OF_LEFT = (0.1, 0.1, 0.3, 0.3)


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    return partial(evaluate_with, monkeypatch, tmp_path)


def bag(tmp_path, frames, rate=1):
    """Write frames that the model `red` says yes to."""
    rgb = np.random.default_rng(0).integers(0, 30, (frames, 90, 160, 3), np.uint8)
    rgb[..., 0] += 220
    stamps = (START + round(n * SECOND / rate) for n in range(frames))
    return write_bag(tmp_path / 'bag', [('/image', t, rgb[n]) for n, t in enumerate(stamps)])


def rows(time, *boxes, answer='yes', use=''):
    return ''.join(f'{time},{time},c,{answer},{",".join(map(str, b))},{use}\n' for b in boxes)


def taught(script='a', **more):
    return {'checks__c__taught': script, 'checks__c__second_opinion': False, **more}


def figures(done, run=0):
    return done.scores['runs'][run]['checks']['c']


def counts(done, run=0):
    return [figures(done, run)['things'][key] for key in ('frames', 'right', 'wrong', 'missed')]


def test_frames_with_boxes_and_those_labelled_no_are_scored(evaluated, tmp_path, scripted):
    scripted(a=lambda frame: seen(HALF_OF_LEFT, LEFT, LOW))
    labels = HEADER + rows(0, LEFT, RIGHT) + '1,2,c,no\n3,4,c,yes\n'
    done = evaluated(bag(tmp_path, 6), labels, a=taught())
    assert figures(done)['things'] == pytest.approx(
        {
            'frames': 3,
            'right': 1,
            'wrong': 8,
            'missed': 1,
            'recall': 1 / 2,
            'precision': 1 / 9,
            'f1': 2 / 11,
            'median_iou': 0.5,
        }
    )
    assert figures(done)['chunks'] == 5


def test_with_only_a_stretch_of_yes_it_asks_for_boxes(evaluated, tmp_path, scripted):
    scripted(a=lambda frame: seen(LEFT))
    source, labels = bag(tmp_path, 4), HEADER + '0,3,c,yes\n'
    (said,) = evaluated(source, labels, a=taught()).scores['verdict']['details']
    assert 'Draw boxes on some frames with vlm-genai label, which gives figures over' in said
    # The model gives no boxes to hold against them.
    (said,) = evaluated(source, labels, a={'model_path': 'red'}).scores['verdict']['details']
    assert 'boxes' not in said and 'Label another answer too' in said


def test_a_skipped_frame_is_scored_on_its_own_boxes(evaluated, tmp_path, scripted):
    def moving(number):
        return (number / 20, 0.1, number / 20 + 0.04, 0.2)

    scripted(a=lambda f: seen(moving(round((f.stamp - START) / SECOND * 10))))
    labels = HEADER + ''.join(rows(n / 10, moving(n)) for n in range(15))
    done = evaluated(bag(tmp_path, 15, rate=10), labels, a=taught(scout_rate=2))
    assert counts(done) == [15, 15, 0, 0]
    assert figures(done)['extra_chunks'] == 12


def test_a_frame_with_a_second_opinion_counts_once(evaluated, tmp_path, scripted):
    doubt = replace(seen(LEFT, LOW), lead=0.1)
    doubt = replace(doubt, candidates=tuple(Candidate(box, 0.1) for box in doubt.boxes))
    scripted(a=lambda frame: doubt)
    labels = HEADER + ''.join(rows(n / 2, LEFT) for n in range(4))
    run = taught(checks__c__second_opinion=True, scout_rate=1)
    done = evaluated(
        bag(tmp_path, 4, rate=2),
        labels,
        yes=run | {'model_path': 'red'},
        no=run | {'model_path': 'green'},
    )
    assert [counts(done, 0), counts(done, 1)] == [[4, 4, 4, 0], [4, 0, 0, 4]]


def test_what_taught_and_its_neighbours_are_left_out(evaluated, tmp_path, scripted):
    scripted(a=lambda frame: seen(LEFT))
    labels = HEADER + ''.join(rows(n, LEFT, use='teach' * (n == 2)) for n in range(6))
    assert counts(evaluated(bag(tmp_path, 6), labels, a=taught())) == [3, 3, 0, 0]


def test_a_box_needs_the_right_choice_and_the_largest_names_the_frame(
    evaluated, tmp_path, scripted
):
    boxes = (FoundBox(RIGHT, 0.9, 'van'), FoundBox(LEFT, 0.8, 'van'), FoundBox(LOW, 0.7, 'bus'))
    scripted(absent='none', a=lambda frame: seen(*boxes))
    labels = HEADER + rows(0, LEFT, LOW, answer='bus') + rows(0, RIGHT, answer='van')
    run = taught(checks__c__choices=['van', 'bus', 'none'])
    done = evaluated(bag(tmp_path, 2), labels + '1,1,c,none\n', a=run)
    assert counts(done) == [2, 2, 4, 1]
    assert figures(done)['confusion']['van']['van'] == 1
    assert '1 missed (bus), 1 wrong (van), 2 right' in done.report.read_text()


def test_things_outside_the_region_do_not_count(evaluated, tmp_path, scripted):
    on_the_edge_of_right = (0.6, 0.1, 0.7, 0.5)
    scripted(a=lambda frame: seen(LEFT, on_the_edge_of_right))
    labels = HEADER + rows(0, LEFT, RIGHT, LOW) + rows(1, RIGHT)
    done = evaluated(bag(tmp_path, 2), labels, a=taught(checks__c__region=[0.0, 0.0, 0.7, 0.6]))
    assert counts(done) == [2, 1, 1, 0]
    assert figures(done)['confusion']['no']['yes'] == 1


def test_where_all_frames_say_yes_the_summary_is_about_things(
    cli, tmp_path, scripted, monkeypatch
):
    # `Vlm` would refuse the empty taught file.
    monkeypatch.setattr('vlm_genai_ros.api.vlm.make_scout', lambda *_, **__: None)
    scripted(a=lambda frame: seen(HALF_OF_LEFT, LOW))
    (tmp_path / 'l.csv').write_text(HEADER + ''.join(rows(n, LEFT, RIGHT) for n in range(4)))
    done = cli(
        *('evaluate', bag(tmp_path, 4), '--labels', tmp_path / 'l.csv'),
        *('--output', tmp_path / 'out'),
        **taught(check_names='[c]', checks__c__question='Is there a car?'),
    )
    lines = done.stdout.splitlines()
    assert done.returncode == 0, done.stderr
    assert lines[0].startswith('default: the scout looked at 4 frames, and the model answered 0')
    assert lines[1:3] == [
        '  c, over things: frames 4, recall 0.5, precision 0.5, f1 0.5, median_iou 0.5',
        '',
    ]
    assert lines[3].startswith('default has an F1 over things of 0.50 for c (95% interval')
    assert lines[4:6] == [
        'It finds 4 of 8 labelled things and misses 4.',
        'It gives 8 boxes, of which 4 are wrong, and the right ones have a median IoU of 0.50.',
    ]
    page = (tmp_path / 'out/report.html').read_text()
    assert 'Frames right' not in page
    assert 'Label another answer' not in page
    pictures = re.findall('The frame with its boxes" src="[^,]*,([^"]*)', page)
    assert len(pictures) == 4
    rgb = np.asarray(Image.open(io.BytesIO(base64.b64decode(pictures[0]))))
    assert rgb[:50, 90:, 1].max() > 150, 'The missed thing is drawn.'


def test_things_decide_between_runs_that_agree_on_every_frame(evaluated, tmp_path, scripted):
    scripted(a=lambda f: seen(HALF_OF_LEFT), b=lambda f: seen(LEFT, RIGHT))
    source = bag(tmp_path, 30, rate=0.1)
    labels = HEADER + ''.join(rows(10 * n, LEFT, RIGHT) for n in range(30))
    done = evaluated(source, labels, a=taught('a'), b=taught('b'))
    (comparison,) = done.scores['comparisons']
    assert (done.scores['verdict']['better'], comparison['figure']) == ('b', 'things.f1')
    expected = {'recall': -0.5, 'precision': 0, 'f1': -1 / 3, 'median_iou': -0.5}
    for name, value in expected.items():
        low, high = comparison['things'][name]['interval']
        assert comparison['things'][name]['difference'] == pytest.approx(value)
        assert (high < 0) == (value < 0)
        assert low <= comparison['things'][name]['difference'] <= high
    assert figures(done)['intervals']['things.median_iou'] == pytest.approx([0.5, 0.5])


def test_a_higher_scout_rate_is_not_held_against_a_run(evaluated, tmp_path, scripted):
    scripted(a=lambda frame: seen(LEFT))
    labels = HEADER + rows(0, LEFT) + '1,3,c,no\n'
    runs = {'slow': taught(scout_rate=1), 'fast': taught(scout_rate=5)}
    done = evaluated(bag(tmp_path, 16, rate=5), labels, **runs)
    assert counts(done, 0)[2] < counts(done, 1)[2]
    assert done.scores['comparisons'][0]['difference'] == 0


def test_a_check_that_finds_nothing_scores_zero_and_misses_its_limits(
    evaluated, tmp_path, scripted
):
    scripted(a=lambda frame: CheckAnswer('no', 0.1))
    source, labels = bag(tmp_path, 2), HEADER + rows(0, LEFT)
    done = evaluated(source, labels, a=taught())
    assert done.scores['verdict']['sentences'][0].endswith('but it has no right box for c.')
    limits = {'minimums': ['things.f1.low=0.5', 'c:things.median_iou=0.5']}
    done = evaluated(source, labels, limits | {'maximums': ['things.wrong=0']}, a=taught())
    assert done.problems == [
        'a: c has things.f1.low 0, and needs at least 0.5.',
        'a: c has things.median_iou null, and needs at least 0.5.',
    ]


def test_a_check_without_boxes_is_compared_on_frames_and_is_told_so(evaluated, tmp_path, scripted):
    scripted(a=lambda frame: seen(LEFT))
    limits = {'minimums': ['things.recall=0.4']}
    labels = HEADER + rows(0, LEFT, RIGHT)
    done = evaluated(bag(tmp_path, 2), labels, limits, model={}, a=taught())
    assert figures(done)['things'] is None
    assert done.scores['comparisons'][0]['figure'] == 'f1'
    assert done.scores['verdict']['better'] == 'a'
    assert any(text.startswith('model: the labels of c have boxes') for text in done.warnings)


def test_too_many_things_are_reported_once(evaluated, tmp_path, scripted, caplog):
    scripted(a=lambda frame: seen(LEFT, boxes_truncated=True))
    done = evaluated(bag(tmp_path, 3), HEADER + rows(0, LEFT), a=taught())
    assert (caplog.text + ' '.join(done.warnings)).count('c finds more than 100 things') == 1
    assert 'c finds more than 100 things' in done.report.read_text()
