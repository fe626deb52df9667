"""Pictures as a model gets them, and the work on pixels that scheduling needs done."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from vlm_genai_ros.core.frames import Frame, Image
from vlm_genai_ros.core.geometry import Calibration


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
    """The work on pixels that scheduling needs done."""

    def measure(self, image: Image) -> int:
        """Return the bytes that holding and decoding the image takes, or raise `FrameError`."""

    def pictures(
        self,
        frames: Sequence[Frame],
        rotation: int,
        longest: int,
        size: tuple[int, int] | None,
        region: Sequence[float] = (),
    ) -> list[Picture]:
        """Return the frames turned, cut to `region`, within `longest`, stretched to `size`."""

    def blindness(self, frame: Frame) -> str:
        """Return why the frame shows nothing of the present, or else nothing."""

    def same_bytes(self, first: Image, second: Image) -> bool:
        """Say whether a camera has sent the same message content again. This decodes nothing."""

    def size(self, image: Image) -> tuple[int, int]:
        """Return the width and the height. This decodes nothing."""

    def ray(
        self, calibration: Calibration, box: Sequence[float], rotation: int
    ) -> tuple[np.ndarray, float]:
        """Return the optical frame's direction to a box of the turned picture, and its bearing."""

    def signature(self, image: Image) -> Any:
        """Return a small summary for `changed_share`."""

    def changed_share(
        self, before: Any, after: Any, rotation: int = 0, region: Sequence[float] = ()
    ) -> float:
        """Return the share of the picture, or of its region, in which they differ."""
