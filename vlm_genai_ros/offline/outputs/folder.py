"""The folder that a verb writes its results into."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.outputs.files import (
    IsInput,
    refuse_to_overwrite,
    uninterrupted,
    write_atomically,
)
from vlm_genai_ros.settings.paths import typed_path

# In the manifest's name, so that a release with another format takes no file for its own.
MANIFEST_VERSION = 1
# The subfolder for the results of a run that failed, if there are earlier results to keep.
INCOMPLETE = 'incomplete'


class OutputFolder:
    """Replaces only the files that the same verb wrote, and only if nobody has changed them.

    A manifest in the hidden folder `.vlm-genai` has a line for each such file, with its hash.
    Making an `OutputFolder` writes nothing.
    """

    def __init__(self, path: str | Path, verb: str, is_input: IsInput) -> None:
        self.path = typed_path(path)
        # Set this within `replacing`, and the earlier results stay.
        self.has_failed = False
        # Where `replacing` has put the results.
        self.destination = self.path
        self._verb = verb
        self._is_input = is_input
        self._hidden = self.path / '.vlm-genai'
        self._manifest = self._hidden / f'{verb}-{MANIFEST_VERSION}.jsonl'
        self._written = self._read_manifest()

    @property
    def kept_earlier(self) -> list[str]:
        """A sentence, if the results had to go beside the earlier ones."""
        if self.destination == self.path:
            return []
        return [
            f'The run failed, so the earlier results in {self.path} stay. '
            f'Its own are in {self.destination}.'
        ]

    def claim(self, names: Iterable[str]) -> None:
        """Raise `InputError` unless all these files may be written. Call it before slow work."""
        for name in names:
            refuse_to_overwrite(self.path / name, self._is_input, self._is_ours)

    def prepare(self, names: Iterable[str]) -> None:
        """Claim these files, and see that the folder takes a write. Call it before slow work."""
        self.claim(names)
        try:
            with self.locked():
                pass
        except OSError as error:
            raise InputError(f'Cannot write into {self.path}: {error.strerror}.') from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder, and keep a second run of the verb out of it."""
        self._hidden.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._hidden / f'{self._verb}.lock')
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f'Another {self._verb} is writing to {self.path}. Wait for it, or write '
                'somewhere else.'
            ) from None
        try:
            self._written |= self._read_manifest()
            self._save_manifest()
            yield
        finally:
            lock.release()

    def write(self, name: str, data: bytes) -> None:
        """Add one file now, while the folder is locked."""
        self.claim([name])
        entry = (name, hashlib.sha256(data).hexdigest())
        with self._manifest.open('a') as manifest:
            manifest.write(_lines([entry]))
        self._written.add(entry)
        write_atomically(self.path / name, data)

    @contextmanager
    def replacing(self, last: Sequence[str], keep_others: bool = False) -> Iterator[Path]:
        """Lock, and yield a draft folder. Only if all goes well do its files replace the old.

        Several files cannot be renamed in one step. So the files named in `last` are removed
        first and come back last, and even after a power cut they stand only beside their own
        run's files. The verb's other earlier files go too, unless it is to `keep_others`.

        If the run `has_failed`, earlier results stay, and the draft goes into a subfolder.
        """
        draft = self._hidden / f'{self._verb}-draft'
        with self.locked():
            try:
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                yield draft
                self._deliver(draft, last, keep_others)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                raise InputError(
                    f'Cannot write the results into {self.path}: {error.strerror}.'
                ) from None
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def _deliver(self, draft: Path, last: Sequence[str], keep_others: bool) -> None:
        aside = OutputFolder(self.path / INCOMPLETE, self._verb, self._is_input)
        if self.has_failed and any(self._is_ours(self.path / name) for name in last):
            self.destination = aside.path
            with aside.locked():
                aside._move_in(draft, last, keep_others=False)
            return
        self._move_in(draft, last, keep_others)
        if aside._written:
            # The draft is empty by now, so this removes what a failed run left.
            aside._move_in(draft, last, keep_others=False)
            aside._remove_if_empty()

    def _remove_if_empty(self) -> None:
        if {*self.path.iterdir()} == {self._hidden}:
            shutil.rmtree(self.path)

    def _move_in(self, draft: Path, last: Sequence[str], keep_others: bool) -> None:
        drafted = sorted(file.name for file in draft.iterdir())
        new = [*(n for n in drafted if n not in last), *(n for n in last if n in drafted)]
        self.claim(new)
        for name in new:
            with (draft / name).open('rb') as file:
                os.fsync(file.fileno())
        others = set() if keep_others else {name for name, _ in self._written} - {*last}
        old = [self.path / name for name in (*reversed(last), *others)]
        old = [file for file in old if self._is_ours(file) and not self._is_input(file)]
        self._written |= {(name, _hash(draft / name)) for name in new}
        self._save_manifest()
        with uninterrupted():
            for path in old:
                path.unlink()
            for name in new:
                (draft / name).replace(self.path / name)
        names = {name for name, _ in self._written}
        self._written &= {(n, _hash(self.path / n)) for n in names if (self.path / n).is_file()}
        self._save_manifest()

    def _is_ours(self, path: Path) -> bool:
        return path.is_file() and (path.name, _hash(path)) in self._written

    def _save_manifest(self) -> None:
        write_atomically(self._manifest, _lines(sorted(self._written)).encode())

    def _read_manifest(self) -> set[tuple[str, str]]:
        written = set()
        for line in self._manifest.read_bytes().splitlines() if self._manifest.exists() else ():
            # A kill can leave half of the last line.
            with suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                written.add((Path(name).name, digest))
        return written


def _lines(entries: Iterable[tuple[str, str]]) -> str:
    return ''.join(f'{json.dumps(entry)}\n' for entry in entries)


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open('rb') as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
