"""Frames as they arrive, and chunks of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

SECOND = 1_000_000_000
# A stamp from here on is a date. An earlier one counts from a boot or from a recording's start.
YEAR_2000 = 946_684_800 * SECOND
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


@dataclass(frozen=True, eq=False)
class DeferredImage:
    """A video's picture or a picture file. `to_rgb` works at any time, and from any thread."""

    width: int
    height: int
    to_rgb: Callable[[], np.ndarray]


Image = RawImage | CompressedImage | DeferredImage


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
    # Its place among its camera's frames in a recording.
    number: int = 0
    # Whether a camera that was live has been repeating this picture for seconds.
    frozen: bool = False


@dataclass(frozen=True, eq=False)
class Chunk:
    """The frames of one inference."""

    camera: str
    frames: tuple[Frame, ...]
    sequence: int | None = None
