"""Picks the frames that a tab asks about next."""

import math
from collections.abc import Collection, Sequence

from vlm_genai_ros.offline.labelling.previews import FrameKey
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labelling.standing import BOX_GOAL, GOAL
from vlm_genai_ros.offline.labelling.variety import Looks, varied
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.choosing import Ranking, choose

# The frame on the page and the one behind it, whose picture loads meanwhile.
_AHEAD = 2


def offers(
    progress: CheckProgress,
    rankings: Sequence[Ranking],
    looks: Looks,
    held: Collection[FrameKey],
    read: float,
) -> list[FrameKey]:
    """Return frames to follow those that a tab has `held`. `read` is the share that was read.

    A check with boxes goes by the frames' `looks`, and any other by the `rankings`.
    """
    asked = progress.asked | {frame for key in held if (frame := progress.frame(key))}
    count = max(_AHEAD - len(held), 0)
    flagged = [frame for frame in progress.keys if _is_flagged(frame) and frame not in asked]
    chosen = flagged[:count]
    if read < 1:
        # The part that is still to be read keeps its share of the labels.
        goal = BOX_GOAL if progress.has_boxes else GOAL
        done = len(progress.split.marks) if progress.has_boxes else len(progress.labels)
        count = min(count, math.ceil(goal * read) - done - len(held))
    if progress.has_boxes:
        first = [progress.keys[frame] for frame in chosen]
        taken = {progress.keys[frame] for frame in (*asked, *chosen)}
        return first + varied(list(progress.keys.values()), taken, looks, count - len(chosen))
    if count > len(chosen):
        frames = list(progress.keys)
        chosen += choose(frames, rankings, asked={*asked, *chosen}, count=count - len(chosen))
    return [progress.keys[frame] for frame in chosen]


def _is_flagged(frame: IndexedFrame) -> bool:
    """Say whether somebody flagged this picture as wrong on the robot."""
    evidence = frame.recording.evidence
    return bool(evidence and evidence.get(frame.file, {}).get('flagged'))
