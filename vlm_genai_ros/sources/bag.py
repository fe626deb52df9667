"""ROS 1 and ROS 2 bags, read without ROS."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame, Image, RawImage
from vlm_genai_ros.sources.mcap import plain_chunks, read_chunks
from vlm_genai_ros.sources.salvage import Message, plain_file, salvage, unpacked

_RAW, _COMPRESSED = 'sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage'
_log = logging.getLogger(__name__)


class BagSource:
    """A bag folder or file. What is damaged gives its readable messages, and a warning."""

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        self._files = [_File(file) for file in files]
        counts = sum((file.counts for file in self._files), Counter[str]())
        if not counts:
            raise InputError(f'{path} has no readable Image or CompressedImage message.')
        self.topics: dict[str, int | None] = dict(sorted(counts.items()))
        listing = path / 'metadata.yaml'
        if path.is_dir() and (missing := _missing_files(listing)):
            _log.warning('%s lists files that are missing: %s.', listing, ', '.join(missing))

    def frames(self, topics: Collection[str]) -> Iterator[tuple[str, Frame]]:
        """Yield frames with their header stamps. Receive times only stand in for zero stamps."""
        start = None
        for file in self._files:
            for message in file.messages(topics):
                start = message.received if start is None else start
                frame = _frame(message, file.is_ros1)
                yield message.topic, replace(frame, arrival=(message.received - start) / SECOND)


class _File:
    """One storage file. Reading them one by one confines damage to the file that has it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.is_ros1 = path.suffix in ('.bag', '.active')
        self.counts: Counter[str] = Counter()
        log = Path(f'{path}-wal')
        self._indexed = not (log.exists() and log.stat().st_size) and self._read_index()
        if not self._indexed:
            self.counts = Counter(m.topic for m in salvage(path) if m.type in (_RAW, _COMPRESSED))
            _log.warning(
                '%s is damaged or was cut short. %d images in it are readable.',
                path,
                self.counts.total(),
            )

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        if not self._indexed:
            yield from (message for message in salvage(self._path) if message.topic in topics)
            return
        try:
            with self._reader() as reader:
                wanted = [c for c in reader.connections if c.topic in topics]
                if chunks := plain_chunks(reader):
                    yield from read_chunks(reader, chunks, wanted)
                elif wanted:
                    for connection, received, data in reader.messages(wanted):
                        yield Message(connection.topic, connection.msgtype, received, data)
        except Exception as error:
            _log.warning('%s is damaged, and the rest of it is skipped: %s', self._path, error)

    def _read_index(self) -> bool:
        try:
            with self._reader() as reader:
                for connection in reader.connections:
                    if connection.msgtype in (_RAW, _COMPRESSED):
                        self.counts[connection.topic] += connection.msgcount
        except PermissionError:
            raise InputError(f'Cannot read {self._path}: permission denied.') from None
        except Exception:
            return False
        return True

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        kind: Any = rosbag1.Reader if self.is_ros1 else rosbag2.Reader
        with plain_file(self._path) as path, kind(path) as reader:
            yield reader


def _missing_files(listing: Path) -> list[str]:
    try:
        names = yaml.safe_load(listing.read_text())['rosbag2_bagfile_information']
        return [
            n for n in names['relative_file_paths'] if not listing.with_name(Path(n).name).exists()
        ]
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return []


@cache
def _deserializer(ros1: bool) -> Any:
    if ros1:
        return get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
    return get_typestore(Stores.LATEST).deserialize_cdr


def _frame(message: Message, ros1: bool) -> Frame:
    try:
        read = _deserializer(ros1)(memoryview(unpacked(message.data)), message.type)
    except Exception:
        # It goes on as a frame that is refused, and so is counted.
        return Frame(CompressedImage('a damaged message', b''), 0, received=message.received)
    image: Image
    if message.type == _RAW:
        data = np.asarray(read.data)
        image = RawImage(
            read.encoding, read.width, read.height, read.step, data, read.is_bigendian
        )
    else:
        image = CompressedImage(read.format, read.data.tobytes())
    stamp = read.header.stamp.sec * SECOND + read.header.stamp.nanosec
    return Frame(image, stamp, read.header.frame_id, message.received)
