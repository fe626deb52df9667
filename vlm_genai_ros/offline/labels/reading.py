"""Reads the labels in a CSV file."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from vlm_genai_ros.core.boxes import Box, Point, contains
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO
from vlm_genai_ros.offline.labels.cells import (
    ROUNDING_SHARE,
    read_answer,
    read_box,
    read_point,
    read_seconds,
)
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.offline.labels.table import (
    COLUMNS,
    LONGEST_CELL,
    REQUIRED,
    SIDES,
    Row,
    find_rows,
)
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text

_log = logging.getLogger(__name__)
LABELS_VERSION = 1
# The values of the column `use`. A row without one serves both.
TEACH = 'teach'
SCORE = 'score'
# The start and end of a label that only names a file. A `LabelSet` gives it its time.
NO_TIME = -1.0
# An object or a list of them. No header, title or comment of a CSV file starts like this.
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\]])')
# The `choices` of each check whose rows are to be read. They are empty for yes and no.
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
    # `evaluate` never scores a row marked `TEACH`. `teach` never learns from one marked `SCORE`.
    use: str = ''
    # A picture in a folder. With `last_file`, it is the first of a stretch.
    file: str = ''
    last_file: str = ''
    # A place on the thing.
    point: Point | None = None
    # The outline of one thing. The rows of a frame that has one give all of its things.
    box: Box | None = None
    # The labels file that it stands in, and whether its row has cells of the user's own.
    origin: Path = field(default=Path(), compare=False)
    has_notes: bool = field(default=False, compare=False)
    # The image or annotation that it comes from, if that file is COCO.
    entry: str = field(default='', compare=False)

    @property
    def where(self) -> str:
        """What a message calls its place in its file."""
        return self.entry or f'line {self.line}'

    @property
    def has_place(self) -> bool:
        """Whether it is about one thing, by a point or a box."""
        return bool(self.point or self.box)

    def covers(self, time: float) -> bool:
        """Say whether the time is in the range."""
        return self.start - SLACK <= time <= self.end + SLACK


def read_labels(path: str | Path, checks: Choices | None = None) -> list[Label]:
    """Return the labels, or raise an error that names the line."""
    return some_labels(read_text(path), typed_path(path), checks)


def is_json(text: str) -> bool:
    """Say whether a labels file is JSON, and so no CSV."""
    return bool(_JSON_START.match(text))


def some_labels(text: str, path: Path, checks: Choices | None = None) -> list[Label]:
    """Return the labels in a file's text, which must have at least one."""
    labels = parse_labels(text, path, checks)
    if not labels:
        raise InputError(f'{path} has a header but no labels.')
    return labels


def parse_labels(text: str, path: Path, checks: Choices | None = None) -> list[Label]:
    """Return the labels in a file's text, which may have none.

    Of a row about a check that is not among `checks`, only the check's name is read.
    """
    if is_json(text):
        raise InputError(
            f'{path} is JSON, which teach and evaluate read but nothing here changes. Label into '
            'a CSV file, and give them --labels for each of the two.'
        )
    version = re.search(r'^"?# *labels version (\d{1,9})', text, re.MULTILINE)
    if version and int(version[1]) > LABELS_VERSION:
        raise InputError(f'{path} is of labels version {version[1]}. Upgrade vlm_genai_ros.')
    labels = []
    for row in find_rows(text.split('\n'), path):
        try:
            labels.append(_label(row, path, checks))
        except InputError as error:
            raise InputError(f'{path}, line {row.line}: {error}') from None
    return labels


def check_named(given: str, names: Collection[str]) -> str:
    """Return the check that a label means, whatever its case, or nothing."""
    if given in names:
        return given
    return next((name for name in names if name.lower() == given.lower()), '')


def _label(row: Row, path: Path, checks: Choices | None) -> Label:
    written = row.values()
    cells = dict.fromkeys(COLUMNS, '') | written
    for name in COLUMNS:
        if len(cells[name]) > LONGEST_CELL:
            raise InputError(f'{name} has over {LONGEST_CELL} characters. Is a quote missing?')
    use = cells['use'].lower()
    check = check_named(cells['check'], checks or ())
    if checks is not None and cells['check'] and not check:
        return Label(NO_TIME, NO_TIME, cells['check'], '', line=row.line, use=use, origin=path)

    has_times = bool(cells['start'] or cells['end']) or ('start' in written and not cells['file'])
    needed = list(REQUIRED) if has_times else ['file', 'check', 'answer']
    if cells['last_file']:
        needed.append('file')
    for name in needed:
        if not cells[name]:
            raise InputError(f'{name} is empty. Fill it in, or start the line with #.')
    start, end = _times(cells, row.header.delimiter) if has_times else (NO_TIME, NO_TIME)
    answer = read_answer(cells['answer'], (checks or {}).get(check, ()))
    if use not in ('', TEACH, SCORE):
        raise InputError(f'use must be {TEACH}, {SCORE} or empty, not {cells["use"]!r}.')
    point = read_point(cells['x'], cells['y'])
    if point and (end > start or cells['last_file']):
        raise InputError('a point is on one frame, and this is a range. Empty x and y.')
    if point and answer == NO:
        raise InputError('a no has nothing to point at. Empty x and y, or answer yes.')
    sides = [cells[side] for side in SIDES]
    if any(sides) and (end > start or cells['last_file']):
        raise InputError(
            'a box is on one frame, and this is a range. Give the box a row whose end is its '
            'start, or empty left, top, right and bottom.'
        )
    if any(sides) and answer == NO:
        raise InputError('a no has no box. Empty left, top, right and bottom, or answer yes.')
    return Label(
        start=start,
        end=end,
        check=cells['check'],
        answer=answer,
        source=cells['source'],
        topic=cells['topic'],
        line=row.line,
        use=use,
        file=cells['file'],
        last_file=cells['last_file'],
        point=point,
        box=_box_around(point, sides, path) if point else read_box(sides),
        origin=path,
        has_notes=row.has_notes(),
    )


def _box_around(point: Point, sides: Sequence[str], path: Path) -> Box | None:
    """Return the box of a row that has a point too."""
    try:
        box = read_box(sides)
    except InputError:
        # Files from before there were boxes may keep the pixels that their points were made from.
        _warn_of_unread_sides(path)
        return None
    if box is None:
        return None
    left, top, right, bottom = box
    slack = ROUNDING_SHARE
    if not contains((left - slack, top - slack, right + slack, bottom + slack), point):
        raise InputError('the point is outside the box. Give each thing a row, or empty x and y.')
    return box


@lru_cache(maxsize=64)
def _warn_of_unread_sides(path: Path) -> None:
    _log.warning(
        '%s: in some rows with a point, left, top, right and bottom are no box in shares of the '
        'picture. Only the point is read there.',
        path,
    )


def _times(cells: Mapping[str, str], delimiter: str) -> tuple[float, float]:
    # Spreadsheets put semicolons between cells where the comma is the decimal mark.
    has_decimal_comma = delimiter == ';'
    start = read_seconds('start', cells['start'], has_decimal_comma)
    end = read_seconds('end', cells['end'], has_decimal_comma)
    if end < start:
        raise InputError(f'the end ({cells["end"]}) is before the start ({cells["start"]}).')
    return start, end
