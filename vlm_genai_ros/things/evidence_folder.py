"""A bounded folder of evidence. Each writer counts and removes only its own files."""

import json
import math
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path

# The stem ends in a checksum of the rest, which tells it from a look-alike or a renamed copy. From
# version 2 on, its writer's id comes before that.
_NAME = re.compile(
    r'(?P<stem>(?P<start>\d{8}T\d{6}\.\d{6}Z[\w-]*?(?:_(?P<writer>[0-9a-f]{6})(?=_v2))?)'
    r'_v[12](?P<checksum>[0-9a-f]{8}))\.(?:jpg|json)(?:\.part)?'
)
_SUFFIXES = ('.json', '.jpg', '.json.part', '.jpg.part')
# Seconds after which the folder is counted again, since people move files away.
_RESCAN = 60.0
_TIME = '%Y%m%dT%H%M%S.%f'
_EPOCH = datetime.fromtimestamp(0, timezone.utc)


def is_evidence(name: str) -> bool:
    """Say whether a file has a name that evidence gets."""
    return bool(_NAME.fullmatch(name))


def read_evidence(pictures: Iterable[Path]) -> dict[str, dict[str, Any]]:
    """Return the record of each picture that is evidence, by the picture's name.

    One that was renamed is known by the record beside it. A record that is damaged is empty.
    """
    records = {}
    for picture in pictures:
        record = record_beside(picture) if picture.suffix == '.jpg' else {}
        if record or is_evidence(picture.name):
            records[picture.name] = record
    return records


def record_beside(picture: Path) -> dict[str, Any]:
    """Return the record of evidence that has a picture's stem, or else an empty one."""
    # After a kill between the two renames, the picture's own record is still a draft.
    draft = picture.with_suffix('.json.part')
    is_drafted = draft.exists() and not picture.with_suffix('.jpg.part').exists()
    file = draft if is_drafted else picture.with_suffix('.json')
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads(file.read_bytes()))
        if is_evidence(record.setdefault('evidence', picture.name)):
            return record
    return {}


def saved_at(name: str) -> int:
    """Return the time in a name that evidence got, in nanoseconds."""
    when = datetime.strptime(name.partition('Z')[0], _TIME).replace(tzinfo=timezone.utc)
    return (when - _EPOCH) // timedelta(microseconds=1) * 1000


def safe_words(words: Sequence[str]) -> str:
    """Return the words as they stand in a file's name."""
    return '_'.join(re.sub(r'\W+', '-', word, flags=re.ASCII)[:40] for word in words if word)


def writer_id(name: str) -> str:
    """Return an id for a node, which lasts over restarts, and differs between robots."""
    machine = Path('/etc/machine-id')
    where = [machine.read_text() if machine.exists() else '', os.environ.get('ROS_DOMAIN_ID', '0')]
    return _checksum(' '.join([name, *where]))[:6]


def _checksum(text: str) -> str:
    return f'{zlib.crc32(text.encode()):08x}'


class EvidenceFolder:
    """Making one creates the folder, or raises `InputError`. One thread at a time may `save`."""

    def __init__(self, path: str, writer: str) -> None:
        self.path = typed_path(path).absolute()
        self._writer = writer_id(writer)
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

    def new_stem(self, words: Sequence[str], stamp: int | None = None) -> str:
        """Return a file stem of the stamp's time, or the present, and the words made safe."""
        when = datetime.now(timezone.utc)
        if stamp is not None:
            when = _EPOCH + timedelta(microseconds=stamp // 1000)
        start = f'{when:{_TIME}}Z_{safe_words(words)}_{self._writer}'
        return f'{start}_v2{_checksum(start)}'

    def holds(self, name: str) -> bool:
        """Say whether a picture of this writer has been saved, and not removed since."""
        return name.removesuffix('.jpg') in self._sizes

    def save(self, stem: str, jpeg: bytes, record: bytes, most: int) -> bool:
        """Make room within `most` bytes, and write or replace both files. True if new."""
        if (size := len(jpeg) + len(record)) > most:
            raise InputError(f'One picture needs {size / 1e6:.2g} MB: raise evidence_max_mb.')
        self.path.mkdir(parents=True, exist_ok=True)
        if time.monotonic() - self._scanned_at >= _RESCAN or self._oldest_is_gone():
            self._scan()
        before = self._sizes.get(stem, 0)
        while self.size - before + size > most:
            self._remove(next(other for other in self._sizes if other != stem))
        # The record comes last, so whoever sees it finds its picture whole.
        drafts = {self._file(f'{stem}.jpg.part'): jpeg, self._file(f'{stem}.json.part'): record}
        try:
            for draft, data in drafts.items():
                _write(draft, data)
            for draft in drafts:
                os.replace(draft, draft.removesuffix('.part'))
        except OSError:
            with suppress(OSError):
                for draft in reversed(drafts):
                    _delete(draft)
            raise
        self._sizes[stem] = size
        self.size += size - before
        return not before

    def _file(self, name: str) -> str:
        """This is no `Path`, since that interns its name, which Python 3.12 then keeps forever."""
        return os.path.join(self.path, name)

    def _oldest_is_gone(self) -> bool:
        stem = next(iter(self._sizes), None)
        return bool(stem) and not any(os.path.exists(self._file(f'{stem}{s}')) for s in _SUFFIXES)

    def _scan(self) -> None:
        found: dict[str, int] = {}
        for file in sorted(os.listdir(self.path)):
            name = _NAME.fullmatch(file)
            # Version 1 does not say who wrote it.
            is_ours = name and name['writer'] in (None, self._writer)
            if name and is_ours and name['checksum'] == _checksum(name['start']):
                with suppress(FileNotFoundError):
                    size = os.lstat(self._file(file)).st_size
                    found[name['stem']] = found.get(name['stem'], 0) + size
        # Known files keep their order, so that a clock that was set back removes no new one.
        self._sizes = {stem: found[stem] for stem in (*self._sizes, *found) if stem in found}
        self.size = sum(found.values())
        self._scanned_at = time.monotonic()

    def _remove(self, stem: str) -> None:
        for suffix in _SUFFIXES:
            _delete(self._file(f'{stem}{suffix}'))
        self.size -= self._sizes.pop(stem, 0)


def _write(file: str, data: bytes) -> None:
    with open(file, 'wb') as stream:
        stream.write(data)


def _delete(file: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(file)
