"""Changes a labels file, so that no crash or second writer can damage it."""

import codecs
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.reading import LABELS_VERSION, Choices, Label, parse_labels
from vlm_genai_ros.offline.labels.rewriting import Swap, changed_row, new_row, swapped
from vlm_genai_ros.offline.labels.table import find_headers, find_rows
from vlm_genai_ros.offline.outputs.files import write_atomically
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text

_NEW_FILE = f'# labels version {LABELS_VERSION}\nstart,end,check,answer,source,topic\n'
# Another page holds the lock only while it saves, so one that is held this long is stuck.
_LOCK_SECONDS = 10
# What was done to the file in one step.
Change = list[Swap]
# Sees the labels that are about to be saved, and raises `InputError` to refuse them.
Verify = Callable[[list[Label]], object]


class LabelFile:
    """The labels file. Each change rereads it, and leaves every other line and cell as it is."""

    def __init__(self, path: str | Path, checks: Choices) -> None:
        self.path = typed_path(path).resolve()
        self._checks = checks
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
            self._text = text
            self._seen = version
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

    def change(
        self,
        add: Sequence[Label] = (),
        correct: Mapping[Label, Sequence[Label]] | None = None,
        verify: Verify | None = None,
    ) -> Change:
        """Append rows, and turn each row in `correct` into its new labels, in one step.

        Those rows go by their lines, so read them while the file is `locked`.
        """
        with self.locked():
            self.labels()
            lines = self._text.split('\n')
            rows = {row.line: row for row in find_rows(lines, self.path)} if correct else {}
            last_header = find_headers(lines, self.path)[-1]
            change = [
                changed_row(rows[old.line], old, new) for old, new in (correct or {}).items()
            ]
            change += [new_row(label, last_header) for label in add]
            self._apply(change, verify)
            return change

    def undo(self, change: Change, verify: Verify | None = None) -> None:
        """Put back the rows as they were, unless something else has changed them since."""
        with self.locked():
            self.labels()
            self._apply([swap.reversed() for swap in change], verify)

    def _apply(self, change: Change, verify: Verify | None) -> None:
        if not change:
            return
        text = swapped(self._text, change, self.path)
        # What the reader would refuse is never saved.
        labels = parse_labels(text, self.path, self._checks)
        if verify:
            verify(labels)
        self._save(text)
        self._text = text
        self._labels = labels
        self._seen = self._version()

    def _save(self, text: str) -> None:
        before = self.path.read_bytes() if self.path.exists() else b''
        was_utf8 = before.decode(errors='ignore').encode() == before
        if not was_utf8:
            # Its encoding may have been guessed wrongly.
            write_atomically(self._name_for_original(), before)
        if b'\r' in before:
            text = text.replace('\n', '\r\n')
        # Spreadsheets know UTF-8 by its mark, so a file that was anything but plain UTF-8 gets it.
        needs_mark = not was_utf8 or before.startswith(codecs.BOM_UTF8)
        write_atomically(self.path, text.encode('utf-8-sig' if needs_mark else 'utf-8'))

    def _name_for_original(self) -> Path:
        numbers = itertools.chain([''], itertools.count(2))
        copies = (self.path.with_name(f'{self.path.name}.original{n}') for n in numbers)
        return next(copy for copy in copies if not copy.exists())

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size
