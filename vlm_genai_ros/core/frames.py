"""Frames as they arrive, chunks of them, and pictures as a model gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

SECOND = 1_000_000_000
MAX_CHUNK_BYTES = 512 << 20


@dataclass(frozen=True, eq=False)
class RawImage:
    """The content of a `sensor_msgs/Image`. `data` is a flat array of bytes."""

    encoding: str
    width: int
    height: int
    step: int
    data: np.ndarray
    big_endian: bool = False


@dataclass(frozen=True, eq=False)
class CompressedImage:
    """The content of a `sensor_msgs/CompressedImage`."""

    format: str
    data: bytes


Image = RawImage | CompressedImage


@dataclass(frozen=True, eq=False)
class Frame:
    """One image, not yet decoded. Stamps are nanoseconds."""

    image: Image
    stamp: int
    frame_id: str = ''
    # When it was received, on the stamps' clock. Files have none, and their stamp 0 is real.
    received: int | None = None
    # Seconds on a steady clock that check timeouts run on.
    arrival: float = 0.0
    # Whether the receive time stands in for a stamp of zero.
    estimated: bool = False
    # Nanoseconds on the camera's mended timeline, which does not stall or flap.
    time: int = 0


@dataclass(frozen=True, eq=False)
class Chunk:
    """The frames of one inference. A rewind starts a new `epoch`."""

    camera: str
    frames: tuple[Frame, ...]
    sequence: int | None = None
    epoch: int = 0


class Picture(Protocol):
    """A frame, turned and sized for the model."""

    @property
    def rgb(self) -> np.ndarray:
        """Its pixels, as height x width x 3 bytes."""

    @property
    def jpeg(self) -> bytes:
        """It as a JPEG file."""

    @property
    def digest(self) -> bytes:
        """A hash of all its pixels."""


class Imaging(Protocol):
    """The work on pixels that the core needs done."""

    def measure(self, image: Image) -> int:
        """Return the bytes that holding and decoding the image takes, or raise `FrameError`."""

    def pictures(
        self, frames: Sequence[Frame], rotation: int, longest: int, size: tuple[int, int] | None
    ) -> list[Picture]:
        """Return the frames turned, at most `longest` on a side, then stretched to `size`."""

    def signature(self, image: Image) -> Any:
        """Return a small summary for `changed_share`."""

    def changed_share(self, before: Any, after: Any) -> float:
        """Return the share of the picture that differs between two signatures."""
