"""What all sources have in common."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from vlm_genai_ros.core.frames import Frame


@dataclass(frozen=True)
class Loss:
    """A part of a source that was skipped, damaged or cut short. `frames` is None if not known."""

    reason: str
    frames: int | None = None


class Source(Protocol):
    """Frames that are read as they are needed."""

    @property
    def topics(self) -> dict[str, int | None]:
        """Each image topic with its expected frame count. Only a bag's topics have names."""

    def frames(self, topics: Collection[str]) -> Iterator[tuple[str, Frame]]:
        """Yield the frames of these topics in recorded order, from the start on each call."""


def natural_order(path: Path) -> list[str | int]:
    """Return a sort key that puts frame2 before frame10."""
    parts = re.split(r'([0-9]+)', path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def uniform_indices(total: int, count: int) -> list[int]:
    """Return vLLM's choice of `count` frames: evenly spaced, with both ends. Below 1 means all."""
    count = min(count, total) if count > 0 else total
    return [int(index) for index in np.linspace(0, total - 1, count, dtype=int)]
