"""Camera devices, through OpenCV."""

import time
from collections.abc import Collection, Iterator
from pathlib import Path

import cv2

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame, RawImage
from vlm_genai_ros.sources.source import OnLoss, warn


class DeviceSource:
    """A camera, stamped with the system's clock. It never ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, int | None] = {'': None}

    def frames(self, topics: Collection[str], lost: OnLoss = warn) -> Iterator[tuple[str, Frame]]:
        """Yield frames as the camera takes them."""
        capture = cv2.VideoCapture(str(self._path.resolve()))
        try:
            if not capture.isOpened():
                raise InputError(f'Cannot open {self._path} as a camera. Is it free and readable?')
            capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
            while (read := capture.read())[0]:
                height, width = read[1].shape[:2]
                image = RawImage('bgr8', width, height, width * 3, read[1].reshape(-1))
                yield '', Frame(image, time.time_ns(), 'camera', arrival=time.monotonic())
        finally:
            capture.release()
        raise InputError(f'The camera {self._path} stopped giving frames.')
