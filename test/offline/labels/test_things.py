from pathlib import Path

import pytest

from support.pictures import settings_of, solid
from support.recordings import write_video
from support.rig import CHECK
from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.frame_answers import deciding_rows
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.placing import place
from vlm_genai_ros.offline.labels.reading import Label, parse_labels
from vlm_genai_ros.offline.recordings.recording import Recording

SMALL = (0.1, 0.1, 0.2, 0.2)
LARGE = (0.5, 0.5, 0.9, 0.9)
LIGHTS = ('red', 'green', 'none')


def row(time, answer='yes', box=('',) * 4, point=('', ''), end=None, use=''):
    return ','.join(map(str, (time, end or time, 'c', answer, use, *box, *point)))


@pytest.fixture
def label_set(tmp_path):
    """Return a function of rows about a video of 3 s at 10 Hz, which has been read."""
    video = write_video(tmp_path / 'v.avi', [solid('red')] * 30)

    def make(*rows, choices=()):
        recording = Recording(str(video), settings_of(**CHECK, checks__c__choices=list(choices)))
        list(recording.read())
        text = '\n'.join(['start,end,check,answer,use,left,top,right,bottom,x,y', *rows])
        return LabelSet(parse_labels(text, Path('l'), {'c': choices}), [recording])

    return make


def split(labels, every=1):
    """Return the answers that teach and the places of the things, by the frames' numbers."""
    found = labels.split('c', labels.recordings[0].index[''][::every])
    answers = {frame.number: answer for frame, answer in found.teaching.items()}
    places = {f.number: [x.box or x.point for x in own] for f, own in found.marks.items()}
    return answers, places


def test_a_frame_with_several_choices_has_that_of_its_largest_box(label_set):
    rows = row(1, 'red', SMALL), row(1, 'green', LARGE), row(1, 'red', point=(0.3, 0.3))
    labels = label_set(*rows, choices=LIGHTS)
    assert split(labels) == ({10: 'green'}, {10: [SMALL, LARGE, (0.3, 0.3)]})
    assert not labels.warnings
    assert [x.box for x in deciding_rows(labels.about('c'))] == [LARGE]


def test_a_range_must_agree_with_the_largest_box_only(label_set):
    things = row(1, 'red', SMALL), row(1, 'green', LARGE)
    assert split(label_set(*things, row(0, 'green', end=2), choices=LIGHTS))[0][10] == 'green'
    with pytest.raises(InputError, match=r'line 4 and line 3: .* disagree'):
        label_set(*things, row(0, 'none', end=2), choices=LIGHTS)


def test_boxes_of_one_size_decide_alike_in_any_order(label_set):
    rows = row(1, 'red', SMALL), row(1, 'green', SMALL)
    answers = [split(label_set(*each, choices=LIGHTS))[0] for each in (rows, rows[::-1])]
    assert answers == [{10: 'red'}] * 2


def test_points_alone_still_disagree(label_set):
    rows = row(1, 'red', point=(0.1, 0.1)), row(1, 'green', point=(0.5, 0.5))
    labels = label_set(*rows, choices=LIGHTS)
    assert split(labels) == ({}, {}) and 'disagree' in labels.warnings[0]


@pytest.mark.parametrize('use', ['', 'score'])
def test_a_no_on_a_frame_with_a_box_is_a_contradiction(label_set, use):
    labels = label_set(row(1, box=SMALL, use=use), row(1, 'no', use=use))
    assert split(labels) == ({}, {}) and 'disagree at 1 s' in labels.warnings[0]
    with pytest.raises(InputError, match='disagree'):
        label_set(row(1, box=SMALL, use=use), row(0, 'no', end=2, use=use))


def test_a_box_may_stand_in_a_range_with_a_yes(label_set):
    answers, places = split(label_set(row(0.9, end=1.1), row(1, box=SMALL)))
    assert (list(answers), places) == ([9, 10, 11], {10: [SMALL]})


def test_neighbouring_frames_keep_their_own_things(label_set):
    labels = label_set(row(1, box=SMALL), row(1.12, box=LARGE), row(0.9, point=(0.3, 0.3)))
    assert split(labels)[1] == {9: [(0.3, 0.3)], 10: [SMALL], 11: [LARGE]}
    assert split(labels, every=5) == ({10: 'yes'}, {10: [SMALL]})


def test_a_frame_that_is_not_sampled_lends_only_its_answer(label_set):
    rows = row(1.1, 'red', SMALL), row(1.1, 'green', LARGE), row(2.1, 'red', point=(0.3, 0.3))
    assert split(label_set(*rows, choices=LIGHTS), every=5) == ({10: 'green', 20: 'red'}, {})


def test_a_neighbours_no_does_not_undo_a_frames_boxes(label_set):
    labels = label_set(row(1, box=SMALL), row(1.1, 'no'))
    assert split(labels, every=5) == ({10: 'yes'}, {10: [SMALL]})


def test_a_box_after_the_last_frame_is_reported(label_set, caplog):
    assert split(label_set(row(2.99, box=SMALL)))[1] == {}
    assert 'line 2: v.avi has no frame at that time' in caplog.text


def test_the_boxes_of_a_missing_frame_join_no_other():
    labels = [Label(t, t, 'c', 'yes', box=SMALL) for t in (0.2, 0.203, 0.233, 0.4)]
    times = [0, 0.1, 0.2, 0.3, 0.5, 0.6]
    placed = place(labels, times, times, reach=0.05)
    assert (placed.on_frames, placed.frameless) == ({2: labels[:2]}, labels[2:])


def test_the_limit_on_a_frames_boxes_is_named(label_set):
    rows = [row(1, box=(n / 200, 0, 0.9, 0.9)) for n in range(MOST_BOXES + 1)]
    assert len(split(label_set(*rows[1:], row(2, box=SMALL)))[1][10]) == MOST_BOXES
    with pytest.raises(InputError, match=r'line 102: .* 101 things for c, and the limit is 100'):
        label_set(*rows)
