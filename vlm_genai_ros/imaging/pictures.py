"""Turns frames into what a model gets, decoding each only when its pixels are needed."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from vlm_genai_ros.core.frames import CompressedImage, Frame, Image, RawImage
from vlm_genai_ros.core.pictures import Picture
from vlm_genai_ros.imaging import change
from vlm_genai_ros.imaging.compressed import read_header
from vlm_genai_ros.imaging.decoding import decode, measure

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_JPEG_QUALITY = 90


def from_rgb(rgb: np.ndarray) -> RawImage:
    """Wrap an RGB array as an image."""
    height, width = rgb.shape[:2]
    return RawImage('rgb8', width, height, width * 3, np.ascontiguousarray(rgb).reshape(-1))


def rotate(rgb: np.ndarray, degrees: int) -> np.ndarray:
    """Turn clockwise by a multiple of 90 degrees."""
    return cv2.rotate(rgb, _TURNS[degrees]) if degrees else rgb


def resize(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Stretch to a width and height, averaging where pixels are lost."""
    height, width = rgb.shape[:2]
    if size == (width, height):
        return rgb
    # Area averaging is right only where both sides shrink, so shrink first and grow after.
    smaller = (min(size[0], width), min(size[1], height))
    if smaller != (width, height):
        rgb = cv2.resize(rgb, smaller, interpolation=cv2.INTER_AREA)
    return rgb if smaller == size else cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC)


def to_jpeg(rgb: np.ndarray, quality: int = _JPEG_QUALITY) -> bytes:
    """Encode an RGB array."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode('.jpg', bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _within(size: tuple[int, int], longest: int) -> tuple[int, int]:
    scale = min(longest / max(size), 1) if longest else 1
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class LazyPicture:
    """An image turned by `rotation`, at most `longest` on a side, then stretched to `size`."""

    def __init__(
        self, image: Image, rotation: int, longest: int, size: tuple[int, int] | None = None
    ) -> None:
        self._image, self._rotation, self._longest, self._size = image, rotation, longest, size

    @cached_property
    def rgb(self) -> np.ndarray:
        """Its pixels."""
        rgb = rotate(decode(self._image), self._rotation)
        limit = _within((rgb.shape[1], rgb.shape[0]), self._longest)
        size = self._size or limit
        return resize(resize(rgb, (min(limit[0], size[0]), min(limit[1], size[1]))), size)

    @cached_property
    def jpeg(self) -> bytes:
        """The camera's own JPEG if nothing about it has to change, or else a new one."""
        if isinstance(self._image, CompressedImage) and not self._rotation:
            header = read_header(self._image)
            size = (header.width, header.height)
            if header.portable and size == _within(size, self._longest) == (self._size or size):
                return self._image.data
        return to_jpeg(self.rgb)

    @cached_property
    def digest(self) -> bytes:
        """A hash of its shape and all its pixels."""
        digest = hashlib.sha256(repr(self.rgb.shape).encode())
        digest.update(self.rgb.data)
        return digest.digest()


class OpenCvImaging:
    """The `Imaging` that really touches pixels."""

    def measure(self, image: Image) -> int:
        """Return the bytes that holding or decoding the image takes, whichever is more."""
        return measure(image)

    def pictures(
        self, frames: Sequence[Frame], rotation: int, longest: int, size: tuple[int, int] | None
    ) -> list[Picture]:
        """Return the frames for a model."""
        return [LazyPicture(frame.image, rotation, longest, size) for frame in frames]

    def signature(self, image: Image) -> np.ndarray:
        """Return a small summary for `changed_share`."""
        return change.signature(decode(image))

    def changed_share(self, before: np.ndarray, after: np.ndarray) -> float:
        """Return the share of the picture that differs."""
        return change.changed_share(before, after)
