"""Swaps rows in a labels file's text, and leaves every other line and cell as it is."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.reading import NO_TIME, Label
from vlm_genai_ros.offline.labels.table import Header, Row, find_headers, find_rows
from vlm_genai_ros.offline.outputs.spreadsheets import as_text

# A column's name, and how many of that name come before it. A user's own may share a name.
Column = tuple[str, int]
# The cells of a row that are not empty, as they are written.
Cells = dict[Column, str]


@dataclass(frozen=True)
class Swap:
    """The rows `after` take the place of those `before`. With none before, they come last."""

    before: list[Cells]
    after: list[Cells]

    def reversed(self) -> 'Swap':
        """Return the swap that undoes this one."""
        return Swap(before=self.after, after=self.before)


def new_row(label: Label, header: Header) -> Swap:
    """Return the swap that adds a label under this header."""
    return Swap(before=[], after=[_filled(_written(label, header))])


def changed_row(row: Row, old: Label, new: Sequence[Label]) -> Swap:
    """Return the swap that turns a row into these labels. Each gets all cells that still hold."""
    cells = _cells_of(row)
    was = _written(old, row.header)
    after = []
    for label in new:
        now = _written(label, row.header)
        changes = {column: text for column, text in now.items() if text != was[column]}
        if (label.start, label.end) != (old.start, old.end):
            # A row that names its pictures may have no times, or those of an earlier day.
            changes |= {column: now[column] for column in (('start', 0), ('end', 0))}
        after.append(_filled(cells | changes))
    return Swap(before=[cells], after=after)


def swapped(text: str, swaps: Sequence[Swap], path: Path) -> str:
    """Return the text after these swaps. A header gains the columns that its new rows need."""
    lines = text.removesuffix('\n').split('\n')
    headers = find_headers(lines, path)
    leaving = _find(swaps, lines, path)
    # What each line becomes. The extra one at the end takes the rows that are added.
    output = [[line] for line in lines] + [[]]
    arriving: dict[int, list[tuple[int, Cells]]] = {header.index: [] for header in headers}
    for swap, rows in zip(swaps, leaving, strict=True):
        for row in rows:
            for index in row.lines:
                output[index] = []
        header = rows[0].header if rows else headers[-1]
        place = rows[0].lines.start if rows else len(lines)
        arriving[header.index] += [(place, cells) for cells in swap.after]
    for header in headers:
        columns = _columns_of(header)
        needed = dict.fromkeys(column for _, cells in arriving[header.index] for column in cells)
        missing = [column for column in needed if column not in columns]
        output[header.index] = [_widened(header, lines[header.index], missing)]
        for place, cells in arriving[header.index]:
            texts = [cells.get(column, '') for column in (*columns, *missing)]
            output[place].append(_line(texts, header))
    return ''.join(f'{line}\n' for group in output for line in group)


def _find(swaps: Sequence[Swap], lines: Sequence[str], path: Path) -> list[list[Row]]:
    """Return each swap's rows. They are found by their cells, since their lines may have moved."""
    if not any(swap.before for swap in swaps):
        return [[] for _ in swaps]
    rows: dict[frozenset[tuple[Column, str]], list[Row]] = {}
    for row in find_rows(lines, path):
        rows.setdefault(frozenset(_cells_of(row).items()), []).append(row)

    def take(cells: Cells) -> Row:
        alike = rows.get(frozenset(cells.items()))
        if not alike:
            raise InputError(
                'That label was changed elsewhere since. Open its mark, and answer again.'
            )
        return alike.pop()

    return [[take(cells) for cells in swap.before] for swap in swaps]


def _widened(header: Header, line: str, missing: Sequence[Column]) -> str:
    names = [name for name, _ in missing]
    if 'start' in names:
        # Beside times, only a column that is called `file` names pictures.
        pairs = zip(header.columns, header.titles, strict=True)
        line = _line(['file' if column == 'file' else title for column, title in pairs], header)
    return header.delimiter.join([line, _line(names, header)]) if names else line


def _line(cells: Iterable[str], header: Header) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=header.delimiter, lineterminator='\n').writerow(cells)
    return out.getvalue().removesuffix('\n')


def _columns_of(header: Header) -> list[Column]:
    return [(name, header.columns[:at].count(name)) for at, name in enumerate(header.columns)]


def _cells_of(row: Row) -> Cells:
    return _filled(dict(zip(_columns_of(row.header), row.cells, strict=False)))


def _filled(cells: Cells) -> Cells:
    return {column: text for column, text in cells.items() if text}


def _written(label: Label, header: Header) -> Cells:
    """Return the text of each of our columns."""
    x, y = label.point or (None, None)
    left, top, right, bottom = label.box or (None, None, None, None)
    texts = {
        'start': _number(None if label.start == NO_TIME else label.start, header),
        'end': _number(None if label.end == NO_TIME else label.end, header),
        'check': as_text(label.check),
        'answer': as_text(label.answer),
        'use': label.use,
        'source': as_text(label.source),
        'topic': as_text(label.topic),
        'file': as_text(label.file),
        'last_file': as_text(label.last_file),
        'x': _number(x, header),
        'y': _number(y, header),
        'left': _number(left, header),
        'top': _number(top, header),
        'right': _number(right, header),
        'bottom': _number(bottom, header),
    }
    return {(name, 0): text for name, text in texts.items()}


def _number(value: float | None, header: Header) -> str:
    if value is None:
        return ''
    text = f'{value:.6f}'.rstrip('0').rstrip('.')
    # A spreadsheet that writes semicolons reads 1.200 as a thousand and two hundred.
    return text.replace('.', ',') if header.delimiter == ';' else text
