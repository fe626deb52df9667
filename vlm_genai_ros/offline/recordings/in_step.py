"""Gives out a topic's messages as a bag's frames reach them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from vlm_genai_ros.core.stamps import Passes
from vlm_genai_ros.offline.recordings.recording import IndexedFrame

T = TypeVar('T')


@dataclass(frozen=True)
class Timed(Generic[T]):
    """A message's content. With no stamp, only its receive time says when it is due."""

    content: T
    received: int
    stamp: int | None
    # A topic may carry several streams, each with stamps of its own.
    stream: str = ''


@dataclass(frozen=True)
class Placed(Generic[T]):
    """A message, with how often the stamps of its stream had started again."""

    message: Timed[T]
    restarts: int

    def is_due(self, frame: IndexedFrame, ahead: int = 0) -> bool:
        """Say whether it is stamped at most `ahead` of the frame, or was received before it."""
        stamp = self.message.stamp
        if stamp is not None and (self.restarts, stamp) <= (frame.restarts, frame.stamp + ahead):
            return True
        return self.message.received <= (frame.received or 0)


class InStep(Generic[T]):
    """Holds one message at a time, so memory does not grow with the bag."""

    def __init__(self, messages: Iterable[Timed[T]]) -> None:
        self._messages = _placed(messages)
        self._next: Placed[T] | None = None

    def until(self, frame: IndexedFrame, ahead: int = 0) -> Iterator[T]:
        """Yield the contents of those that are due."""
        return (each.message.content for each in self.placed_until(frame, ahead))

    def placed_until(self, frame: IndexedFrame, ahead: int) -> Iterator[Placed[T]]:
        """Yield those that are due."""
        while placed := self._next or next(self._messages, None):
            if not placed.is_due(frame, ahead):
                self._next = placed
                return
            self._next = None
            yield placed


def _placed(messages: Iterable[Timed[T]]) -> Iterator[Placed[T]]:
    passes: defaultdict[str, Passes] = defaultdict(Passes)
    last: dict[str, int] = {}
    for message in messages:
        elapsed = message.received - last.get(message.stream, message.received)
        last[message.stream] = message.received
        yield Placed(message, passes[message.stream].add(message.stamp or 0, elapsed))
