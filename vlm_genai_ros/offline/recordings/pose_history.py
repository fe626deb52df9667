"""All poses of a recording, whose stamps may start again."""

import logging
from collections.abc import Iterable

import numpy as np

from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.core.stamps import has_restarted
from vlm_genai_ros.things.poses import PoseTrack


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
        if not self._passes:
            return None
        track, _ = min(self._passes, key=lambda each: abs(stamp + each[1] - self.received))
        return track.at(stamp)
