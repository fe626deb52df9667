"""A camera's latest depth images, held until the frames that they go with have been looked at."""

import threading
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import SECOND, DeferredImage, Frame, Image
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.stamps import has_restarted
from vlm_genai_ros.imaging.depth import depth_size, to_metres

# A depth image may be so much of its period from a frame: a half, and a little for jitter.
_NEAR = 0.55
# However slow the sensor is, a robot turns too far in more than so many nanoseconds.
MOST_APART = SECOND // 10
# If one is within so much of a period before the frame, the next cannot be nearer.
_SURELY_NEAREST = 0.25
# So many nanoseconds cover a slow scout, and depth that comes early.
_KEPT = 10 * SECOND
# This is five seconds of 848x480 at 30 Hz.
_MAX_BYTES = 128 << 20
# Small images are bounded by their number.
_MOST_IMAGES = 1000
# The period is judged from so many of the latest stamps.
_RECENT = 9
# So many frames in a row without depth are more than a brief dropout.
_MISSES = 3


@dataclass(eq=False)
class DepthImage:
    """One message. Its metres take the place of its bytes once they are asked for."""

    frame_id: str
    size: tuple[int, int]
    content: Image | np.ndarray

    @property
    def bytes(self) -> int:
        """The memory that it takes."""
        assert not isinstance(self.content, DeferredImage)
        content = self.content
        return content.nbytes if isinstance(content, np.ndarray) else len(content.data)


class DepthBuffer:
    """Depth images by their stamps. Thread-safe.

    With `is_read_ahead`, its owner adds all that are near a frame before it asks about the frame.
    """

    def __init__(self, topic: str, is_read_ahead: bool = False) -> None:
        self.topic = topic
        # From the `camera_info` beside its topic, if there is one.
        self.lens: Calibration | None = None
        self.newest: DepthImage | None = None
        self._is_read_ahead = is_read_ahead
        self._images: dict[int, DepthImage] = {}
        self._refusal = ''
        # The frames in a row that had none, when `problem` was asked about them.
        self._missed: set[int] = set()
        self._lock = threading.Lock()

    @property
    def bytes(self) -> int:
        """The memory that its images take."""
        return sum(image.bytes for image in self._images.values())

    def add(self, message: Frame) -> None:
        """Take a depth image as it arrives. The receive time stands in for a stamp of zero."""
        try:
            image = DepthImage(message.frame_id, depth_size(message.image), message.image)
        except FrameError as error:
            self._refusal = str(error)
            return
        stamp = message.stamp or message.received or 0
        with self._lock:
            if self._images and has_restarted(stamp, max(self._images), self._images):
                self._images.clear()
            self._images[stamp] = self.newest = image
            self._trim()

    def nearest(self, stamp: int) -> int | None:
        """Return the stamp of a frame's depth image, unless a nearer one may still come."""
        with self._lock:
            stamps = sorted(self._images)
        if not stamps:
            return None
        found = min(stamps, key=lambda own: abs(own - stamp))
        steps = [after - before for before, after in pairwise(stamps[-_RECENT:])]
        period = median_low(steps) if steps else 0
        if abs(found - stamp) > min(_NEAR * period or MOST_APART, MOST_APART):
            return None
        may_improve = stamp - stamps[-1] > _SURELY_NEAREST * period and not self._is_read_ahead
        return None if may_improve else found

    def metres(self, stamp: int) -> np.ndarray | None:
        """Return a frame's depth, which is shared and so cannot be written to."""
        found = self.nearest(stamp)
        with self._lock:
            if found is None or not (image := self._images.get(found)):
                return None
            if not isinstance(image.content, np.ndarray):
                try:
                    image.content = to_metres(image.content)
                except FrameError as error:
                    self._refusal = str(error)
                    del self._images[found]
                    return None
                image.content.flags.writeable = False
                self._trim()
            return image.content

    def problem(self, stamp: int) -> str:
        """Say why a frame that should have its depth by now has none, or nothing."""
        if self.nearest(stamp) is not None:
            self._missed.clear()
            self._refusal = ''
            return ''
        if self._refusal:
            return f'The depth on {self.topic} cannot be used. {self._refusal}'
        if len(self._missed) < _MISSES:
            self._missed.add(stamp)
        if not self.newest:
            return f'No depth has come on {self.topic}.'
        if len(self._missed) < _MISSES:
            return ''
        return (
            f"No depth on {self.topic} is near the frames' stamps. Has it stopped, and are both "
            'on one clock?'
        )

    def _trim(self) -> None:
        stamps = sorted(self._images)
        excess = self.bytes - _MAX_BYTES
        for stamp in stamps[:-1]:
            if excess <= 0 and stamp >= stamps[-1] - _KEPT and len(self._images) <= _MOST_IMAGES:
                return
            excess -= self._images.pop(stamp).bytes
