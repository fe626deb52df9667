"""What an answer on the page does to the labels file."""

import cv2
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.pictures import solid
from support.recordings import coloured, write_bag
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.corrections import Click
from vlm_genai_ros.offline.labels.reading import read_labels

LIGHT = ('green', 'red', 'no light')
POINT = (0.25, 0.5)


@pytest.fixture(scope='module')
def bag(tmp_path_factory):
    """Forty seconds at 5 frames a second."""
    return write_bag(tmp_path_factory.mktemp('bags') / 'run', coloured('r' * 200, rate=5))


@pytest.fixture
def file(tmp_path):
    return tmp_path / 'labels.csv'


def rows(file, choices=()):
    return [(x.start, x.end, x.answer, x.point) for x in read_labels(file, {'red': choices})]


def one(index):
    return range(index, index + 1)


def test_a_stretch_is_one_row_as_it_was_said(start, bag, file):
    start(bag).workbook.answer('red', 0, range(26, 90), 'yes')
    assert rows(file) == [(5.2, 17.8, 'yes', None)] and not read_labels(file)[0].use


def test_no_frame_is_refused_not_even_beside_a_row_marked_score(start, bag, file):
    file.write_text('start,end,check,answer,use\n2,2,red,no,score\n')
    workbook = start(bag).workbook
    for index in range(20):
        workbook.answer('red', 0, one(index), 'no')
    uses = {x.start: x.use for x in read_labels(file)}
    assert uses == {index / 5: 'score' if index == 10 else '' for index in range(20)}


def test_a_typed_range_is_corrected_whole_and_nothing_else_changes(start, bag, file):
    text = (
        'start,end,check,answer,use,note,labeller\n'
        '0,5.01,red,no,,,\n'
        '5.19,0:17.81,red,no,score,"two\nlines",Kim\n'
        '17.99,20,red,no,teach,,\n'
    )
    file.write_text(text)
    workbook = start(bag).workbook
    change = workbook.answer('red', 0, range(26, 90), 'yes')
    assert file.read_text() == text.replace('no,score', 'yes,score')
    workbook.undo(change)
    assert file.read_text() == text


def test_a_part_of_a_range_is_corrected_with_its_use_and_its_note(start, bag, file):
    file.write_text(text := 'start,end,check,answer,use,note\n0,30,red,no,score,dim\n')
    workbook = start(bag).workbook
    change = workbook.answer('red', 0, range(10, 21), 'yes')
    assert file.read_text().splitlines()[1:] == [
        '0,1.8,red,no,score,dim',
        '2,4,red,yes,score,dim',
        '4.2,30,red,no,score,dim',
    ]
    workbook.undo(change)
    assert file.read_text() == text


def test_a_stretch_takes_in_plain_rows_and_keeps_those_that_say_more(start, bag, file):
    file.write_text('start,end,check,answer,note\n1,1,red,no,\n2,2,red,no,\n')
    workbook = start(bag).workbook
    workbook.answer('red', 0, one(15), 'yes', Click(15, POINT))
    # This is typed while the page is open.
    file.write_text(file.read_text().replace('2,2,red,no,', '2,2,red,no,glare'))
    workbook.answer('red', 0, range(21), 'yes')
    assert rows(file) == [(2, 2, 'yes', None), (3, 3, 'yes', POINT), (0, 4, 'yes', None)]
    assert 'glare' in file.read_text()


def test_a_click_inside_a_stretch_splits_it_only_if_it_disagrees(start, bag, file):
    file.write_text('start,end,check,answer\n0,10,red,no\n20,30,red,yes\n')
    workbook = start(bag).workbook
    workbook.answer('red', 0, one(5), 'yes', Click(5, POINT))
    workbook.answer('red', 0, range(100, 151), 'yes', Click(110, POINT))
    assert rows(file) == [
        (0, 0.8, 'no', None),
        (1, 1, 'yes', POINT),
        (1.2, 10, 'no', None),
        (20, 30, 'yes', None),
        (22, 22, 'yes', POINT),
    ]


def test_the_parts_of_a_stretch_of_pictures_keep_their_names(start, tmp_path, file):
    (folder := tmp_path / 'shots').mkdir()
    for name in 'abcde':
        cv2.imwrite(str(folder / f'{name}.png'), solid('red'))
    file.write_text('file,last_file,check,answer\na.png,e.png,red,no\n')
    start(folder).workbook.answer('red', 0, one(1), 'yes')
    assert [(x.file, x.last_file, x.answer) for x in read_labels(file)] == [
        ('a.png', '', 'no'),
        ('b.png', '', 'yes'),
        ('c.png', 'e.png', 'no'),
    ]


def test_a_mark_stays_with_a_thing_and_goes_with_its_absence(start, bag, file):
    workbook = start(bag, checks__red__choices=list(LIGHT)).workbook
    workbook.answer('red', 0, one(0), 'green', Click(0, POINT))
    workbook.answer('red', 0, one(0), 'red')
    workbook.answer('red', 0, one(5), 'no light', Click(5, POINT))
    assert rows(file, LIGHT) == [(0, 0, 'red', POINT), (1, 1, 'no light', None)]
    workbook.answer('red', 0, range(3), 'green')
    assert (0, 0, 'green', POINT) in rows(file, LIGHT)
    workbook.answer('red', 0, range(3), 'no light')
    assert not any(point for *_, point in rows(file, LIGHT))


def test_an_absence_in_other_words_is_learnt_from_the_labels(start, bag, file):
    choices = ('gruen', 'rot', 'keine Ampel')
    workbook = start(bag, checks__red__choices=list(choices)).workbook
    for index in range(9):
        click = Click(index, POINT) if index % 3 < 2 else None
        workbook.answer('red', 0, one(index), choices[index % 3], click)
    workbook.answer('red', 0, one(10), 'keine Ampel', Click(10, POINT))
    assert rows(file, choices)[-1] == (2, 2, 'keine Ampel', None)


def test_a_choice_that_the_labels_keep_pointing_at_is_no_absence(start, bag, file):
    choices = ('helmet', 'no helmet')
    typed = ''.join(f'{time},{time},red,no helmet,0.5,0.5\n' for time in range(3))
    file.write_text('start,end,check,answer,x,y\n' + typed)
    workbook = start(bag, checks__red__choices=list(choices)).workbook
    workbook.answer('red', 0, one(50), 'no helmet', Click(50, POINT))
    assert rows(file, choices)[-1] == (10, 10, 'no helmet', POINT)


def test_a_second_answer_replaces_the_first_until_it_is_undone(start, bag, file):
    first, second = start(bag).workbook, start(bag).workbook
    yes = first.answer('red', 0, one(5), 'yes')
    no = second.answer('red', 0, one(5), 'no')
    with pytest.raises(InputError, match='changed elsewhere'):
        first.undo(yes)
    assert rows(file) == [(1, 1, 'no', None)]
    second.undo(no)
    assert rows(file) == [(1, 1, 'yes', None)]


def test_an_undo_that_would_contradict_a_later_answer_is_refused(start, bag, file):
    first, second = start(bag).workbook, start(bag).workbook
    first.answer('red', 0, range(10), 'no')
    wider = first.answer('red', 0, range(20), 'yes')
    file.write_text(text := file.read_text() + '0.2,1,red,yes\n')
    with pytest.raises(InputError, match='disagree'):
        first.undo(wider)
    assert file.read_text() == text and second.standings()[0].count == 2


_STEP = st.tuples(
    st.integers(0, 12), st.integers(1, 8), st.sampled_from(['yes', 'no']), st.booleans()
)


@settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(_STEP, max_size=6))
def test_each_frame_has_its_last_answer_and_undo_gives_all_back(start, bag, file, steps):
    file.write_text('start,end,check,answer,use,note\n0.5,1.5,red,no,teach,dim\n')
    before = [(x.start, x.end, x.answer, x.use) for x in read_labels(file)]
    workbook = start(bag).workbook
    expected = dict.fromkeys(range(3, 8), 'no')
    changes = []
    for first, count, answer, clicks in steps:
        frames = range(first, first + count)
        click = Click(first, POINT) if clicks else None
        changes.append(workbook.answer('red', 0, frames, answer, click))
        expected |= dict.fromkeys(frames, answer)
        teaching = workbook.progress('red').split.teaching
        assert {frame.number: said for frame, said in teaching.items()} == expected
        noted = [x for x in read_labels(file) if x.has_notes and x.use == 'teach']
        assert [i for i in range(20) if any(x.covers(i / 5) for x in noted)] == [*range(3, 8)]
    for change in reversed(changes):
        workbook.undo(change)
    assert [(x.start, x.end, x.answer, x.use) for x in read_labels(file)] == before
