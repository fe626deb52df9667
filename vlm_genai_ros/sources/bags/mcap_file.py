"""MCAP files, through the `mcap` library's records.

The library's message iterators stop at the first damage, sort a file with no index in memory,
and copy each frame once more on a single core. So the file is read block by block.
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

from vlm_genai_ros.sources.bags.mcap_blocks import (
    BAD_CHECKSUM,
    BAD_CHUNK,
    Block,
    read_ahead,
    read_block,
)
from vlm_genai_ros.sources.bags.storage import (
    CUT_SHORT,
    LARGEST_CHUNK,
    Damage,
    Message,
    Topic,
    ros2_type,
)

_BLOCK_BYTES = 1 << 20


class McapFile:
    """A `Storage`. A file whose summary does not say enough is read once to index it."""

    def __init__(self, path: Path) -> None:
        self._damage: set[Damage] = set()
        self._blocks: list[Block] = []
        with path.open('rb') as file:
            summary = Summary()
            with suppress(Exception):
                summary = SeekingReader(file).get_summary() or summary
            counts = self._take_index(summary) or self._scan(file, summary, path.stat().st_size)
        self._blocks.sort(key=lambda block: block.first_time)
        types = {key: ros2_type(schema.name) for key, schema in summary.schemas.items()}
        self._topics = {
            key: Topic(c.topic, types.get(c.schema_id, 'no schema'), c.message_encoding)
            for key, c in summary.channels.items()
        }
        self.counts: Counter[Topic] = Counter()
        for key, topic in self._topics.items():
            self.counts[topic] += counts.get(key, 0)

    def messages(self, path: Path, topics: Collection[Topic]) -> Iterator[Message | Damage]:
        """Yield in order of log time, holding only the blocks that overlap."""
        wanted = {key: topic for key, topic in self._topics.items() if topic in topics}
        waiting: list[tuple[int, int, Message]] = []
        order = count()
        blocks = (b for b in self._blocks if not b.channels or wanted.keys() & b.channels)
        for block, found in read_ahead(path, blocks if wanted else ()):
            while waiting and waiting[0][0] <= block.first_time:
                yield heapq.heappop(waiting)[2]
            for record in found:
                if isinstance(record, Damage):
                    yield record
                elif isinstance(record, records.Message) and record.channel_id in wanted:
                    message = Message(wanted[record.channel_id], record.log_time, record.data)
                    heapq.heappush(waiting, (record.log_time, next(order), message))
        yield from (message for _, _, message in sorted(waiting))
        yield from sorted(self._damage)

    def _take_index(self, summary: Summary) -> dict[int, int]:
        """Return the channels' message counts, or nothing if the summary leaves something out."""
        counts = summary.statistics.channel_message_counts if summary.statistics else {}
        schemas = {0, *summary.schemas}
        known = {key for key, c in summary.channels.items() if c.schema_id in schemas}
        chunks = summary.statistics.chunk_count if summary.statistics else 0
        if not (counts and known >= counts.keys() and 0 < chunks == len(summary.chunk_indexes)):
            return {}
        for c in summary.chunk_indexes:
            channels = tuple(c.message_index_offsets)
            block = Block(c.chunk_start_offset, c.chunk_length, c.message_start_time, channels)
            self._blocks.append(block)
        return counts

    def _scan(self, file: IO[bytes], summary: Summary, size: int) -> dict[int, int]:
        """Index the blocks, add their channels and schemas to the summary, and count messages."""
        counts: Counter[int] = Counter()
        for block, damage in _split(file, summary, size):
            messages = []
            self._damage.update([damage] if damage else [])
            for record in read_block(file, block):
                if isinstance(record, records.Schema):
                    summary.schemas.setdefault(record.id, record)
                elif isinstance(record, records.Channel):
                    summary.channels.setdefault(record.id, record)
                elif isinstance(record, records.Message):
                    messages.append((record.log_time, record.channel_id))
                elif isinstance(record, Damage) and not damage:
                    self._damage.add(record)
            if found := Counter(channel for _, channel in messages):
                self._blocks.append(Block(block.offset, block.size, min(messages)[0], (*found,)))
                counts += found
        if counts.keys() - summary.channels.keys():
            self._damage.add(Damage('has messages of no known topic'))
        declared = summary.statistics.channel_message_counts if summary.statistics else {}
        return counts | Counter(declared)


def _split(file: IO[bytes], summary: Summary, size: int) -> Iterator[tuple[Block, Damage | None]]:
    """Split the data into blocks. A damaged one reaches to the next indexed chunk, or the end."""
    chunks = [chunk.chunk_start_offset for chunk in summary.chunk_indexes]
    resume = 0
    while True:
        file.seek(resume)
        reader = StreamReader(
            file,
            skip_magic=resume > 0,
            emit_chunks=True,
            validate_crcs=True,
            record_size_limit=min(size, LARGEST_CHUNK) * 2,
        )
        start = end = resume or MAGIC_SIZE
        try:
            for record in reader.records:
                if isinstance(record, (records.DataEnd, records.Footer)):
                    break
                end = file.tell()
                if isinstance(record, records.Chunk) or end - start > _BLOCK_BYTES:
                    yield Block(start, end - start), None
                    start = end
            yield Block(start, end - start), None
        except CRCValidationError:
            yield Block(start, end - start), BAD_CHECKSUM
        except Exception:
            resume = min((offset for offset in chunks if end < offset < size), default=size)
            yield Block(start, end - start), None
            yield Block(end, resume - end), BAD_CHUNK if chunks else CUT_SHORT
            if resume < size:
                continue
        return
