"""Turns frames into what a model gets, decoding each only when its pixels are needed."""

import hashlib
import threading
from collections.abc import Sequence

import cv2
import numpy as np

from vlm_genai_ros.core.frames import CompressedImage, DeferredImage, Frame, Image, RawImage
from vlm_genai_ros.core.record import FROZEN
from vlm_genai_ros.imaging.blindness import blindness
from vlm_genai_ros.imaging.compressed import read_header
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.regions import crop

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


class Picture:
    """An image turned by `rotation`, cut to `region`, within `longest`, stretched to `size`."""

    def __init__(
        self,
        image: Image,
        rotation: int,
        longest: int,
        size: tuple[int, int] | None = None,
        region: Sequence[float] = (),
    ) -> None:
        self._image = image
        self._rotation = rotation
        self._longest = longest
        self._size = size
        self._region = region
        # Before Python 3.12, `cached_property` has one lock for all pictures, and so all cameras.
        self._lock = threading.RLock()
        self._rgb: np.ndarray | None = None
        self._jpeg = self._digest = b''

    @property
    def rgb(self) -> np.ndarray:
        """Its pixels."""
        with self._lock:
            if self._rgb is None:
                self._rgb = self._decoded()
            return self._rgb

    @property
    def jpeg(self) -> bytes:
        """The camera's own JPEG if nothing about it has to change, or else a new one."""
        with self._lock:
            self._jpeg = self._jpeg or self._own_jpeg() or to_jpeg(self.rgb)
            return self._jpeg

    @property
    def digest(self) -> bytes:
        """A hash of its shape and all its pixels."""
        with self._lock:
            if not self._digest:
                digest = hashlib.sha256(repr(self.rgb.shape).encode())
                digest.update(self.rgb.data)
                self._digest = digest.digest()
            return self._digest

    def _decoded(self) -> np.ndarray:
        rgb = rotate(decode(self._image), self._rotation)
        rgb = crop(rgb, self._region) if self._region else rgb
        limit = _within((rgb.shape[1], rgb.shape[0]), self._longest)
        size = self._size or limit
        return resize(resize(rgb, (min(limit[0], size[0]), min(limit[1], size[1]))), size)

    def _own_jpeg(self) -> bytes | None:
        if isinstance(self._image, CompressedImage) and not self._rotation and not self._region:
            header = read_header(self._image)
            size = (header.width, header.height)
            if header.portable and size == _within(size, self._longest) == (self._size or size):
                return self._image.data
        return None


def blindness_of(frame: Frame) -> str:
    """Return why the frame shows nothing of the present, or else nothing."""
    return blindness(decode(frame.image)) or FROZEN * frame.frozen


def size_of(image: Image, rotation: int = 0) -> tuple[int, int]:
    """Return the width and the height after a rotation. This decodes nothing."""
    known = read_header(image) if isinstance(image, CompressedImage) else image
    return (known.height, known.width) if rotation % 180 else (known.width, known.height)


def same_bytes(first: Image, second: Image) -> bool:
    """Say whether a camera has sent the same message content again. This decodes nothing."""
    # A video codec repeats a still scene honestly, so video never counts.
    if isinstance(first, DeferredImage) or isinstance(second, DeferredImage):
        return False
    one = np.frombuffer(first.data, np.uint8)
    other = np.frombuffer(second.data, np.uint8)
    # A few bytes tell nearly all frames apart.
    return np.array_equal(one[::4099], other[::4099]) and np.array_equal(one, other)
