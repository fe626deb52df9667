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
_REQUIRED = ('start', 'end', 'check', 'answer')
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

    def covers(self, time: float) -> bool:
        """Say whether the time is in the range."""
        return within(time, self.start, self.end)


def within(time: float, start: float, end: float) -> bool:
    """Compare with a microsecond of slack, since stamps are rounded."""
    return start - 1e-6 <= time <= end + 1e-6


def read_labels(path: str | Path, choices: Choices | None = None) -> list[Label]:
    """Return the labels, or raise an error that names the line."""
    if not (labels := parse_labels(read_text(path), path, choices)):
        raise InputError(f'{path} has a header but no labels.')
    return labels


def parse_labels(text: str, path: str | Path, choices: Choices | None = None) -> list[Label]:
    """Return the labels in a file's text, which may have none."""
    version = re.search(r'^"?# *labels version (\d+)', text, re.MULTILINE)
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
    """Yield the pairs that disagree about a time, among labels of one check and stream."""
    ordered = sorted(labels, key=lambda label: label.start)
    for index, first in enumerate(ordered):
        for second in itertools.islice(ordered, index + 1, None):
            if second.start > first.end:
                break
            if second.answer != first.answer:
                yield first, second


def _clean(cell: str) -> str:
    return unicodedata.normalize('NFKC', cell).replace('\ufeff', '').replace('\u200b', '').strip()


def _column(cell: str) -> str:
    return re.sub(r'[ _]*\((s|sec|seconds)\)$|_s$', '', _clean(cell).lstrip('# ').lower())


def find_header(lines: Sequence[str], path: str | Path) -> tuple[int, str, list[str]]:
    """Return the index of the header's line, the delimiter, and the columns' plain names."""
    for skipped, delimiter in itertools.product(range(min(len(lines), 50)), ',;\t|'):
        cells = next(
            csv.reader([lines[skipped][:4096]], delimiter=delimiter, skipinitialspace=True), []
        )
        header = [_column(cell) for cell in cells]
        if set(_REQUIRED) <= set(header):
            break
    else:
        raise InputError(f'{path}, line 1: no header with the columns {",".join(_REQUIRED)}.')
    if twice := [
        name for name in (*_REQUIRED, 'source', 'topic', 'use') if header.count(name) > 1
    ]:
        raise InputError(f'{path}, line {skipped + 1}: the column {twice[0]} is there twice.')
    return skipped, delimiter, header


def _rows(text: str, path: str | Path) -> Iterator[tuple[int, dict[str, str], str]]:
    lines = text.split('\n')
    skipped, delimiter, header = find_header(lines, path)
    body = io.StringIO('\n'.join(lines[skipped + 1 :]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 2
    try:
        for row in reader:
            cells = [_clean(cell) for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]) and list(map(_column, row)) != header:
                if any(cells[len(header) :]):
                    raise csv.Error('more cells than the header has; quote a decimal comma')
                yield line, dict(zip(header, cells, strict=False)), delimiter
            line = skipped + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f'{path}, line {line}: {error}.') from None


def _label(row: dict[str, str], line: int, delimiter: str, choices: Choices) -> Label:
    if empty := [name for name in _REQUIRED if not row.get(name)]:
        raise InputError(f'{empty[0]} is empty. Fill it in, or start the line with #.')
    start, end = (_seconds(name, row[name], delimiter) for name in ('start', 'end'))
    if end < start:
        raise InputError(f'the end ({row["end"]}) is before the start ({row["start"]}).')
    answer = _answer(row['answer'], choices.get(check_named(row['check'], choices), ()))
    if (use := row.get('use', '').lower()) not in ('', TEACH, SCORE):
        raise InputError(f'use must be {TEACH}, {SCORE} or empty, not {row["use"]!r}.')
    where = (row.get('source', ''), row.get('topic', ''))
    return Label(start, end, row['check'], answer, *where, line, use)


def _answer(text: str, choices: Sequence[str]) -> str:
    known = {_clean(choice).casefold(): choice for choice in choices} or {
        word: YES if value else NO for word, value in _ANSWERS.items()
    }
    if text.casefold() not in known:
        raise InputError(f'the answer must be {" or ".join(choices or (YES, NO))}, not {text!r}.')
    return known[text.casefold()]


def _seconds(name: str, text: str, delimiter: str) -> float:
    if delimiter != ';' and re.fullmatch(r'[1-9]\d{0,2},\d{3}', text):
        raise InputError(f'{name} {text!r} is ambiguous. Write it with a decimal point or none.')
    digits = text.replace(grouped[1], '') if (grouped := _GROUPED.fullmatch(text)) else text
    match = _TIME.fullmatch(digits.lower().lstrip("+'").replace(',', '.'))
    hours, minutes, seconds, exponent = match.groups('') if match else ('',) * 4
    if not match or (minutes and float(seconds) >= 60) or (hours and int(minutes) >= 60):
        raise InputError(f'{name} must be seconds such as 65.5, or 1:05.5, not {text!r}.')
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds + exponent)
