"""A bag's frames and poses, from all its files."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.imaging.packets import PacketStream
from vlm_genai_ros.sources.bags.mcap_file import McapFile
from vlm_genai_ros.sources.bags.ros1_file import ros1_file
from vlm_genai_ros.sources.bags.serialization import ENCODINGS, deserialized
from vlm_genai_ros.sources.bags.sqlite_file import sqlite_file
from vlm_genai_ros.sources.bags.storage import Damage, Message, Storage, Topic, plain_file
from vlm_genai_ros.sources.messages import POSE_TYPES, TRANSPORT_TYPES, frame_of, pose_of
from vlm_genai_ros.sources.source import Loss, OnLoss, warn

_FORMATS: dict[str, Callable[[Path], Storage]] = {'.mcap': McapFile, '.db3': sqlite_file}


class BagSource:
    """A bag folder or file. Its files are read one by one, which confines damage to one."""

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        self.path = path
        self.files = files
        self._storages = {file: _open(file) for file in files}
        self._counts: Counter[Topic] = Counter()
        for storage in self._storages.values():
            self._counts.update(storage.counts)
        # Every topic's type, images or not.
        self.types = {topic.name: topic.type for topic in self._counts}
        images: Counter[str] = Counter()
        for topic in self._readable(self.types, TRANSPORT_TYPES.values()):
            images[topic.name] += self._counts[topic]
        self.topics: dict[str, int | None] = dict(sorted((+images).items()))
        if not self.topics:
            others = [f'\n  {t.name} ({t.type}, {t.encoding})' for t in sorted(+self._counts)]
            raise InputError(
                f'{path} has no readable Image, CompressedImage, CompressedVideo or FFMPEGPacket '
                f'message. {"It has:" if others else "Is it a bag?"}{"".join(others[:20])}'
            )

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        """Yield frames with their header stamps. Receive times only stand in for zero stamps."""
        streams = {topic: PacketStream() for topic in topics}
        damaged: Counter[str] = Counter()
        start = None
        for message in self._messages(self._readable(topics, TRANSPORT_TYPES.values()), lost):
            topic = message.topic.name
            start = message.received if start is None else start
            if (read := deserialized(message)) is None:
                damaged[topic] += 1
                continue
            frame = frame_of(read, message.received)
            frame = replace(frame, arrival=(message.received - start) / SECOND)
            yield from ((topic, whole) for whole in streams[topic].take(frame))
        for topic, stream in streams.items():
            yield from ((topic, whole) for whole in stream.finish())
            where = f'{topic} in {self.path}'
            if damaged[topic]:
                lost(Loss(f'{where} has damaged messages.', damaged[topic]))
            for reason, frames in stream.losses:
                lost(Loss(f'{where} {reason}.', frames or None))

    def poses(self, topic: str) -> Iterator[tuple[int, int, Pose]]:
        """Yield `(stamp, receive time, pose)`. Damaged poses are left out, with a warning."""
        damaged = 0
        for message in self._messages(self._readable([topic], POSE_TYPES), lambda loss: None):
            found = (read := deserialized(message)) and pose_of(read)
            if found and all(map(math.isfinite, found[1].position + found[1].orientation)):
                yield found[0] or message.received, message.received, found[1]
            else:
                damaged += 1
        if damaged:
            warn(Loss(f'{topic} in {self.path} has {damaged} poses that cannot be used.', 0))

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """See `Bag`."""
        for message in self._messages(
            self._readable([topic], [self.types[topic]]), lambda loss: None
        ):
            yield message.received, deserialized(message)

    def _readable(self, names: Collection[str], types: Collection[str]) -> set[Topic]:
        return {
            topic
            for topic in self._counts
            if topic.name in names and topic.type in types and topic.encoding in ENCODINGS
        }

    def _messages(self, topics: set[Topic], lost: OnLoss) -> Iterator[Message]:
        losses = []
        total = 0
        for file, storage in self._storages.items():
            found: set[Damage] = set()
            missing = sum(storage.counts[topic] for topic in topics)
            with plain_file(file) as (plain, damage):
                for message in storage.messages(plain, topics):
                    if isinstance(message, Damage):
                        found.add(message)
                    else:
                        missing = missing - 1
                        total = total + 1
                        yield message
            found.update([damage] if damage else [])
            if found or missing > 0:
                what = ', and '.join(sorted(d.what for d in found)) or 'lacks indexed messages'
                losses.append(Loss(f'{file} {what}.', missing if missing > 0 else None))
        absent, listed = _listing(self.path, {topic.name for topic in topics})
        if absent:
            losses.append(Loss(f'{self.path} lacks files that it lists: {", ".join(absent)}.'))
        # If only one loss has an unknown size, the count in metadata.yaml gives it.
        rest = listed - total - sum(loss.frames or 0 for loss in losses)
        is_known = rest > 0 and sum(loss.frames is None for loss in losses) == 1
        for loss in losses:
            lost(replace(loss, frames=loss.frames or rest) if is_known else loss)


def _open(file: Path) -> Storage:
    try:
        with plain_file(file) as (plain, _):
            return _FORMATS.get(plain.suffix, ros1_file)(plain)
    except OSError as error:
        raise InputError(f'Cannot read {file}: {error.strerror}.') from None


def _listing(folder: Path, topics: Collection[str]) -> tuple[list[str], int]:
    """Return the absent files that `metadata.yaml` lists, and its count of these messages."""
    try:
        bag = yaml.safe_load((folder / 'metadata.yaml').read_bytes())
        bag = bag['rosbag2_bagfile_information']
        names = [Path(name).name for name in bag['relative_file_paths']]
        absent = [
            name
            for name in names
            if not any((folder / n).exists() for n in (name, name.removesuffix('.zstd')))
        ]
        counts = bag.get('topics_with_message_count', ())
        own = (c['message_count'] for c in counts if c['topic_metadata']['name'] in topics)
        return absent, sum(own)
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return [], 0
