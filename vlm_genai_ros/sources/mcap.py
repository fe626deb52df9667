"""A short cut through uncompressed MCAP files, whose frames rosbags would copy three times."""

import struct
import zlib
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

from vlm_genai_ros.sources.salvage import Message

_MESSAGE = 0x05
_RECORD = struct.Struct('<BQ')
# A chunk's record up to its content, with no compression named. Only the checksum is needed.
_CHUNK = struct.Struct('<33xI12x')
# A message's channel and receive time, between its sequence number and its publish time.
_HEAD = struct.Struct('<H4xQ8x')


def plain_chunks(reader: Any) -> list[Any]:
    """Return the open reader's index of chunks, if they are uncompressed and in order of time."""
    chunks = getattr(getattr(reader, 'storage', None), 'chunks', [])
    in_order = all(a.message_end_time <= b.message_start_time for a, b in pairwise(chunks))
    return chunks if in_order and not any(chunk.compression for chunk in chunks) else []


def read_chunks(reader: Any, chunks: list[Any], connections: Collection[Any]) -> Iterator[Message]:
    """Yield the connections' messages from `plain_chunks`, each as a view of its chunk."""
    channels, file = {c.id: c for c in connections}, reader.storage.bio
    for chunk in chunks:
        if any(map(chunk.channel_count.get, channels)):
            file.seek(chunk.chunk_start_offset)
            (checksum,) = _CHUNK.unpack(file.read(_CHUNK.size))
            content = memoryview(file.read(chunk.uncompressed_size))
            if checksum and zlib.crc32(content) != checksum:
                raise ValueError('a chunk does not match its checksum')
            yield from sorted(_messages(content, channels), key=lambda message: message.received)


def _messages(content: memoryview, channels: dict[int, Any]) -> Iterator[Message]:
    while content:
        opcode, size = _RECORD.unpack_from(content)
        record, content = content[_RECORD.size :][:size], content[_RECORD.size + size :]
        if len(record) < size:
            raise ValueError('a record runs past the end of its chunk')
        if opcode == _MESSAGE:
            channel, received = _HEAD.unpack_from(record)
            if found := channels.get(channel):
                yield Message(found.topic, found.msgtype, received, record[_HEAD.size :])
