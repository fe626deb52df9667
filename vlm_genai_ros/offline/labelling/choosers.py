"""Chooses the next frame to teach from."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from vlm_genai_ros.offline.labelling.previews import FrameKey
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labels.reading import SCORE


class Chooser(Protocol):
    """A way to choose among the frames that are `open_to_teach`."""

    @property
    def progress(self) -> float:
        """The share of the recordings that it has studied."""

    @property
    def description(self) -> str:
        """How it chooses, in a sentence for the page."""

    def choose(
        self, check: str, progress: CheckProgress, held: Collection[FrameKey]
    ) -> FrameKey | None:
        """Return the best frame. The `held` ones are on the page, and not answered yet."""

    def close(self) -> None:
        """Stop any work in the background."""


class EvenChooser:
    """Takes the frame farthest from all that were seen, so any number lies evenly spaced."""

    progress = 1.0

    def __init__(self, reason: str = '') -> None:
        self.description = f'Frames are evenly spaced. {reason}'.strip()

    def choose(
        self, check: str, progress: CheckProgress, held: Collection[FrameKey]
    ) -> FrameKey | None:
        """Return the middle of the widest unseen stretch."""
        best, widest = None, -1.0
        for number, mask in progress.open_to_teach(held).items():
            if not mask.any():
                continue
            own = progress.streams[number]
            # Counting only frames that can teach closes the held-out stretches up.
            places = np.cumsum(mask)
            seen = own.near([label for label in own.labels if label.use != SCORE], 0)
            seen[[index for stream, index in (*progress.skipped, *held) if stream == number]] = (
                True
            )
            walls = np.concatenate([[0], places[seen], places[-1:]])
            at = int(np.argmax(np.diff(walls)))
            if (width := walls[at + 1] - walls[at]) > widest:
                middle = walls[at] + (width + 1) // 2
                best, widest = (number, int(np.searchsorted(places, middle))), width
        return best

    def close(self) -> None:
        """There is nothing to stop."""
