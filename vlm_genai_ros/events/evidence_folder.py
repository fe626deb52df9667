"""A bounded folder of evidence. Only files with a name that was made here are ever removed."""

import math
import re
import tempfile
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path

# The stem ends in a checksum of the rest, which tells it from a look-alike or a renamed copy.
_OURS = re.compile(r'((\d{8}T\d{6}\.\d{6}Z[\w-]*)_v1([0-9a-f]{8}))\.(?:jpg|json)(?:\.part)?')
_SUFFIXES = ('.json', '.jpg', '.json.part', '.jpg.part')
_RESCAN = 60.0


def new_stem(words: Sequence[str]) -> str:
    """Return a file stem: the present time, and the words without unsafe characters."""
    text = '_'.join(re.sub(r'\W+', '-', word, flags=re.ASCII) for word in words if word)[:120]
    start = f'{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}Z_{text}'
    return f'{start}_v1{_checksum(start)}'


def _checksum(text: str) -> str:
    return f'{zlib.crc32(text.encode()):08x}'


class EvidenceFolder:
    """Making one creates the folder, or raises `InputError`. One thread at a time may `save`."""

    def __init__(self, path: str) -> None:
        self.path = typed_path(path).absolute()
        # The bytes under each stem, oldest first.
        self._sizes: dict[str, int] = {}
        self.size = 0
        self._scanned_at = -math.inf
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(
                f'evidence_path {path} is not a folder that can be written: {error.strerror}.'
            ) from None

    def save(self, stem: str, jpeg: bytes, record: bytes, most: int) -> None:
        """Write both files or neither, after making room within `most` bytes."""
        if (size := len(jpeg) + len(record)) > most:
            raise InputError(f'One picture needs {size / 1e6:.2g} MB: raise evidence_max_mb.')
        self.path.mkdir(parents=True, exist_ok=True)
        # People move files away, and other nodes may add theirs.
        if time.monotonic() - self._scanned_at >= _RESCAN or self._oldest_is_gone():
            self._scan()
        while self.size + size > most:
            self._remove(next(iter(self._sizes)))
        try:
            # The record comes last, so whoever sees it finds its picture whole.
            for suffix, data in (('.jpg', jpeg), ('.json', record)):
                partial = self.path / f'{stem}{suffix}.part'
                partial.write_bytes(data)
                partial.replace(self.path / f'{stem}{suffix}')
        except OSError:
            with suppress(OSError):
                self._remove(stem)
            raise
        self._sizes[stem] = size
        self.size += size

    def _oldest_is_gone(self) -> bool:
        stem = next(iter(self._sizes), None)
        return bool(stem) and not any((self.path / f'{stem}{s}').exists() for s in _SUFFIXES)

    def _scan(self) -> None:
        found: dict[str, int] = {}
        for file in sorted(self.path.iterdir()):
            if (name := _OURS.fullmatch(file.name)) and name[3] == _checksum(name[2]):
                with suppress(FileNotFoundError):
                    found[name[1]] = found.get(name[1], 0) + file.lstat().st_size
        # Known files keep their order, so that a clock that was set back removes no new one.
        self._sizes = {stem: found[stem] for stem in (*self._sizes, *found) if stem in found}
        self.size, self._scanned_at = sum(found.values()), time.monotonic()

    def _remove(self, stem: str) -> None:
        for suffix in _SUFFIXES:
            (self.path / f'{stem}{suffix}').unlink(missing_ok=True)
        self.size -= self._sizes.pop(stem, 0)
