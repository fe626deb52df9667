"""Finds the headers and rows in a labels file's text, as people and spreadsheets save it."""

import csv
import difflib
import io
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vlm_genai_ros.core.errors import InputError

_log = logging.getLogger(__name__)
REQUIRED = ('start', 'end', 'check', 'answer')
SIDES = ('left', 'top', 'right', 'bottom')
COLUMNS = (*REQUIRED, 'source', 'topic', 'use', 'file', 'last_file', 'x', 'y', *SIDES)
# This goes before the name of a user's own column that is called as a side of a box is.
_OWN = 'own '
# Characters. No name or answer is this long, so a longer cell comes from a missing quote.
LONGEST_CELL = 1000
# Characters of a line that are searched for a header. This keeps a wrong, huge file quick.
_LONGEST_HEADER = 4096
# Lines above the header. A title takes a few, so a file with more is no labels file.
_MOST_TITLE_ROWS = 50
_DELIMITERS = ',;\t|'
# What other tools call the column `file`. These count only in a file without times.
_FILE_TITLES = ('filename', 'file name', 'file_name', 'image', 'picture')
# The apostrophe that keeps a spreadsheet from running a cell.
_ESCAPE = re.compile(r"^'(?=\s*[=+@#'-])")
# A spreadsheet's #N/A, #REF! or #### is a lost value, not a comment.
_COMMENT = re.compile(r'(?!(#N/A|#[A-Z/0]+[!?]|###+)$)#')
# What other tools call a point in the picture, as in x_center and cx.
_POINT_TITLE = re.compile(r'(?<![a-z])(?:c|p|cent(?:er|re))?[xy](?:c|pos|cent(?:er|re))?(?![a-z])')
# What they call a part of a box, as in xmin, y2, bbox and width.
_BOX_TITLE = re.compile(
    r'(?<![a-z])(?:[xy][_ ]?(?:min|max|[12])|b?box|left|top|right|bottom|width|height)(?![a-z])'
    r'|^[wh]$'
)
# A title is a misspelling of one of ours if difflib finds them this alike.
_ALIKE = 0.8
_UNIT = re.compile(r'\((s|sec|seconds)\)$|_s$')


@dataclass(frozen=True)
class Header:
    """The line at `index`, with its `titles` as they are written and the `columns` they mean."""

    index: int
    delimiter: str
    titles: list[str]
    columns: list[str]


@dataclass(frozen=True)
class Row:
    """A row's cells as they are written, and the indices of its lines. A note may take several."""

    header: Header
    lines: range
    cells: list[str]

    @property
    def line(self) -> int:
        """The number of its first line, as an editor shows it."""
        return self.lines.start + 1

    def values(self) -> dict[str, str]:
        """Return the plain text in each of the header's columns."""
        texts = [_ESCAPE.sub('', plain(cell)).lstrip() for cell in self.cells]
        empty = dict.fromkeys(self.header.columns, '')
        return empty | dict(zip(self.header.columns, texts, strict=False))

    def has_notes(self) -> bool:
        """Say whether it has anything in a column of the user's own."""
        pairs = zip(self.header.columns, self.cells, strict=False)
        return any(cell.strip() for column, cell in pairs if column not in COLUMNS)


def plain(text: str) -> str:
    """Return a cell or a name without the differences that no one can see."""
    # Normalising takes quadratic time, and no cell that matters is this long.
    if len(text) <= LONGEST_CELL:
        text = unicodedata.normalize('NFKC', text)
    return text.replace('\ufeff', '').replace('\u200b', '').strip()


def find_headers(lines: Sequence[str], path: Path) -> list[Header]:
    """Return each header. Files that were joined have several, and those may differ."""
    found = (_header(index, line) for index, line in enumerate(lines))
    headers = [header for header in found if header]
    if not headers or headers[0].index >= _MOST_TITLE_ROWS:
        raise InputError(
            f'{path}, line 1: no header with the columns {",".join(REQUIRED)}, '
            'or file,check,answer.'
        )
    for header in headers:
        for name in COLUMNS:
            if header.columns.count(name) > 1:
                line = header.index + 1
                raise InputError(f'{path}, line {line}: the column {name} is there twice.')
        _warn_of_look_alikes(path, header.index + 1, tuple(header.columns))
    return headers


def find_rows(lines: Sequence[str], path: Path) -> Iterator[Row]:
    """Yield each row that is neither empty nor a comment."""
    headers = find_headers(lines, path)
    ends = [header.index for header in headers[1:]] + [len(lines)]
    for header, end in zip(headers, ends, strict=True):
        yield from _rows_under(header, lines[header.index + 1 : end], path)


@lru_cache(maxsize=64)
def _warn_of_look_alikes(path: Path, line: int, columns: tuple[str, ...]) -> None:
    """Name the columns that are not read, although they seem to be meant for us."""
    lacking = [name for name in COLUMNS if name not in columns]
    others = [name.removeprefix(_OWN) for name in columns if name not in COLUMNS]
    places = [
        name
        for name in others
        if _BOX_TITLE.search(name) or ('x' in lacking and _POINT_TITLE.search(name))
    ]
    if places and 'left' in lacking:
        _log.warning(
            '%s, line %d: the columns %s are not read. A box goes under all of left, top, right '
            'and bottom, and a point under x and y, as shares of the picture.',
            path,
            line,
            ', '.join(places),
        )
    # A column called light is a misspelling only beside the other sides of a box.
    has_a_side = any(name in SIDES for name in others)
    lacking = [name for name in lacking if name not in SIDES or has_a_side]
    for name in (name for name in others if name not in SIDES):
        for meant in difflib.get_close_matches(name, lacking, n=1, cutoff=_ALIKE):
            text = '%s, line %d: the column %s is not read. Did you mean %s?'
            _log.warning(text, path, line, name, meant)


def _header(index: int, line: str) -> Header | None:
    line = line[:_LONGEST_HEADER]
    if 'answer' not in plain(line).lower():
        return None
    for delimiter in _DELIMITERS:
        titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        columns = _with_own_sides(_columns(titles))
        says_where = {'start', 'end'} <= set(columns) or 'file' in columns
        if says_where and {'check', 'answer'} <= set(columns):
            return Header(index=index, delimiter=delimiter, titles=titles, columns=columns)
    return None


def _columns(titles: Sequence[str]) -> list[str]:
    names = [_UNIT.sub('', plain(title).lstrip('# ').lower()).rstrip(' _') for title in titles]
    if {'start', 'end'} <= set(names):
        return names
    names = ['file' if name in _FILE_TITLES else name for name in names]
    if not {'start', 'end', 'file'} & set(names):
        # With no times and no other name, the source can only be a picture.
        names = ['file' if name == 'source' else name for name in names]
    return names


def _with_own_sides(names: Sequence[str]) -> list[str]:
    """Set apart the columns that only share a name with a side, such as a wheel's `left`.

    A box needs all four. The page adds its columns at the end, so the last of a name is the side.
    """
    last = {name: index for index, name in enumerate(names) if name in SIDES}
    sides = set(last.values()) if len(last) == len(SIDES) else set()
    return [
        _OWN + name if name in SIDES and index not in sides else name
        for index, name in enumerate(names)
    ]


def _rows_under(header: Header, lines: Sequence[str], path: Path) -> Iterator[Row]:
    body = io.StringIO('\n'.join(lines))
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    start = header.index + 1
    try:
        for cells in reader:
            end = header.index + 1 + reader.line_num
            texts = [plain(cell) for cell in cells]
            if any(texts) and not _COMMENT.match(texts[0]):
                if any(texts[len(header.columns) :]):
                    raise csv.Error('more cells than the header has; quote a decimal comma')
                yield Row(header=header, lines=range(start, end), cells=cells)
            start = end
    except csv.Error as error:
        raise InputError(f'{path}, line {start + 1}: {error}.') from None
