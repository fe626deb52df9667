from dataclasses import replace

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.labels import Label, read_labels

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
