"""Changes a labels file, so that no crash or second writer can damage it."""

import codecs
import csv
import io
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.labels import (
    LABELS_VERSION,
    NO_TIME,
    Choices,
    Label,
    find_header,
    parse_labels,
)
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text

_NEW_FILE = f'# labels version {LABELS_VERSION}\nstart,end,check,answer,use,source,topic\n'
_LOCK_SECONDS = 10


class Sheet:
    """The labels file. Each change rereads it, and leaves every other line as it is."""

    def __init__(self, path: str | Path, choices: Choices) -> None:
        self.path, self._choices = typed_path(path).resolve(), choices
        self._seen: tuple[int, ...] | None = None
        self._text = _NEW_FILE
        self._labels: list[Label] = []
        self._lock = FileLock(self._beside('lock'), timeout=_LOCK_SECONDS)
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
            self._labels = parse_labels(text, self.path, self._choices)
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
            labels = parse_labels(text, self.path, self._choices)
            self._save(text)
            self._text, self._labels, self._seen = text, labels, self._version()
            return labels[len(labels) - len(add) :]

    def _with_rows(self, lines: list[str], labels: Sequence[Label]) -> list[str]:
        at, delimiter, columns = find_header(lines, self.path)
        rows = [_cells(label) for label in labels]
        needed = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
        missing = [name for name in needed if name not in columns]
        # Files that were joined repeat their header.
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
                row.update({name: row[name].replace('.', ',') for name in ('start', 'end')})
            writer.writerow([row.get(name, '') for name in (*columns, *missing)])
        old = [header if line == lines[at] else line for line in lines]
        return [*old, *out.getvalue().split('\n')[:-1]]

    def _save(self, text: str) -> None:
        before = self.path.read_bytes() if self.path.exists() else b''
        # Spreadsheets know UTF-8 by its mark, so a file that was anything but plain UTF-8 gets it.
        plain = before.decode(errors='ignore').encode() == before
        marked = not plain or before.startswith(codecs.BOM_UTF8)
        if not plain:
            # Its encoding may have been guessed wrongly.
            shutil.copy2(self.path, self.path.with_name(f'{self.path.name}.original'))
        draft = self._beside('new')
        with draft.open(
            'w',
            encoding='utf-8-sig' if marked else 'utf-8',
            newline='\r\n' if b'\r' in before else '\n',
        ) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if self.path.exists():
            shutil.copymode(self.path, draft)
        draft.replace(self.path)

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f'.{self.path.name}.{suffix}')


def _cells(label: Label) -> dict[str, str]:
    times = {
        name: '' if time == NO_TIME else f'{time:.6f}'.rstrip('0').rstrip('.')
        for name, time in (('start', label.start), ('end', label.end))
    }
    names = ('check', 'answer', 'use', 'source', 'topic', 'file')
    return times | {name: _as_text(getattr(label, name)) for name in names}


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell, and the reader from taking it for a comment."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@#'")) else cell
