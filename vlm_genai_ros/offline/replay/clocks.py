"""The two clocks on which a recording is driven through the schedule."""

import math
from collections.abc import Callable

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.offline.recordings.pose_history import PoseHistory
from vlm_genai_ros.pipeline.clock import SetClock


class LiveClock(SetClock):
    """Runs on the frames' arrivals, and work takes its time. So chunks are dropped, as live."""

    # How many pieces of work may be unfinished before the recording waits for the oldest.
    most_unfinished = math.inf

    def end_of(self, seconds: Callable[[], float]) -> float:
        """Return when work ends that starts now. `seconds` waits for it, and gives its cost."""
        return self.time + seconds()

    def reach(self, end: float, frame: Frame, seconds: float) -> None:
        """Go to the moment at which the work on a frame is handed in."""
        self.time = end


class WaitingClock(LiveClock):
    """Runs on the frames' stamps, and stands still for the work. So nothing is dropped."""

    def __init__(self, most_unfinished: int, poses: PoseHistory | None) -> None:
        super().__init__()
        self.most_unfinished = most_unfinished
        self._poses = poses
        self._took = 0.0

    def time_of(self, frame: Frame) -> float:
        """See `Clock`. No state depends on this machine's speed."""
        return frame.time / SECOND

    def latency(self, frame: Frame) -> float:
        """Return what the work that is being handed in really took."""
        return self._took

    def end_of(self, seconds: Callable[[], float]) -> float:
        """Give work no end of its own. It is handed in when the recording waits for it."""
        return math.inf

    def reach(self, end: float, frame: Frame, seconds: float) -> None:
        """See `LiveClock`."""
        self.time = self.time_of(frame)
        self._took = seconds
        if self._poses is not None:
            self._poses.received = frame.received or 0
