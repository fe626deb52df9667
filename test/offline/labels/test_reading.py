import math
import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.label_set import contradictions
from vlm_genai_ros.offline.labels.reading import (
    NO_TIME,
    Label,
    parse_labels,
    read_labels,
)

HEADER = 'start,end,check,answer\n'


@pytest.mark.parametrize(
    'data',
    [
        (HEADER + '0,65.5,door,yes\n70,80,door,no').encode(),
        '\ufeffStart;End;Check;Answer\r\n0;65,5;door;Yes\r\n;;;\r\n70;80;door;NO\r\n'.encode(),
        b'My labels\n\nanswer, check, start, end, note\n'
        b'true, door, 0:00, 1:05.5, "a, b"\n0, door, 0:01:10, 80,\n',
        'start\tend\tcheck\tanswer\n0\t65.5\tdoor\tTRUE\n# a note\n70\t80\tdoor\tFALSE\n'.encode(
            'utf-16'
        ),
        b'# labels version 1\nsep=,\n'
        b'start,end,check,answer\r"0","65,5","door","yes"\r7e1,80 s,door,no\r',
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / 'l.csv').write_bytes(data)
    labels = [replace(label, line=0) for label in read_labels(tmp_path / 'l.csv')]
    assert labels == [Label(0, 65.5, 'door', 'yes'), Label(70, 80, 'door', 'no')]


@pytest.mark.parametrize(
    ('text', 'reason'),
    [
        ('0,1,door,yes', 'line 1: no header'),
        (HEADER, 'no labels'),
        (HEADER + '\n0,1,door,maybe', 'line 3: the answer must be'),
        (HEADER + '5,1,door,yes', 'line 2: the end'),
        (HEADER + '0,1,5,door,yes', 'line 2: more cells'),
        (HEADER + '0,"1,234",door,yes', 'line 2: .* ambiguous'),
        (HEADER + '0,1:75,door,yes', 'line 2: end must be'),
        (HEADER + '-1,nan,door,yes', 'line 2: start must be'),
        (HEADER + '#DIV/0!,1,door,yes', 'line 2: start must be'),
        (HEADER + '0,1,door', 'line 2: answer is empty'),
        (HEADER + '0,1,"door,yes\n2,3,door,no', 'line 2'),
        ('# labels version 2\n' + HEADER, 'Upgrade'),
    ],
)
def test_faults_name_the_line(tmp_path, text, reason):
    (tmp_path / 'l.csv').write_text(text)
    with pytest.raises(InputError, match=reason):
        read_labels(tmp_path / 'l.csv')


@pytest.mark.parametrize(
    ('text', 'seconds'),
    [('1,234.5', 1234.5), ('1.234,5', 1234.5), ('1 234', 1234), ('1,234', 1.234)],
)
def test_grouped_digits(tmp_path, text, seconds):
    (tmp_path / 'l.csv').write_text(f'start;end;check;answer\n0;{text};door;yes')
    assert read_labels(tmp_path / 'l.csv')[0].end == seconds


@pytest.mark.parametrize(
    'text',
    [
        'file,check,answer\na.png,door,yes',
        'Filename;Check;Answer\na.png;door;yes\nFilename;Check;Answer',
        'source,check,answer\na.png,door,yes',
        'start,end,check,answer,file\n,,door,yes,a.png',
    ],
)
def test_a_label_may_name_a_file(text):
    assert parse_labels(text, 'l') == [
        Label(NO_TIME, NO_TIME, 'door', 'yes', line=2, file='a.png')
    ]


@pytest.mark.parametrize('text', ['=1+1.mp4', '+a', '-a', '@a', '#1', "'=a"])
def test_a_cell_escaped_for_spreadsheets_reads_back_plain(text):
    rows = f"source,start,end,check,answer\n'{text},0,1,c,'{text}"
    (label,) = parse_labels(rows, 'l', {'c': [text, 'other']})
    assert (label.source, label.answer) == (text, text)


def test_contradictions_are_found_behind_a_shorter_range():
    labels = [Label(0, 9, 'c', 'yes'), Label(1, 2, 'c', 'yes'), Label(5, 6, 'c', 'no')]
    assert list(contradictions(labels)) == [(labels[0], labels[2])]


_WORDS = ('start', 'end', 'check', 'answer', 'file', 'use', 'yes', 'teach', '# labels version ')
_BITS = st.sampled_from([*_WORDS, *'019,;\t|"\'\n #:.e_-\u0301\u0316\u0663'])
_PIECES = st.builds(str.__mul__, _BITS | st.text(max_size=3), st.sampled_from([1, 1, 2, 60_000]))
_CELLS = st.sampled_from(['0', '1.5', 'c', 'no']) | st.lists(_PIECES, max_size=3).map(''.join)
_ROWS = st.lists(st.lists(_CELLS, min_size=3, max_size=5).map(','.join), max_size=3)


@given(
    st.sampled_from(['', HEADER, 'file,check,answer\n', 'start,end,check,answer,use\n']),
    _ROWS.map('\n'.join),
    st.sampled_from(['utf-8', 'utf-16', 'cp1252']),
)
@example(HEADER, f'0,{"9" * 5000}:00,c,yes', 'utf-8')
@example(HEADER, f'0,1,a{" " * 100_000}b,yes', 'utf-8')
@example(HEADER, '0,1,a' + '\u0301\u0316' * 60_000 + ',yes', 'utf-8')
@example('', f'# labels version {"9" * 5000}', 'utf-8')
def test_any_file_gives_labels_or_a_clear_error_quickly(tmp_path_factory, header, rows, encoding):
    path = tmp_path_factory.getbasetemp() / 'any.csv'
    path.write_bytes((header + rows).encode(encoding, errors='replace'))
    started = time.process_time()
    try:
        assert all(label.start <= label.end < math.inf for label in read_labels(path))
    except InputError as error:
        assert str(path) in str(error)
        assert len(str(error)) < 2000
    assert time.process_time() - started < 3


def test_the_rows_of_other_checks_are_left_alone():
    text = HEADER + '0,1,light,green\n0,1,door,yes'
    assert parse_labels(text, 'l', {'door': ()})[1] == Label(0, 1, 'door', 'yes', line=3)


def test_joined_files_are_each_read_by_their_own_header():
    text = HEADER + '0,1,door,yes\nanswer;check;end;start\nno;door;9;5'
    assert [(x.start, x.end, x.answer) for x in parse_labels(text, 'l')] == [
        (0, 1, 'yes'),
        (5, 9, 'no'),
    ]


@pytest.mark.parametrize(
    ('row', 'words'),
    [
        ('1,1,c,yes,320,200', 'not in pixels'),
        ('1,1,c,yes,0.5,', 'both be inside the picture'),
        ('1,2,c,yes,0.5,0.5', 'this is a range'),
        ('1,1,c,no,0.5,0.5', 'a no has nothing to point at'),
    ],
)
def test_a_point_that_cannot_be_is_refused_with_its_line(row, words):
    good = 'start,end,check,answer,x,y\n0,0,c,yes,25%,"0,5"\n'
    assert parse_labels(good, Path('l'))[0].point == (0.25, 0.5)
    with pytest.raises(InputError, match=f'line 3: .*{words}'):
        parse_labels(good + row, Path('l'))


@pytest.mark.parametrize(
    ('titles', 'words'),
    [
        ('x_center,y_center', 'the columns x_center, y_center are not read'),
        ('CenterX,CenterY', 'the columns centerx, centery are not read'),
        ('soruce,note', 'the column soruce is not read. Did you mean source?'),
        ('labeller,day', None),
    ],
)
def test_a_column_that_looks_like_one_of_ours_is_named(tmp_path, caplog, titles, words):
    (file := tmp_path / 'labels.csv').write_text(
        f'start,end,check,answer,{titles}\n1,1,door,yes,0.5,0.5\n'
    )
    assert len(read_labels(file)) == 1
    assert words in caplog.text if words else not caplog.text
