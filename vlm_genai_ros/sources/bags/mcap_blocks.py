"""Reads the records in one block of an MCAP file, as far as they are whole."""

import os
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, get_chunk_data_stream

from vlm_genai_ros.sources.bags.storage import CUT_SHORT, LARGEST_CHUNK, Damage, decompress_chunk

BAD_CHECKSUM = Damage('has data that does not match its checksum')
BAD_CHUNK = Damage('has a damaged chunk')
_READERS = min(os.cpu_count() or 1, 4)
Found = records.McapRecord | Damage


class Block(NamedTuple):
    """Consecutive records that are read at once: at most one chunk, and about 1 MB besides."""

    offset: int
    size: int
    first_time: int = 0
    # Empty where the index does not tell.
    channels: tuple[int, ...] = ()


def read_ahead(path: Path, blocks: Iterable[Block]) -> Iterator[tuple[Block, list[Found]]]:
    """Yield each block with its records, while the next few are unpacked on other cores."""
    started: deque[Future[tuple[Block, list[Found]]]] = deque()
    with path.open('rb') as file, ThreadPoolExecutor(_READERS) as pool:
        for block in blocks:
            started.append(pool.submit(lambda p: (p, list(read_block(file, p))), block))
            if len(started) > _READERS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


class _View:
    """A stream whose reads are views, which spares each frame two copies."""

    def __init__(self, data: bytes | memoryview, strict: bool = True) -> None:
        self.rest = memoryview(data)
        self._strict = strict

    def read(self, size: int) -> memoryview:
        if self._strict and size > len(self.rest):
            raise EOFError
        part = self.rest[:size]
        self.rest = self.rest[size:]
        return part


def _records(data: bytes | memoryview) -> Iterator[records.McapRecord]:
    view: Any = _View(data)
    try:
        yield from StreamReader(view, skip_magic=True, emit_chunks=True).records
    except EOFError:
        # With no footer to stop at, the library ends by asking for one more record.
        if view.rest:
            raise


def _content(chunk: records.Chunk) -> bytes | memoryview:
    if chunk.compression in ('zstd', 'lz4') and chunk.uncompressed_size <= LARGEST_CHUNK:
        # The library unpacks only a whole chunk.
        with suppress(Exception):
            stream, size = get_chunk_data_stream(chunk)
            return stream.read(size)
    return decompress_chunk(chunk.data, chunk.compression)


def _unpacked(record: records.McapRecord) -> Iterator[Found]:
    """Yield a chunk's records, or any other record itself."""
    if not isinstance(record, records.Chunk):
        yield record
        return
    is_cut = False
    try:
        data = _content(record)
        is_cut = len(data) < record.uncompressed_size
        checksum = 0 if is_cut else record.uncompressed_crc
        is_bad = checksum and checksum != zlib.crc32(data)
        if is_cut or is_bad:
            yield CUT_SHORT if is_cut else BAD_CHECKSUM
        # Only the messages are dropped, since later chunks may need this one's channels.
        yield from (r for r in _records(data) if not (is_bad and isinstance(r, records.Message)))
    except Exception:
        yield CUT_SHORT if is_cut else BAD_CHUNK


def read_block(file: IO[bytes], block: Block) -> Iterator[Found]:
    """Yield a block's records, and damage where some are missing. Any thread may call this."""
    try:
        data = os.pread(file.fileno(), max(min(block.size, LARGEST_CHUNK), 0), block.offset)
        view: Any = _View(data, strict=False)
        stream = ReadDataStream(view)
        if data and stream.read1() == Opcode.CHUNK and stream.read8() >= len(view.rest):
            # Unlike `StreamReader`, this returns the start of a chunk that is cut short.
            yield from _unpacked(records.Chunk.read(stream))
        else:
            for record in _records(data):
                yield from _unpacked(record)
    except Exception:
        yield BAD_CHUNK
