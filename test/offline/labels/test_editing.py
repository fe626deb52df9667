import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.labels.reading import Label, read_labels

NEW = Label(1.2, 1.2, 'door', 'yes', 'run, 1', '/image', use='teach')


def contents(path, choices=None):
    return [replace(label, line=0) for label in read_labels(path, choices)]


@pytest.mark.parametrize(
    'text, encoding',
    [
        ('# café\nstart,end,check,answer\n5,6,door,no\n# the end', 'utf-8'),
        ('Café\r\nAnswer;Check;Start (s);End (s);Note\r\nno;door;5,0;6;"a\r\nb"\r\n', 'utf-8-sig'),
        ('# café\r\nstart\tend\tcheck\tanswer\r\n5\t6\tdoor\tno\r\n', 'utf-16'),
        ('start,end,check,answer\n# café\nstart,end,check,answer\n5,6,door,no\n', 'utf-8'),
    ],
)
def test_a_file_is_continued_in_its_own_form(tmp_path, text, encoding):
    (path := tmp_path / 'labels.csv').write_bytes(text.encode(encoding))
    file = LabelFile(path, {'door': ()})
    change = file.change([NEW])
    assert contents(path) == [Label(5, 6, 'door', 'no'), NEW]
    assert (b'\r\n' in path.read_bytes()) == ('\r' in text)
    kept = [file.read_bytes() for file in tmp_path.glob('*.original')]
    assert kept == [text.encode(encoding)] * (encoding == 'utf-16')
    file.undo(change)
    lines = zip(text.splitlines(), path.read_text('utf-8-sig').splitlines(), strict=True)
    assert all(now == old or now.endswith('topic') for old, now in lines)


def test_a_link_and_the_permissions_stay(tmp_path):
    (real := tmp_path / 'real.csv').touch(0o640)
    (link := tmp_path / 'link.csv').symlink_to(real)
    LabelFile(link, {'door': ()}).change([NEW])
    assert (link.is_symlink(), real.stat().st_mode & 0o777, contents(real)) == (True, 0o640, [NEW])


@pytest.mark.parametrize('text', ['=1+1', '+1', '-x', '@a', '#1', "'a", "'=a"])
def test_names_stay_text_in_a_spreadsheet(tmp_path, text):
    (path := tmp_path / 'labels.csv').write_text('source,start,end,check,answer\n')
    label, choices = replace(NEW, source=text, answer=text), {'door': (text, 'b')}
    LabelFile(path, choices).change([label])
    row = list(csv.reader(path.read_text().splitlines()))[1]
    assert [cell for cell in row if cell[0] in '=+-@#'] == []
    assert contents(path, choices) == [label]


def test_writers_at_once_lose_nothing(tmp_path):
    def write(first):
        file = LabelFile(tmp_path / 'labels.csv', {'door': ()})
        for time in range(first, 40, 4):
            file.change([replace(NEW, start=time, end=time)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert sorted(label.start for label in read_labels(tmp_path / 'labels.csv')) == [*range(40)]


def test_a_file_that_an_editor_broke_is_left_alone(tmp_path):
    file = LabelFile(path := tmp_path / 'labels.csv', {'door': ()})
    file.change([NEW])
    path.write_text(broken := path.read_text() + '1,2,door,perhaps\n')
    with pytest.raises(InputError, match='line 4'):
        file.change([NEW])
    assert path.read_text() == broken


NOTED = (
    'Start;End;Check;Answer;Note;Labeller;Note\n'
    '0:01;1:05,5;door;NO;"dark;\nsee the log";Kim;second\n'
    '70;80;door;no;;;\n'
)


def test_a_correction_changes_one_cell_and_undo_gives_the_very_text_back(tmp_path):
    (path := tmp_path / 'labels.csv').write_text(NOTED)
    file = LabelFile(path, {'door': ()})
    old = file.labels()[0]
    change = file.change(correct={old: [replace(old, answer='yes')]})
    assert path.read_text() == NOTED.replace('NO', 'yes')
    file.undo(change)
    assert path.read_text() == NOTED


def test_each_part_of_a_row_keeps_its_other_cells(tmp_path):
    (path := tmp_path / 'labels.csv').write_text(NOTED)
    file = LabelFile(path, {'door': ()})
    old = file.labels()[0]
    pointed = replace(old, start=2.5, end=2.5, answer='yes', point=(0.5, 0.25))
    change = file.change(correct={old: [replace(old, end=2), pointed]})
    with path.open() as opened:
        rows = list(csv.reader(opened, delimiter=';'))
    notes = ['dark;\nsee the log', 'Kim', 'second']
    assert rows[0][-2:] == ['x', 'y']
    assert rows[1] == ['1', '2', 'door', 'NO', *notes, '', '']
    assert rows[2] == ['2,5', '2,5', 'door', 'yes', *notes, '0,5', '0,25']
    file.undo(change)
    assert file.labels()[0] == old and path.read_text().count('see the log') == 1


def test_undo_finds_a_row_that_has_moved_and_spares_one_that_was_edited(tmp_path):
    (path := tmp_path / 'labels.csv').write_text('start,end,check,answer,note\n')
    file = LabelFile(path, {'door': ()})
    moved = file.change([Label(1, 2, 'door', 'yes')])
    edited = file.change([Label(3, 4, 'door', 'yes')])
    path.write_text('# mine\n' + path.read_text().replace('3,4,door,yes,', '3,4,door,yes,ajar'))
    file.undo(moved)
    with pytest.raises(InputError, match='changed elsewhere'):
        file.undo(edited)
    assert path.read_text() == '# mine\nstart,end,check,answer,note\n3,4,door,yes,ajar\n'
