"""What all sources have in common."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from natsort import natsorted

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Pose

_log = logging.getLogger(__name__)
# A number with one point is a decimal. One with more, such as 2024.1.15, is not.
_NUMBER = re.compile(r'(?<![0-9])(?<![0-9]\.)([0-9]+)\.([0-9]+)(?!\.?[0-9])|[0-9]+')
# A name such as take1.10 shows that the point separates two counters: a decimal would be 1.1.
_COUNTERS = re.compile(r'(?<![0-9])[0-9]{1,8}\.[1-9][0-9]*0(?![0-9])')


@dataclass(frozen=True)
class Loss:
    """A part of a source that was skipped, damaged or cut short. `frames` is None if not known."""

    reason: str
    frames: int | None = None

    def __str__(self) -> str:
        return f'{self.reason} Frames lost: {"unknown" if self.frames is None else self.frames}.'


OnLoss = Callable[[Loss], object]


def warn(loss: Loss) -> None:
    """Log a loss that nobody collects."""
    _log.warning('%s', loss)


class Source(Protocol):
    """Frames that are read as they are needed."""

    @property
    def topics(self) -> dict[str, int | None]:
        """Each image topic with its expected frame count. Only a bag's topics have names."""

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        """Yield the frames of these topics in recorded order, from the start on each call.

        By the end, `lost` has been told of all that had to be left out.
        """


@runtime_checkable
class Bag(Protocol):
    """A source that has other topics beside its images."""

    # The folder or file that it was opened as, and its storage files.
    path: Path
    files: Sequence[Path]
    # Each topic's message type.
    types: dict[str, str]

    def poses(self, topic: str) -> Iterator[tuple[int, int, Pose]]:
        """Yield `(stamp, receive time, pose)` in recorded order, with times in nanoseconds."""

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Yield a topic's receive times and messages, in order. An unreadable one is None."""


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort by name, with frame2 before frame10, and 7.25 before 7.5."""
    paths = sorted(paths)
    if any(_COUNTERS.search(path.name) for path in paths):
        return natsorted(paths, key=lambda path: path.name.lower())
    return natsorted(paths, key=lambda path: _NUMBER.sub(_fixed_point, path.name.lower()))


def _fixed_point(number: re.Match[str]) -> str:
    """Write a number with 20 decimals and no point. natsort's floats would round long stamps."""
    return (number[1] or number[0]) + (number[2] or '').ljust(20, '0')[:20]


def uniform_indices(total: int, count: int) -> list[int]:
    """Return vLLM's choice of `count` frames: evenly spaced, with both ends. Below 1 means all."""
    count = min(count, total) if count > 0 else total
    return [int(index) for index in np.linspace(0, total - 1, count, dtype=int)]
