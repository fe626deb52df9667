"""Reads labelled time ranges from CSV files, as people and spreadsheets save them."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text
from vlm_genai_ros.settings.values import BOOLEANS

LABELS_VERSION = 1
TEACH, SCORE = 'teach', 'score'
# The start and end of a label that only names a file. A `LabelSet` gives it its time.
NO_TIME = -1.0
_REQUIRED = ('start', 'end', 'check', 'answer')
_COLUMNS = (*_REQUIRED, 'source', 'topic', 'use', 'file', 'x', 'y')
_ALIASES = dict.fromkeys(('filename', 'file name', 'file_name', 'image', 'picture'), 'file')
_LONGEST_CELL, _LONGEST_TIME, _MOST_TITLE_ROWS = 1000, 100, 50
# The apostrophe that keeps a spreadsheet from running a cell.
_ESCAPE = re.compile(r"^'(?=\s*[=+@#'-])")
_ANSWERS = BOOLEANS | {'y': True, 'n': False, '1.0': True, '0.0': False}
# A spreadsheet's #N/A, #REF! or #### is a lost value, not a comment.
_COMMENT = re.compile(r'(?!(#N/A|#[A-Z/0]+[!?]|###+)$)#')
_GROUPED = re.compile(r"\d{1,3}([,. '])\d{3}(?:(?!\1)[.,]\d+|(?<=[ ']\d{3}))")
_TIME = re.compile(r'(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?(?: ?s)?')
# The `choices` of each check whose rows are to be read. They are empty for yes and no.
Choices = Mapping[str, Sequence[str]]
# A place in a frame: x and y, as shares of the rotated picture.
Point = tuple[float, float]


@dataclass(frozen=True)
class Label:
    """The right answer from `start` to `end` seconds, both included."""

    start: float
    end: float
    check: str
    answer: str
    source: str = ''
    topic: str = ''
    line: int = 0
    # `TEACH` for a frame that was chosen to teach, `SCORE` for the random sample; empty for both.
    use: str = ''
    # A picture in a folder.
    file: str = ''
    # The labels file that it stands in.
    origin: Path = field(default=Path(), compare=False)
    # A place on the thing.
    point: Point | None = None

    def covers(self, time: float) -> bool:
        """Say whether the time is in the range."""
        return self.start - SLACK <= time <= self.end + SLACK


@dataclass(frozen=True)
class Header:
    """A header: the index of its line, its delimiter, and its columns' plain names."""

    index: int
    delimiter: str
    columns: list[str]


def read_labels(path: str | Path, checks: Choices | None = None) -> list[Label]:
    """Return the labels, or raise an error that names the line."""
    if not (labels := parse_labels(read_text(path), typed_path(path), checks)):
        raise InputError(f'{path} has a header but no labels.')
    return labels


def parse_labels(text: str, path: Path, checks: Choices | None = None) -> list[Label]:
    """Return the labels in a file's text, which may have none.

    Of a row about a check that is not among `checks`, only the check's name is read.
    """
    version = re.search(r'^"?# *labels version (\d{1,9})', text, re.MULTILINE)
    if version and int(version[1]) > LABELS_VERSION:
        raise InputError(f'{path} is of labels version {version[1]}. Upgrade vlm_genai_ros.')
    lines, labels = text.split('\n'), []
    headers = find_headers(lines, path)
    for header, end in zip(headers, [*(h.index for h in headers[1:]), len(lines)], strict=True):
        for line, row in _rows(lines[header.index + 1 : end], header, path):
            try:
                labels.append(_label(row, line, path, header.delimiter, checks))
            except InputError as error:
                raise InputError(f'{path}, line {line}: {error}') from None
    return labels


def check_named(given: str, names: Collection[str]) -> str:
    """Return the check that a label means, whatever its case, or nothing."""
    alike = (name for name in names if name.lower() == given.lower())
    return given if given in names else next(alike, '')


def plain(text: str) -> str:
    """Return a cell or a name without the differences that no one can see."""
    # Normalising takes quadratic time, and no cell that matters is this long.
    text = unicodedata.normalize('NFKC', text) if len(text) <= _LONGEST_CELL else text
    return text.replace('\ufeff', '').replace('\u200b', '').strip()


def _column(cell: str) -> str:
    name = plain(cell).lstrip('# ').lower()
    return re.sub(r'\((s|sec|seconds)\)$|_s$', '', name).rstrip(' _')


def find_headers(lines: Sequence[str], path: Path) -> list[Header]:
    """Return each header. Files that were joined have several, and those may differ."""
    headers = [found for at, line in enumerate(lines) if (found := _header(at, line))]
    if not headers or headers[0].index >= _MOST_TITLE_ROWS:
        raise InputError(
            f'{path}, line 1: no header with the columns {",".join(_REQUIRED)}, '
            'or file,check,answer.'
        )
    for header, name in itertools.product(headers, _COLUMNS):
        if header.columns.count(name) > 1:
            raise InputError(f'{path}, line {header.index + 1}: the column {name} is there twice.')
    return headers


def _header(index: int, line: str) -> Header | None:
    if 'answer' not in plain(line[:4096]).lower():
        return None
    for delimiter in ',;\t|':
        cells = next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True), [])
        columns = [_column(cell) for cell in cells]
        if not (timed := {'start', 'end'} <= set(columns)):
            columns = [_ALIASES.get(name, name) for name in columns]
        if {'check', 'answer'} <= set(columns) and (timed or _names_files(columns)):
            return Header(index, delimiter, columns)
    return None


def _names_files(columns: Sequence[str]) -> bool:
    return 'file' in columns or ('source' in columns and not {'start', 'end'} & set(columns))


def _rows(
    lines: Sequence[str], header: Header, path: Path
) -> Iterator[tuple[int, dict[str, str]]]:
    columns, body = header.columns, io.StringIO('\n'.join(lines))
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = first = header.index + 2
    try:
        for row in reader:
            cells = [plain(cell) for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]):
                if any(cells[len(columns) :]):
                    raise csv.Error('more cells than the header has; quote a decimal comma')
                texts = (_ESCAPE.sub('', cell).lstrip() for cell in cells)
                yield line, dict.fromkeys(columns, '') | dict(zip(columns, texts, strict=False))
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f'{path}, line {line}: {error}.') from None


def _label(
    row: dict[str, str], line: int, path: Path, delimiter: str, checks: Choices | None
) -> Label:
    if long := [name for name in _COLUMNS if len(row.get(name, '')) > _LONGEST_CELL]:
        raise InputError(f'{long[0]} has over {_LONGEST_CELL} characters. Is a quote missing?')
    source, file, use = row.get('source', ''), row.get('file', ''), row.get('use', '').lower()
    if not file and not row.keys() & {'start', 'end', 'file'}:
        source, file = '', source
    timed = row.get('start') or row.get('end') or not (file or 'start' not in row)
    needed = _REQUIRED if timed else ('check', 'answer') if file else ('file',)
    known = check_named(row['check'], checks or ())
    if checks is not None and row['check'] and not known:
        return Label(NO_TIME, NO_TIME, row['check'], '', line=line, use=use, origin=path)
    if empty := [name for name in needed if not row.get(name)]:
        raise InputError(f'{empty[0]} is empty. Fill it in, or start the line with #.')
    start = end = NO_TIME
    if timed:
        start, end = (_seconds(name, row[name], delimiter) for name in ('start', 'end'))
    if end < start:
        raise InputError(f'the end ({row["end"]}) is before the start ({row["start"]}).')
    answer = _answer(row['answer'], (checks or {}).get(known, ()))
    if use not in ('', TEACH, SCORE):
        raise InputError(f'use must be {TEACH}, {SCORE} or empty, not {row["use"]!r}.')
    topic, point = row.get('topic', ''), _point(row.get('x', ''), row.get('y', ''))
    if point and end > start:
        raise InputError('a point is on one frame, and this is a range. Empty x and y.')
    if point and answer == NO:
        raise InputError('a no has nothing to point at. Empty x and y, or answer yes.')
    return Label(start, end, row['check'], answer, source, topic, line, use, file, path, point)


def _point(*cells: str) -> Point | None:
    if not any(cells):
        return None
    with suppress(ValueError):
        x, y = (
            float(cell.rstrip('% ').replace(',', '.')) / (100 if cell.endswith('%') else 1)
            for cell in cells
        )
        if 0 <= x <= 1 and 0 <= y <= 1:
            return x, y
    raise InputError(
        'x and y must both be inside the picture, as shares of it from 0 to 1 and not in pixels. '
        f'They are {cells[0]!r} and {cells[1]!r}.'
    )


def _answer(text: str, choices: Sequence[str]) -> str:
    known = {plain(choice).casefold(): choice for choice in choices} or {
        word: YES if value else NO for word, value in _ANSWERS.items()
    }
    if text.casefold() not in known:
        raise InputError(f'the answer must be {" or ".join(choices or (YES, NO))}, not {text!r}.')
    return known[text.casefold()]


def _seconds(name: str, text: str, delimiter: str) -> float:
    if len(text) > _LONGEST_TIME:
        raise InputError(f'{name} is too long for a time.')
    if delimiter != ';' and re.fullmatch(r'[1-9]\d{0,2},\d{3}', text):
        raise InputError(f'{name} {text!r} is ambiguous. Write it with a decimal point or none.')
    digits = text.replace(grouped[1], '') if (grouped := _GROUPED.fullmatch(text)) else text
    match = _TIME.fullmatch(digits.lower().lstrip("+'").replace(',', '.'))
    hours, minutes, seconds, exponent = match.groups('') if match else ('',) * 4
    if not match or (minutes and float(seconds) >= 60) or (hours and int(minutes) >= 60):
        raise InputError(f'{name} must be seconds such as 65.5, or 1:05.5, not {text!r}.')
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds + exponent)
