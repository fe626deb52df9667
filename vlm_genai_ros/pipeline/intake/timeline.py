"""Makes a usable timeline out of whatever stamps a camera sends."""

import enum
from collections import deque
from dataclasses import replace

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.stamps import has_restarted

# A frame that more than so many others have overtaken is too late to be sorted in.
_LATE_FRAMES = 3
# A step ahead of over so many nanoseconds is a gap, unless it is the camera's usual pace.
_GAP = 5 * SECOND
# Stamps that hop to and fro by more than this come from a clock that two services correct.
_FLAP = 2 * SECOND


class Break(enum.Enum):
    """A discontinuity that no chunk may span."""

    GAP = 'gap'
    REWIND = 'rewind'


class Timeline:
    """Follows one camera's stamps, and uses arrival times where they are zero or stuck."""

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._recent: deque[int] = deque(maxlen=8)
        self._steps = deque([0], maxlen=2)
        self._leap = 0
        self._flapping = False

    def place(self, frame: Frame, period: int) -> tuple[Frame, Break | None]:
        """Return the frame with its `time`, and the break before it. `period` is the sampler's."""
        last = self._last
        elapsed = round((frame.arrival - last.arrival) * SECOND) if last else 0
        if frame.stamp == 0 and frame.received is not None:
            # Go on from the last stamp, so that a stray zero does not change clocks.
            stamp = last.stamp + elapsed if last else frame.received
            frame = replace(frame, stamp=stamp, estimated=True)
        step = 0
        found = None
        if last:
            step = frame.stamp - last.stamp
            if step == 0 or self._is_flap(step, elapsed):
                step = elapsed
            else:
                found = self._break(frame.stamp, step, period)
        if found:
            self._recent.clear()
        if not frame.estimated:
            self._recent.append(frame.stamp)
        if found is Break.REWIND:
            step = 0
        self._last = replace(frame, time=last.time + step if last else 0)
        return self._last, found

    def _is_flap(self, step: int, elapsed: int) -> bool:
        """Say whether the stamps jump to and fro by seconds. A looping bag only jumps back."""
        slip = step - elapsed
        if not _FLAP < abs(slip) <= _GAP or abs(step) <= _FLAP:
            return False
        if abs(abs(slip) - self._leap) < SECOND and (slip < 0 or self._flapping):
            self._flapping = True
            return True
        # In a fast replay, every stamp of a slow camera is ahead of its arrival. That is no jump.
        self._leap = slip if step > 3 * min(self._steps) else 0
        self._flapping = False
        return False

    def _break(self, stamp: int, step: int, period: int) -> Break | None:
        if step < 0:
            overtaken = sum(other > stamp for other in self._recent)
            rewound = has_restarted(stamp, stamp - step, self._recent) or overtaken > _LATE_FRAMES
            return Break.REWIND if rewound else None
        # A long step is not a gap if the last two steps were about as long.
        usual = min(self._steps)
        self._steps.append(step)
        return Break.GAP if step > max(_GAP, 3 * usual, 2 * period) else None
