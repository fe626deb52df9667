"""Reads labelled time ranges from CSV files, as people and spreadsheets save them."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.settings.text_files import read_text
from vlm_genai_ros.settings.values import BOOLEANS

LABELS_VERSION = 1
TEACH, SCORE = 'teach', 'score'
# The start and end of a label that only names a file. `matching.labels_for` gives it its time.
NO_TIME = -1.0
# Times are compared with a microsecond to spare, since stamps are rounded.
SLACK = 1e-6
_REQUIRED = ('start', 'end', 'check', 'answer')
_COLUMNS = (*_REQUIRED, 'source', 'topic', 'use', 'file')
_ALIASES = dict.fromkeys(('filename', 'file name', 'file_name', 'image', 'picture'), 'file')
_LONGEST_CELL, _LONGEST_TIME = 1000, 100
# The apostrophe that keeps a spreadsheet from running a cell.
_ESCAPE = re.compile(r"^'(?=\s*[=+@#'-])")
_ANSWERS = BOOLEANS | {'y': True, 'n': False, '1.0': True, '0.0': False}
# A spreadsheet's #N/A, #REF! or #### is a lost value, not a comment.
_COMMENT = re.compile(r'(?!(#N/A|#[A-Z/0]+[!?]|###+)$)#')
_GROUPED = re.compile(r"\d{1,3}([,. '])\d{3}(?:(?!\1)[.,]\d+|(?<=[ ']\d{3}))")
_TIME = re.compile(r'(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?(?: ?s)?')
# The possible answers of each check that has `choices`.
Choices = Mapping[str, Sequence[str]]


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

    def covers(self, time: float) -> bool:
        """Say whether the time is in the range."""
        return within(time, self.start, self.end)


def within(time: float, start: float, end: float) -> bool:
    """Say whether the time is in the range, both ends included."""
    return start - SLACK <= time <= end + SLACK


def read_labels(path: str | Path, choices: Choices | None = None) -> list[Label]:
    """Return the labels, or raise an error that names the line."""
    if not (labels := parse_labels(read_text(path), path, choices)):
        raise InputError(f'{path} has a header but no labels.')
    return labels


def parse_labels(text: str, path: str | Path, choices: Choices | None = None) -> list[Label]:
    """Return the labels in a file's text, which may have none."""
    version = re.search(r'^"?# *labels version (\d{1,9})', text, re.MULTILINE)
    if version and int(version[1]) > LABELS_VERSION:
        raise InputError(f'{path} is of labels version {version[1]}. Upgrade vlm_genai_ros.')
    labels = []
    for line, row, delimiter in _rows(text, path):
        try:
            labels.append(_label(row, line, delimiter, choices or {}))
        except InputError as error:
            raise InputError(f'{path}, line {line}: {error}') from None
    return labels


def check_named(given: str, names: Collection[str]) -> str:
    """Return the check that a label means, whatever its case, or nothing."""
    alike = (name for name in names if name.lower() == given.lower())
    return given if given in names else next(alike, '')


def contradictions(labels: Sequence[Label]) -> Iterator[tuple[Label, Label]]:
    """Yield each label that disagrees with an earlier one, among those of one check and stream."""
    furthest: dict[str, Label] = {}
    for second in sorted(labels, key=lambda label: label.start):
        for answer, first in furthest.items():
            if answer != second.answer and second.start <= first.end:
                yield first, second
        if second.end >= furthest.get(second.answer, second).end:
            furthest[second.answer] = second


def plain(text: str) -> str:
    """Return a cell or a name without the differences that no one can see."""
    # Normalising takes quadratic time, and no cell that matters is this long.
    text = unicodedata.normalize('NFKC', text) if len(text) <= _LONGEST_CELL else text
    return text.replace('\ufeff', '').replace('\u200b', '').strip()


def _column(cell: str) -> str:
    name = plain(cell).lstrip('# ').lower()
    return re.sub(r'\((s|sec|seconds)\)$|_s$', '', name).rstrip(' _')


def find_header(lines: Sequence[str], path: str | Path) -> tuple[int, str, list[str]]:
    """Return the index of the header's line, the delimiter, and the columns' plain names."""
    for skipped, delimiter in itertools.product(range(min(len(lines), 50)), ',;\t|'):
        cells = next(
            csv.reader([lines[skipped][:4096]], delimiter=delimiter, skipinitialspace=True), []
        )
        header = [_column(cell) for cell in cells]
        if not (timed := {'start', 'end'} <= set(header)):
            header = [_ALIASES.get(name, name) for name in header]
        if {'check', 'answer'} <= set(header) and (timed or _names_files(header)):
            break
    else:
        raise InputError(
            f'{path}, line 1: no header with the columns {",".join(_REQUIRED)}, '
            'or file,check,answer.'
        )
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise InputError(f'{path}, line {skipped + 1}: the column {twice[0]} is there twice.')
    return skipped, delimiter, header


def _names_files(header: Sequence[str]) -> bool:
    return 'file' in header or ('source' in header and not {'start', 'end'} & set(header))


def _rows(text: str, path: str | Path) -> Iterator[tuple[int, dict[str, str], str]]:
    lines = text.split('\n')
    skipped, delimiter, header = find_header(lines, path)
    body = io.StringIO('\n'.join(lines[skipped + 1 :]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 2
    try:
        for row in reader:
            cells = [plain(cell) for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]) and not _is_header(cells, header):
                if any(cells[len(header) :]):
                    raise csv.Error('more cells than the header has; quote a decimal comma')
                texts = (_ESCAPE.sub('', cell).lstrip() for cell in cells)
                named = dict.fromkeys(header, '') | dict(zip(header, texts, strict=False))
                yield line, named, delimiter
            line = skipped + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f'{path}, line {line}: {error}.') from None


def _is_header(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Spot the header again, as in files that were joined."""
    places = ((name, header.index(name)) for name in ('check', 'answer'))
    return all(at < len(cells) and _column(cells[at]) == name for name, at in places)


def _label(row: dict[str, str], line: int, delimiter: str, choices: Choices) -> Label:
    if long := [name for name in _COLUMNS if len(row.get(name, '')) > _LONGEST_CELL]:
        raise InputError(f'{long[0]} has over {_LONGEST_CELL} characters. Is a quote missing?')
    source, file = row.get('source', ''), row.get('file', '')
    if not file and not row.keys() & {'start', 'end', 'file'}:
        source, file = '', source
    timed = row.get('start') or row.get('end') or not (file or 'start' not in row)
    needed = _REQUIRED if timed else ('check', 'answer') if file else ('file',)
    if empty := [name for name in needed if not row.get(name)]:
        raise InputError(f'{empty[0]} is empty. Fill it in, or start the line with #.')
    start = end = NO_TIME
    if timed:
        start, end = (_seconds(name, row[name], delimiter) for name in ('start', 'end'))
    if end < start:
        raise InputError(f'the end ({row["end"]}) is before the start ({row["start"]}).')
    answer = _answer(row['answer'], choices.get(check_named(row['check'], choices), ()))
    if (use := row.get('use', '').lower()) not in ('', TEACH, SCORE):
        raise InputError(f'use must be {TEACH}, {SCORE} or empty, not {row["use"]!r}.')
    return Label(start, end, row['check'], answer, source, row.get('topic', ''), line, use, file)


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
