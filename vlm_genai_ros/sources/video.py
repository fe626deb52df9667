"""Video files and camera devices, through OpenCV."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame, RawImage
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import uniform_indices

_log = logging.getLogger(__name__)


def video_to_ndarrays(path: str | Path, num_frames: int = -1) -> np.ndarray:
    """Return evenly spaced frames as frames x height x width x 3 RGB bytes. -1 means all."""
    total = _count(path)
    if num_frames > total:
        raise InputError(f'{path} has {total} frames, fewer than the {num_frames} asked for.')
    wanted = set(uniform_indices(total, num_frames))
    with _opened(path) as capture:
        grabbed = (index for index in range(total) if capture.grab())
        bgr = (capture.retrieve()[1] for index in grabbed if index in wanted)
        return np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in bgr])


def video_metadata(path: str | Path, num_frames: int = -1) -> dict[str, Any]:
    """Describe the file, and which of its frames `video_to_ndarrays` returns."""
    total = _count(path)
    with _opened(path) as capture:
        fps = capture.get(cv2.CAP_PROP_FPS)
    indices = uniform_indices(total, num_frames)
    return {
        'total_num_frames': total,
        'fps': fps,
        'duration': total / fps if fps > 0 else 0.0,
        'video_backend': 'opencv',
        'frames_indices': indices,
        'do_sample_frames': len(indices) == total,
    }


class VideoSource:
    """A file's frames, stamped with their own times from 0."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _opened(path) as capture:
            count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self.topics: dict[str, int | None] = {'': count if count > 0 else None}

    def frames(self, topics: Collection[str]) -> Iterator[tuple[str, Frame]]:
        """Yield every frame that can be decoded."""
        count, start, stamp = 0, 0, 0
        with _opened(self._path) as capture:
            step = round(SECOND / (capture.get(cv2.CAP_PROP_FPS) or 30))
            for count, image in enumerate(_images(capture), 1):
                position = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
                if count == 1:
                    start = position
                else:
                    # Raw streams have no times, and some decoders lose those of the last frames.
                    stamp = position - start if position - start > stamp else stamp + step
                yield '', Frame(image, stamp, 'camera', arrival=stamp / SECOND)
        expected = self.topics[''] or 0
        if count < 0.9 * expected - 1:
            _log.warning('%s gave %d of about %d frames.', self._path, count, expected)


class DeviceSource:
    """A camera, stamped with the system's clock. It never ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, int | None] = {'': None}

    def frames(self, topics: Collection[str]) -> Iterator[tuple[str, Frame]]:
        """Yield frames as the camera takes them."""
        with _opened(self._path) as capture:
            capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
            for image in _images(capture):
                yield '', Frame(image, time.time_ns(), 'camera', arrival=time.monotonic())
        raise InputError(f'The camera {self._path} stopped giving frames.')


@contextmanager
def _opened(path: str | Path) -> Iterator[cv2.VideoCapture]:
    file = typed_path(path).resolve()
    if not file.exists():
        raise InputError(f'There is no video {path}.')
    capture = cv2.VideoCapture(str(file))
    try:
        if not capture.isOpened():
            raise InputError(f'Cannot open {path} as a video. Is it complete, and readable?')
        yield capture
    finally:
        capture.release()


def _images(capture: cv2.VideoCapture) -> Iterator[RawImage]:
    while (read := capture.read())[0]:
        height, width = read[1].shape[:2]
        yield RawImage('bgr8', width, height, width * 3, read[1].reshape(-1))


def _count(path: str | Path) -> int:
    """Count by decoding, since a container's own figure is often an estimate."""
    with _opened(path) as capture:
        total = sum(1 for _ in iter(capture.grab, False))
    if not total:
        raise InputError(f'{path} has no frame that can be decoded.')
    return total
