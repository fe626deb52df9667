"""Changes a labels file, so that no crash or second writer can damage it."""

import codecs
import csv
import io
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.reading import (
    LABELS_VERSION,
    NO_TIME,
    Choices,
    Label,
    find_headers,
    parse_labels,
)
from vlm_genai_ros.offline.outputs.files import write_atomically
from vlm_genai_ros.offline.outputs.spreadsheets import as_text
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text

_NEW_FILE = f'# labels version {LABELS_VERSION}\nstart,end,check,answer,use,source,topic\n'
_LOCK_SECONDS = 10


class LabelFile:
    """The labels file. Each change rereads it, and leaves every other line as it is."""

    def __init__(self, path: str | Path, checks: Choices) -> None:
        self.path, self._checks = typed_path(path).resolve(), checks
        self._seen: tuple[int, ...] | None = None
        self._text = _NEW_FILE
        self._labels: list[Label] = []
        self._lock = FileLock(self.path.with_name(f'.{self.path.name}.lock'), _LOCK_SECONDS)
        self.labels()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for needed in (self.path.parent, self.path):
            if needed.exists() and not os.access(needed, os.W_OK):
                raise InputError(f'Cannot save labels: {needed} is read-only.')

    def labels(self) -> list[Label]:
        """Return what the file holds now. It is the same list until the file changes."""
        if (version := self._version()) != self._seen:
            text = read_text(self.path) if version else ''
            text = text if text.strip() else _NEW_FILE
            self._labels = parse_labels(text, self.path, self._checks)
            self._text, self._seen = text, version
        return self._labels

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from changing the file."""
        try:
            with self._lock:
                self._seen = None
                yield
        except Timeout:
            raise InputError(f'Another program has locked {self.path}.') from None

    def change(self, add: Sequence[Label], remove: Collection[Label] = ()) -> list[Label]:
        """Append and delete rows in one step, and return the new ones as they are read back."""
        with self.locked():
            places = {replace(label, line=0): label.line for label in self.labels()}
            gone = {places.get(replace(label, line=0)) for label in remove}
            lines = self._text.removesuffix('\n').split('\n')
            kept = [line for number, line in enumerate(lines, 1) if number not in gone]
            text = '\n'.join(self._with_rows(kept, add)) + '\n'
            # What the reader would refuse is never saved.
            labels = parse_labels(text, self.path, self._checks)
            self._save(text)
            self._text, self._labels, self._seen = text, labels, self._version()
            return labels[len(labels) - len(add) :]

    def _with_rows(self, lines: list[str], labels: Sequence[Label]) -> list[str]:
        last = find_headers(lines, self.path)[-1]
        at, delimiter, columns = last.index, last.delimiter, last.columns
        rows = [_cells(label) for label in labels]
        needed = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
        missing = [name for name in needed if name not in columns]
        header = delimiter.join([lines[at], *missing])
        if 'start' in missing:
            # Beside times, only a column called `file` names pictures.
            columns = ['file' if 'file' not in columns and c == 'source' else c for c in columns]
            missing = [name for name in needed if name not in columns]
            header = delimiter.join([*columns, *missing])
        out = io.StringIO()
        writer = csv.writer(out, delimiter=delimiter, lineterminator='\n')
        for row in rows:
            if delimiter == ';':
                # Such a spreadsheet reads 1.200 as a thousand and two hundred.
                row.update(
                    {name: row[name].replace('.', ',') for name in ('start', 'end', 'x', 'y')}
                )
            writer.writerow([row.get(name, '') for name in (*columns, *missing)])
        return [*lines[:at], header, *lines[at + 1 :], *out.getvalue().split('\n')[:-1]]

    def _save(self, text: str) -> None:
        before = self.path.read_bytes() if self.path.exists() else b''
        # Spreadsheets know UTF-8 by its mark, so a file that was anything but plain UTF-8 gets it.
        plain = before.decode(errors='ignore').encode() == before
        marked = not plain or before.startswith(codecs.BOM_UTF8)
        if not plain:
            # Its encoding may have been guessed wrongly.
            names = (f'{self.path.name}.original{n if n > 1 else ""}' for n in itertools.count(1))
            copies = (self.path.with_name(name) for name in names)
            write_atomically(next(copy for copy in copies if not copy.exists()), before)
        text = text.replace('\n', '\r\n') if b'\r' in before else text
        write_atomically(self.path, text.encode('utf-8-sig' if marked else 'utf-8'))

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _cells(label: Label) -> dict[str, str]:
    times = {
        name: '' if time == NO_TIME else f'{time:.6f}'.rstrip('0').rstrip('.')
        for name, time in (('start', label.start), ('end', label.end))
    }
    point = dict(zip('xy', (f'{share:g}' for share in label.point or ()), strict=False))
    names = ('check', 'answer', 'use', 'source', 'topic', 'file')
    return (
        times
        | {name: as_text(getattr(label, name)) for name in names}
        | {'x': '', 'y': ''}
        | point
    )
