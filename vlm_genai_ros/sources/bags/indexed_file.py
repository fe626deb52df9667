"""sqlite3 and ROS 1 files, through rosbags for as long as it reads them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vlm_genai_ros.sources.bags.storage import Damage, Message, Topic, count, ros2_type


class IndexedFile:
    """A `Storage`. Where rosbags' `reader` gives up, `recover` reads the file from its front."""

    def __init__(
        self,
        path: Path,
        reader: Callable[[Path], Any],
        recover: Callable[[Path], Iterator[Message | Damage]],
    ) -> None:
        self._reader = reader
        self._recover = recover
        self._indexed = False
        self.counts: Counter[Topic] = Counter()
        with suppress(Exception), reader(path) as opened:
            for connection in opened.connections:
                self.counts[_topic(connection)] += connection.msgcount
            self._indexed = True
        if not self._indexed:
            self.counts = count(recover(path))

    def messages(self, path: Path, topics: Collection[Topic]) -> Iterator[Message | Damage]:
        """See `Storage`."""
        last = -1
        at_last = 0
        if self._indexed:
            with suppress(Exception), self._reader(path) as opened:
                wanted = {c.id: _topic(c) for c in opened.connections if _topic(c) in topics}
                connections = [c for c in opened.connections if c.id in wanted]
                for connection, received, data in opened.messages(connections) if wanted else ():
                    last, at_last = received, at_last + 1 if received == last else 1
                    yield Message(wanted[connection.id], received, data)
                return
        for message in self._recover(path):
            if isinstance(message, Damage):
                yield message
            elif message.topic in topics and message.received >= last:
                # Skip what rosbags gave: all before the time `last`, and `at_last` at that time.
                at_last -= message.received == last
                if message.received > last or at_last < 0:
                    yield message


def _topic(connection: Any) -> Topic:
    encoding = getattr(connection.ext, 'serialization_format', 'ros1')
    return Topic(connection.topic, ros2_type(connection.msgtype), encoding)
