"""One check's frames and labels at one moment."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labelling.previews import FrameKey, Stream
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.offline.labels.reading import SCORE, Label
from vlm_genai_ros.offline.labels.split import split_of
from vlm_genai_ros.offline.labels.truth import ROUNDING_SECONDS, covered, reach_between
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.absence import absence_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# Seconds. A rounded time is off by no more, so a row that is further off is about another picture.
_SAME_PICTURE = ROUNDING_SECONDS / 2 + SLACK


class StreamProgress:
    """One check's labels on the frames of one stream that have been read so far."""

    def __init__(self, stream: Stream, labels: Sequence[Label]) -> None:
        self.stream = stream
        self.frames = [preview.frame for preview in stream.previews[:]]
        self.times = [frame.time for frame in self.frames]
        step = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0
        # The indices of each label's frames. One between two frames goes to the nearer.
        self.frames_of = {x: covered(x, self.times, reach_between(step)) for x in labels}
        self._placed: dict[int, list[Label]] = defaultdict(list)
        for label, its in self.frames_of.items():
            if its and (label.box or label.point):
                self._placed[its[0]].append(label)

    def things_on(self, index: int) -> list[Label]:
        """Return the rows with a box or a point on this very picture.

        The page shows only some of a camera's frames, and rows about the others are left out.
        """
        rows = self._placed.get(index, [])
        time = self.times[index]
        nearest = min((row.start for row in rows), key=lambda at: abs(at - time), default=time)
        if abs(nearest - time) > _SAME_PICTURE:
            return []
        return [row for row in rows if abs(row.start - nearest) <= SLACK]

    def about(self, index: int, label: Label) -> list[Label]:
        """Return what a label says about a frame. A box holds only on its own picture."""
        things = self.things_on(index)
        if not label.box or label in things:
            return [label]
        return [] if things else [replace(label, box=None)]

    def touching(self, frames: range) -> list[Label]:
        """Return the labels that are about any of these frames, or about a time between them."""
        start = self.times[frames[0]]
        end = self.times[frames[-1]]
        return [
            label
            for label, its in self.frames_of.items()
            if max(its.start, frames.start) < min(its.stop, frames.stop)
            or (label.start <= end and start <= label.end)
        ]


class CheckProgress:
    """One check on all its streams, which are known by their numbers."""

    def __init__(
        self,
        name: str,
        check: Check,
        streams: Mapping[int, StreamProgress],
        skipped: Collection[IndexedFrame],
    ) -> None:
        self.name = name
        self.check = check
        self.streams = streams
        # In the order of the page's buttons.
        self.answers = check.choices or (YES, NO)
        self.labels = [label for own in streams.values() for label in own.frames_of]
        self.absent = absence_of(check, self.labels)
        self.has_boxes = any(label.box for label in self.labels)
        # All its frames, in recorded order.
        self.keys: dict[IndexedFrame, FrameKey] = {}
        found: dict[IndexedFrame, list[Label]] = defaultdict(list)
        for number, own in streams.items():
            self.keys |= {frame: (number, index) for index, frame in enumerate(own.frames)}
            for label, indices in own.frames_of.items():
                for index in indices:
                    found[own.frames[index]] += own.about(index, label)
        # The labelled frames, as `teach` counts them.
        self.split = split_of({frame: found[frame] for frame in self.keys if frame in found})
        answered = self.split.labelled
        if self.has_boxes:
            answered = frozenset(f for f, own in found.items() if not self._wants_boxes(own))
        # The frames that are not to be asked about again.
        self.asked = answered | (self.keys.keys() & skipped)

    def frame(self, key: FrameKey) -> IndexedFrame | None:
        """Return the frame with this key, if the check has it."""
        number, index = key
        frames = self.streams[number].frames if number in self.streams else []
        return frames[index] if 0 <= index < len(frames) else None

    def _wants_boxes(self, labels: Sequence[Label]) -> bool:
        """Say whether a frame is only known to be in a stretch that has the thing."""
        return all(x.start < x.end and x.answer != self.absent and x.use != SCORE for x in labels)
