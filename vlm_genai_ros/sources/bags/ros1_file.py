"""ROS 1 bags. rosbags needs the index at their end, so those without it are walked here."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rosbags import rosbag1

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.sources.bags.indexed_file import IndexedFile
from vlm_genai_ros.sources.bags.storage import (
    CUT_SHORT,
    LARGEST_CHUNK,
    Damage,
    Message,
    Storage,
    Topic,
    decompress_chunk,
    ros2_type,
)

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b'\x02', b'\x05', b'\x06', b'\x07'


def ros1_file(path: Path) -> Storage:
    """Open a `.bag` or `.bag.active` file."""
    return IndexedFile(path, rosbag1.Reader, _recover)


def _recover(path: Path) -> Iterator[Message | Damage]:
    topics: dict[bytes, Topic] = {}
    with path.open('rb') as file:
        # A first pass for the topics, since a damaged chunk may be the one that names them.
        for is_second in (False, True):
            file.seek(len('#ROSBAG V2.0\n'))
            finished = False
            for header, data in _records(file):
                # Only the index has these, and it follows the last message.
                finished |= header.get(b'op') == _CHUNK_INFO
                if header.get(b'op') == _CHUNK and is_second:
                    yield from _chunk(header, data, topics)
                elif is_second or header.get(b'op') == _CONNECTION:
                    yield from _take(header, data, topics)
    if not finished:
        yield CUT_SHORT


def _chunk(
    header: dict[bytes, bytes], data: bytes, topics: dict[bytes, Topic]
) -> Iterator[Message | Damage]:
    try:
        content = decompress_chunk(data, header[b'compression'].decode())
    except Exception:
        content = b'?'
    stream = io.BytesIO(content)
    end = 0
    for record in _records(stream):
        end = stream.tell()
        yield from _take(*record, topics)
    if end.to_bytes(4, 'little') != header.get(b'size'):
        yield Damage('has a chunk that is not whole')


def _take(
    header: dict[bytes, bytes], data: bytes, topics: dict[bytes, Topic]
) -> Iterator[Message | Damage]:
    try:
        if header[b'op'] == _CONNECTION:
            kind = ros2_type(_fields(data)[b'type'].decode())
            topics.setdefault(header[b'conn'], Topic(header[b'topic'].decode(), kind, 'ros1'))
        elif header[b'op'] == _MESSAGE:
            sec, nanosec = struct.unpack('<II', header[b'time'])
            yield Message(topics[header[b'conn']], sec * SECOND + nanosec, data)
    except (KeyError, ValueError, struct.error):
        yield Damage('has a damaged record')


def _records(file: IO[bytes]) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    """Yield the whole records, and what there is of a last chunk."""
    while b'op' in (header := _fields(_field(file)[0])):
        data, is_whole = _field(file)
        if is_whole or header[b'op'] == _CHUNK:
            yield header, data


def _field(file: IO[bytes]) -> tuple[bytes, bool]:
    prefix = file.read(4)
    size = int.from_bytes(prefix, 'little')
    data = file.read(min(size, LARGEST_CHUNK))
    return data, len(prefix) + len(data) == 4 + size


def _fields(data: bytes) -> dict[bytes, bytes]:
    fields = {}
    file = io.BytesIO(data)
    while field := _field(file)[0]:
        name, _, fields[name] = field.partition(b'=')
    return fields
