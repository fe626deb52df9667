"""Reads bag files from the front, for those whose index a power loss left unwritten."""

import bz2
import io
import shutil
import sqlite3
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DAMAGE = (EOFError, OSError, ValueError, LookupError, RuntimeError, struct.error, zstd.ZstdError)
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    'zstd': zstd.ZstdDecompressor,
    'lz4': lz4.frame.LZ4FrameDecompressor,
    'bz2': bz2.BZ2Decompressor,
}
_LARGEST_RECORD = 1 << 30


class Message(NamedTuple):
    """A serialized message, and when the recorder received it."""

    topic: str
    type: str
    received: int
    data: bytes | memoryview


def unpacked(data: bytes | memoryview) -> bytes | memoryview:
    """Undo rosbag2's compression of single messages, if it was applied."""
    return bytes(zstd.decompress(data)) if data[:4] == b'\x28\xb5\x2f\xfd' else data


@contextmanager
def plain_file(path: Path) -> Iterator[Path]:
    """Give the file itself, or a temporary copy of as much of a `.zstd` file as unpacks."""
    if path.suffix != '.zstd':
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, path.stem)
        cut_short = suppress(EOFError, zstd.ZstdError)
        with copy.open('wb') as target, zstd.open(path) as source, cut_short:
            shutil.copyfileobj(source, target)
        yield copy


def salvage(path: Path) -> Iterator[Message]:
    """Yield the file's messages up to the first damage."""
    with plain_file(path) as plain, plain.open('rb') as file, suppress(*_DAMAGE, sqlite3.Error):
        if plain.suffix == '.db3':
            with tempfile.TemporaryDirectory() as scratch:
                yield from _sqlite(plain, Path(scratch))
        elif plain.suffix == '.mcap':
            file.seek(8)
            yield from _mcap(file, {}, {})
        else:
            file.readline(20)
            yield from _ros1(file, {})


def _read(file: IO[bytes], size_format: str) -> tuple[bytes, bool]:
    """Return a length-prefixed field, and whether it is whole."""
    (size,) = struct.unpack(size_format, file.read(struct.calcsize(size_format)))
    data = file.read(min(size, _LARGEST_RECORD))
    return data, len(data) == size


def _text(file: IO[bytes]) -> str:
    return _read(file, '<I')[0].decode()


def _inflated(data: bytes, compression: str) -> IO[bytes]:
    plain = compression in ('', 'none')
    return io.BytesIO(data if plain else _DECOMPRESSORS[compression]().decompress(data))


def _mcap(
    file: IO[bytes], schemas: dict[bytes, str], channels: dict[bytes, tuple[str, str]]
) -> Iterator[Message]:
    while (opcode := file.read(1)) not in (b'', b'\0'):
        data, whole = _read(file, '<Q')
        record = io.BytesIO(data)
        if opcode == b'\x06':
            record.seek(28)
            compression = _text(record)
            yield from _mcap(_inflated(_read(record, '<Q')[0], compression), schemas, channels)
        elif not whole:
            return
        elif opcode == b'\x03':
            key = record.read(2)
            schemas[key] = _text(record)
        elif opcode == b'\x04':
            key, schema = record.read(2), record.read(2)
            channels[key] = (_text(record), schemas.get(schema, ''))
        elif opcode == b'\x05':
            yield Message(*channels[data[:2]], struct.unpack_from('<Q', data, 6)[0], data[22:])


def _ros1(file: IO[bytes], connections: dict[bytes, tuple[str, str]]) -> Iterator[Message]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _ros1_fields(_read(file, '<I')[0])
        data, whole = _read(file, '<I')
        if header[b'op'] == b'\x05':
            yield from _ros1(_inflated(data, header[b'compression'].decode()), connections)
        elif not whole:
            return
        elif header[b'op'] == b'\x07':
            kind = _ros1_fields(data)[b'type'].decode().replace('/', '/msg/')
            connections[header[b'conn']] = (header[b'topic'].decode(), kind)
        elif header[b'op'] == b'\x02':
            sec, nanosec = struct.unpack('<II', header[b'time'])
            yield Message(*connections[header[b'conn']], sec * 10**9 + nanosec, data)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, file = {}, io.BytesIO(data)
    while file.tell() < len(data):
        name, _, value = _read(file, '<I')[0].partition(b'=')
        fields[name] = value
    return fields


def _sqlite(path: Path, scratch: Path) -> Iterator[Message]:
    # SQLite recovers its log by writing, and needs whole pages, so it gets a copy.
    copy = scratch / 'copy.db3'
    for suffix in ('', '-wal'):
        if Path(f'{path}{suffix}').exists():
            shutil.copyfile(f'{path}{suffix}', f'{copy}{suffix}')
    with copy.open('r+b') as file:
        header = file.read(32)
        page = int.from_bytes(header[16:18], 'big')
        page = 65536 if page == 1 else page
        pages = copy.stat().st_size // (page or 1)
        file.truncate(pages * page)
        file.seek(28)
        file.write(pages.to_bytes(4, 'big'))
    with closing(sqlite3.connect(copy)) as database:
        topics = {row[0]: row[1:] for row in database.execute('SELECT id, name, type FROM topics')}
        # Row by row, since a scan stops short of the damage and the last rows are lost with it.
        query = (
            'SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1'
        )
        last = -1
        while row := database.execute(query, (last,)).fetchone():
            last, topic, received, data = row
            name, kind = topics[topic]
            yield Message(name, kind, received, data)
