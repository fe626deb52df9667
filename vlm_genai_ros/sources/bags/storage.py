"""What the storage formats have in common."""

import bz2
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    'zstd': zstd.ZstdDecompressor,
    'lz4': lz4.frame.LZ4FrameDecompressor,
    'bz2': bz2.BZ2Decompressor,
}
LARGEST_CHUNK = 1 << 30


class Topic(NamedTuple):
    """A topic, with its type as ROS 2 spells it, and `cdr` or `ros1` for ROS's encodings."""

    name: str
    type: str
    encoding: str


class Message(NamedTuple):
    """A serialized message, and when the recorder received it."""

    topic: Topic
    received: int
    data: bytes | memoryview


class Damage(NamedTuple):
    """Yielded in place of missing messages. `what` completes a sentence about the file."""

    what: str


CUT_SHORT = Damage('was cut short')


class Storage(Protocol):
    """One file of a bag. Each read is given the path, which may be of an unpacked copy."""

    # The messages of each topic. Those of a file with no usable index are the readable ones.
    counts: Counter[Topic]

    def messages(self, path: Path, topics: Collection[Topic]) -> Iterator[Message | Damage]:
        """Yield the topics' messages, and read on after damage."""


def ros2_type(name: str) -> str:
    """Spell a message type as ROS 2 does, whether ROS 1, IDL or Foxglove's SDK named it."""
    if not (parts := re.fullmatch(r'(\w+)(?:[/.:]+msg)?[/.:]+(\w+)', name)):
        return name
    return f'{"foxglove_msgs" if parts[1] == "foxglove" else parts[1]}/msg/{parts[2]}'


def count(messages: Iterable[Message | Damage]) -> Counter[Topic]:
    """Count messages by their topic."""
    return Counter(message.topic for message in messages if isinstance(message, Message))


def decompress_chunk(data: bytes | memoryview, compression: str) -> bytes | memoryview:
    """Return as much of a chunk as unpacks, which for one that was cut short is its start."""
    if compression in ('', 'none'):
        return data
    return bytes(_DECOMPRESSORS[compression]().decompress(data))


def decompress_message(data: bytes | memoryview) -> bytes | memoryview:
    """Undo rosbag2's compression of single messages, if it was applied."""
    return bytes(zstd.decompress(data)) if data[:4] == b'\x28\xb5\x2f\xfd' else data


@contextmanager
def plain_file(path: Path) -> Iterator[tuple[Path, Damage | None]]:
    """Give the file itself, or a temporary copy of as much of a `.zstd` file as unpacks."""
    if path.suffix != '.zstd':
        yield path, None
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, path.stem)
        damage = None
        with copy.open('wb') as target, zstd.open(path) as source:
            try:
                shutil.copyfileobj(source, target)
            except EOFError:
                damage = CUT_SHORT
            except zstd.ZstdError:
                damage = Damage('does not unpack whole')
        yield copy, damage
