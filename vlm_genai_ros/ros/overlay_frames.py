"""Chooses the frames that the overlay shows, so that boxes lie on the frame that they are from."""

import math
from collections import deque

from vlm_genai_ros.core.frames import Frame

# Seconds after the last boxes. It bridges a few frames without any, so the pace does not flicker.
_BOXES_LAST = 2.0
# The frames that wait for the scout. That is a second of a usual camera, and bounds the memory.
_MOST_WAITING = 30


class OverlayFrames:
    """While boxes come, frames wait here for the scout's answers. Times are steady seconds."""

    def __init__(self) -> None:
        self.shown: Frame | None = None
        self._waiting: deque[Frame] = deque(maxlen=_MOST_WAITING)
        self._boxes_at = -math.inf

    def has_fresh_boxes(self, now: float) -> bool:
        """Say whether boxes have come lately."""
        return now - self._boxes_at < _BOXES_LAST

    def add(self, frame: Frame, now: float, may_wait: bool) -> bool:
        """Take a frame from the camera. Say whether it is to be shown at once."""
        if may_wait and self.has_fresh_boxes(now):
            self._waiting.append(frame)
            return False
        self._waiting.clear()
        self.shown = frame
        return True

    def answer(self, stamp: int, has_boxes: bool, now: float) -> bool:
        """Take the scout's answer about a frame. Say whether a waiting one is now to be shown.

        The overlay may have missed that very frame, so it takes the nearest.
        """
        if has_boxes:
            self._boxes_at = now
        if not (self.shown and self._waiting):
            return False
        nearest = min([*self._waiting, self.shown], key=lambda frame: abs(frame.stamp - stamp))
        if nearest is self.shown:
            return False
        while self.shown is not nearest:
            self.shown = self._waiting.popleft()
        return True
