"""MCAP files, through the `mcap` library's records.

Its own message iterators stop at the first damage, and sort a file with no index in memory. So
the file is read piece by piece: a piece is a chunk, or a run of messages outside of chunks.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import MAGIC_SIZE, CRCValidationError, StreamReader
from mcap.summary import Summary

from vlm_genai_ros.sources.bags.mcap_pieces import (
    BAD_CHECKSUM,
    BAD_CHUNK,
    Piece,
    opened,
    read,
    read_ahead,
)
from vlm_genai_ros.sources.bags.storage import (
    CUT_SHORT,
    LARGEST_CHUNK,
    Damage,
    Message,
    Topic,
    ros2_type,
)

_RUN_BYTES = 1 << 20


class McapFile:
    """A `Storage`. A file whose summary does not say enough is read once to index it."""

    def __init__(self, path: Path) -> None:
        self._damage: set[Damage] = set()
        self._pieces: list[Piece] = []
        self._channel_sets: dict[frozenset[int], frozenset[int]] = {}
        with path.open('rb') as file:
            summary = Summary()
            with suppress(Exception):
                summary = SeekingReader(file).get_summary() or summary
            counts = self._take_index(summary) or self._scan(file, summary, path.stat().st_size)
        self._pieces.sort(key=lambda piece: piece.first_time)
        types = {key: ros2_type(schema.name) for key, schema in summary.schemas.items()}
        self._topics = {
            key: Topic(c.topic, types.get(c.schema_id, 'no schema'), c.message_encoding)
            for key, c in summary.channels.items()
        }
        self.counts: Counter[Topic] = Counter()
        for key, topic in self._topics.items():
            self.counts[topic] += counts.get(key, 0)

    def messages(self, path: Path, topics: Collection[Topic]) -> Iterator[Message | Damage]:
        """Yield in order of log time, holding only the pieces that overlap."""
        wanted = {key: topic for key, topic in self._topics.items() if topic in topics}
        waiting: list[tuple[int, int, Message]] = []
        order = count()
        pieces = (p for p in self._pieces if not p.channels or not p.channels.isdisjoint(wanted))
        for piece, found in read_ahead(path, pieces if wanted else ()):
            while waiting and waiting[0][0] <= piece.first_time:
                yield heapq.heappop(waiting)[2]
            for record in found:
                if isinstance(record, Damage):
                    yield record
                elif isinstance(record, records.Message) and record.channel_id in wanted:
                    message = Message(wanted[record.channel_id], record.log_time, record.data)
                    heapq.heappush(waiting, (record.log_time, next(order), message))
        yield from (message for _, _, message in sorted(waiting))
        yield from sorted(self._damage)

    def _add(self, offset: int, size: int, time: int, channels: Collection[int]) -> None:
        # Most pieces have the same channels, and share one set.
        own = frozenset(channels)
        self._pieces.append(Piece(offset, size, time, self._channel_sets.setdefault(own, own)))

    def _take_index(self, summary: Summary) -> dict[int, int]:
        """Return the channels' message counts, or nothing if the summary leaves something out."""
        counts = summary.statistics.channel_message_counts if summary.statistics else {}
        schemas = {0, *summary.schemas}
        known = {key for key, c in summary.channels.items() if c.schema_id in schemas}
        chunks = summary.statistics.chunk_count if summary.statistics else 0
        if not (counts and known >= counts.keys() and 0 < chunks == len(summary.chunk_indexes)):
            return {}
        for c in summary.chunk_indexes:
            self._add(
                c.chunk_start_offset, c.chunk_length, c.message_start_time, c.message_index_offsets
            )
        return counts

    def _scan(self, file: IO[bytes], summary: Summary, size: int) -> dict[int, int]:
        """Find the pieces, add their channels and schemas to the summary, and count messages."""
        counts: Counter[int] = Counter()
        times: dict[int, int] = {}
        start = 0
        for record, before, after in self._walk(file, summary, size):
            is_chunk = record is None or isinstance(record, records.Chunk)
            if times and (is_chunk or before - start > _RUN_BYTES):
                self._add(start, before - start, min(times.values()), times)
                times = {}
            start = start if times else before
            whole = Piece(before, after - before, 0, frozenset())
            for inner in read(file, whole) if record is None else opened(record):
                if isinstance(inner, records.Schema):
                    summary.schemas.setdefault(inner.id, inner)
                elif isinstance(inner, records.Channel):
                    summary.channels.setdefault(inner.id, inner)
                elif isinstance(inner, records.Message):
                    key = inner.channel_id
                    counts[key] += 1
                    times[key] = min(inner.log_time, times.get(key, inner.log_time))
                elif isinstance(inner, Damage) and record is not None:
                    self._damage.add(inner)
            if times and is_chunk:
                self._add(start, after - start, min(times.values()), times)
                times = {}
        if counts.keys() - summary.channels.keys():
            self._damage.add(Damage('has messages of no known topic'))
        declared = summary.statistics.channel_message_counts if summary.statistics else {}
        return counts | Counter(declared)

    def _walk(
        self, file: IO[bytes], summary: Summary, size: int
    ) -> Iterator[tuple[records.McapRecord | None, int, int]]:
        """Yield each record with its extent. None is for where the library stops."""
        resumes = sorted((c.chunk_start_offset for c in summary.chunk_indexes), reverse=True)
        start = 0
        while True:
            file.seek(start)
            reader = StreamReader(
                file,
                skip_magic=start > 0,
                emit_chunks=True,
                validate_crcs=True,
                record_size_limit=min(size, LARGEST_CHUNK) * 2,
            )
            start = start or MAGIC_SIZE
            try:
                for record in reader.records:
                    if isinstance(record, (records.DataEnd, records.Footer)):
                        break
                    yield record, start, (start := file.tell())
            except CRCValidationError:
                self._damage.add(BAD_CHECKSUM)
            except Exception:
                while resumes and resumes[-1] <= start:
                    resumes.pop()
                self._damage.add(BAD_CHUNK if summary.chunk_indexes else CUT_SHORT)
                yield None, start, resumes[-1] if resumes else size
                if resumes:
                    start = resumes.pop()
                    continue
                return
            yield None, start, start
            return
