"""All poses of a recording, whose stamps may start again."""

import logging
from collections.abc import Iterable

import numpy as np

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.core.stamps import has_restarted
from vlm_genai_ros.things.poses import PoseTrack

# Passes whose delays differ by at most so many nanoseconds are parts of one.
_SAME_DELAY = SECOND // 2


class PoseHistory(PoseTrack):
    """Where a stamp occurs in several passes, `at` takes the one that was recorded nearest.

    So set `received` to the receive time of the frame that is being read.
    """

    def __init__(self, topic: str, poses: Iterable[tuple[int, int, Pose]]) -> None:
        super().__init__()
        self.received = 0
        self._topic = topic
        self._log = ThrottledLog(logging.getLogger(__name__))
        passes: list[dict[int, tuple[int, Pose]]] = []
        last = 0
        for stamp, received, pose in poses:
            if not passes or has_restarted(stamp, last, passes[-1]):
                passes.append({})
            passes[-1][stamp] = (received, pose)
            last = stamp
        # Each pass's poses, and how long after their stamps they were received.
        self._passes = [
            (
                PoseTrack((stamp, pose) for stamp, (_, pose) in each.items()),
                int(np.median([received - stamp for stamp, (received, _) in each.items()])),
            )
            for each in passes
        ]

    def at(self, stamp: int) -> Pose | None:
        """See `PoseTrack`."""
        pose = super().at(stamp)
        if warning := self.warning(self._topic):
            self._log.once(warning)
        return pose

    def _find(self, stamp: int) -> Pose | None:
        gaps = [(abs(stamp + delay - self.received), track) for track, delay in self._passes]
        gaps.sort(key=lambda each: each[0])
        # A late pose cuts one pass into two, which were received equally long after their stamps.
        tracks = (track for gap, track in gaps if gap <= gaps[0][0] + _SAME_DELAY)
        return next(filter(None, (track.at(stamp) for track in tracks)), None)
