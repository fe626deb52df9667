"""What a frame's boxes do to the labels file, and to what the page asks for."""

import numpy as np
import pytest

from support.recordings import coloured, write_bag
from vlm_genai_ros.core.boxes import centre
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.standing import BOX_GOAL
from vlm_genai_ros.offline.labelling.things import Thing
from vlm_genai_ros.offline.labelling.variety import varied
from vlm_genai_ros.offline.labels.marks import Mark
from vlm_genai_ros.offline.labels.reading import read_labels

HEADER = 'start,end,check,answer,use,note,left,top,right,bottom\n'
FIRST = (0, 0.1, 0.2, 0.3)
SECOND = (0.5, 0.5, 0.7, 1)
THIRD = (0.3, 0.3, 0.4, 0.4)


@pytest.fixture(scope='module')
def bag(tmp_path_factory):
    """Forty seconds at 5 frames a second."""
    return write_bag(tmp_path_factory.mktemp('bags') / 'run', coloured('r' * 200, rate=5))


def mark(box, answer='yes'):
    return Mark(answer, centre(box), box)


def things(*boxes, answer='yes'):
    return [Thing(mark(box, answer)) for box in boxes]


def standing(session):
    return session.state('red', [], [])['checks'][0]


def test_an_old_file_gains_the_columns_and_one_undo_takes_all_rows(start, bag, labels):
    labels.write_text('# mine\nstart,end,check,answer,note\n9,12.5,red,no,dim\n')
    before = read_labels(labels)
    workbook = start(bag).workbook
    change = workbook.mark('red', (0, 5), [*things(FIRST, SECOND), Thing(Mark('yes', (0.9, 0.1)))])
    assert '\n9,12.5,red,no,dim\n' in labels.read_text()
    assert [(x.start, x.box, x.point) for x in read_labels(labels)[1:]] == [
        (1, FIRST, None),
        (1, SECOND, None),
        (1, None, (0.9, 0.1)),
    ]
    workbook.undo(change)
    assert read_labels(labels) == before


def test_a_corrected_thing_keeps_its_cells_and_a_new_one_gets_the_use(start, bag, labels):
    rows = '1,1,red,yes,score,gone,0,0.1,0.2,0.3\n1,1,red,yes,score,van,0.50,0.5,0.7,1\n'
    labels.write_text(HEADER + rows)
    moved = Thing(mark((0.5, 0.5, 0.8, 1)), was=mark(SECOND))
    start(bag).workbook.mark('red', (0, 5), [*things(THIRD), moved])
    assert labels.read_text().splitlines()[1].startswith('1,1,red,yes,score,van,0.50,0.5,0.8,1')
    assert [(x.use, x.box, x.has_notes) for x in read_labels(labels)[1:]] == [
        ('score', THIRD, False)
    ]


def test_boxes_cut_a_stretch_only_if_it_disagrees(start, bag, labels):
    labels.write_text(HEADER + '0,10,red,no,,dim\n20,30,red,yes,score\n35,35,red,yes,,far\n')
    workbook = start(bag).workbook
    for index in (5, 110, 175):
        workbook.mark('red', (0, index), things(FIRST, SECOND))
    assert [
        (x.start, x.end, x.answer, x.use, x.has_notes, x.box) for x in read_labels(labels)
    ] == [
        (0, 0.8, 'no', '', True, None),
        (1, 1, 'yes', '', True, FIRST),
        (1.2, 10, 'no', '', True, None),
        (20, 30, 'yes', 'score', False, None),
        (35, 35, 'yes', '', True, FIRST),
        (1, 1, 'yes', '', False, SECOND),
        (22, 22, 'yes', 'score', False, FIRST),
        (22, 22, 'yes', 'score', False, SECOND),
        (35, 35, 'yes', '', False, SECOND),
    ]


def test_a_no_leaves_one_row_and_a_stretch_of_yes_leaves_the_boxes(start, bag, labels):
    workbook = start(bag).workbook
    for index in (5, 50):
        workbook.mark('red', (0, index), things(FIRST, SECOND, THIRD))
    workbook.answer('red', 0, range(5, 6), 'no')
    workbook.answer('red', 0, range(40, 61), 'yes')
    assert [(x.start, x.answer, x.box) for x in read_labels(labels)] == [
        (1, 'no', None),
        *[(10, 'yes', box) for box in (FIRST, SECOND, THIRD)],
        (8, 'yes', None),
    ]


def test_rows_about_a_picture_between_those_shown_are_left_alone(start, bag, labels):
    labels.write_text(HEADER + '1.02,1.02,red,yes,,,0,0.1,0.2,0.3\n1.09,1.09,red,yes,,,0,0,1,1\n')
    session = start(bag)
    assert [x['box'] for x in session.state('red', [], [])['marks'] if x['isThing']] == [FIRST]
    assert list(session.workbook.progress('red').split.marks.values()) == [(mark(FIRST),)]
    session.workbook.mark('red', (0, 5), things(SECOND))
    assert [(x.start, x.box) for x in read_labels(labels)] == [
        (1.09, (0, 0, 1, 1)),
        (1.02, SECOND),
    ]


def test_a_thing_that_the_tab_has_not_seen_is_not_deleted(start, bag, labels):
    workbook = start(bag).workbook
    workbook.mark('red', (0, 5), things(FIRST))
    with pytest.raises(InputError, match='changed elsewhere'):
        workbook.mark('red', (0, 5), things(SECOND), seen=[])
    assert [x.box for x in read_labels(labels)] == [FIRST]


def test_a_second_box_on_a_thing_is_refused_unless_the_file_has_both(start, bag, labels):
    twin = (0.5, 0.5, 0.7, 0.875)
    labels.write_text(HEADER + '1,1,red,yes,,,0.5,0.5,0.7,1\n1,1,red,yes,,,0.5,0.5,0.7,0.875\n')
    workbook = start(bag).workbook
    with pytest.raises(InputError, match='nearly the same'):
        workbook.mark('red', (0, 9), things(SECOND, FIRST, twin))
    workbook.mark('red', (0, 5), things(SECOND, twin, FIRST))
    assert [x.box for x in read_labels(labels)] == [SECOND, twin, FIRST]


def test_a_new_box_must_have_its_middle_in_the_region(start, bag, labels):
    labels.write_text(HEADER + '1,1,red,yes,,,0.5,0.5,0.7,1\n')
    workbook = start(bag, checks__red__region='[0,0,0.4,1]').workbook
    with pytest.raises(InputError, match="outside the check's region"):
        workbook.mark('red', (0, 9), things(SECOND))
    workbook.mark('red', (0, 5), things(SECOND, FIRST))
    assert [x.box for x in read_labels(labels)] == [SECOND, FIRST]


def test_a_dozen_frames_from_all_recordings_are_enough_without_any_no(start, bag, tmp_path):
    short = write_bag(tmp_path / 'short', coloured('rrr'))
    session = start(bag, short)
    said = []
    for _ in range(BOX_GOAL):
        assert not standing(session)['enough']
        session.workbook.mark('red', session.state('red', [], [])['offers'][0], things(FIRST))
        said.append(standing(session)['advice'])
    assert said[0] == (
        'Goal for red: 11 more frames with boxes. Minimum to teach it: 2 more frames with boxes.'
    )
    assert said[2] == 'Goal for red: 9 more frames with boxes.'
    assert said[-1] == 'That is enough for red.'
    marks = session.state('red', [], [])['marks']
    assert {x['stream'] for x in marks} == {0, 1}
    assert np.diff(sorted([0, 200, *(x['first'] for x in marks if not x['stream'])])).max() < 30


def test_a_short_recording_says_what_a_figure_needs(start, tmp_path):
    session = start(write_bag(tmp_path / 'short', coloured('rrrr')))
    for index in range(4):
        session.workbook.mark('red', (0, index), things(FIRST))
    assert 'also needs 1 more frame with boxes, from another' in standing(session)['advice']


def test_with_choices_it_counts_things_and_a_boxed_choice_is_no_absence(start, bag):
    session = start(bag, checks__red__choices='[helmet,no helmet,nobody]')
    session.workbook.mark('red', (0, 0), things(FIRST, SECOND, THIRD, answer='helmet'))
    session.workbook.mark('red', (0, 50), things(FIRST, answer='no helmet'))
    assert standing(session)['absent'] == 'nobody'
    assert standing(session)['advice'].endswith('1 more frame with boxes and 2 more "no helmet".')
    assert standing(start(bag, checks__red__choices='[helmet,no helmet]'))['absent'] == ''


def test_frames_in_a_stretch_of_yes_are_still_offered_for_boxes(start, bag, labels):
    labels.write_text(HEADER + '0,29.9,red,no\n30,40,red,yes\n30,30,red,yes,,,0,0,1,1\n')
    offers = start(bag).state('red', [], [])['offers']
    assert len(offers) == 2 and all(index > 150 for _, index in offers)


def test_of_the_frames_far_from_those_asked_the_least_alike_comes_first():
    frames = [(0, index) for index in range(100)]
    looks = {frame: np.array([1.0, 0.0]) for frame in frames}
    looks[0, 1] = np.array([-1.0, 0.0])
    looks[0, 70] = np.array([0.0, 1.0])
    assert varied(frames, {(0, 0)}, looks, 1) == [(0, 70)]
    assert varied(frames, {(0, 0)}, {}, 1) == [(0, 50)]
    assert sorted(varied(frames, {(0, 0)}, looks, 200)) == frames[1:]
