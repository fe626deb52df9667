"""Chooses, of several chunks, the one that is likeliest to get another answer than the last."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.imaging.change import changed_share, signature
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.pipeline.answering.look import Look

_NEARLY_AS_LIKELY = 0.9


@dataclass(frozen=True)
class _Judged:
    """A frame, and the checks' answers about it."""

    frame: Frame
    answers: dict[str, str]

    @cached_property
    def signature(self) -> np.ndarray:
        return signature(decode(self.frame.image))


class Chooser:
    """It takes the chunk that looks least like the last, and most like one with other answers.

    On a fixed camera, that finds the empty room between two visitors.
    """

    def __init__(self) -> None:
        self._last: _Judged | None = None
        self._other: _Judged | None = None

    def note(self, look: Look, outcome: Outcome) -> None:
        """Take the outcome of a look at a chunk."""
        if outcome.answers and not outcome.failure:
            answers = {name: entry.answer for name, entry in outcome.answers.items()}
            if self._last and self._last.answers != answers:
                self._other = self._last
            self._last = _Judged(look.last_frame, answers)

    def chosen(self, look: Look) -> Look:
        """Return the look with the chunk of its `stretch` that it is to be about. This decodes."""
        if len(look.stretch) < 2:
            return look
        promises = np.array([self._promise(chunk[-1], look) for chunk in look.stretch])
        if promises.max() <= 0:
            return look
        # The first of the likely ones, since that is when the change came.
        first = int(np.argmax(promises >= _NEARLY_AS_LIKELY * promises.max()))
        return replace(look, frames=look.stretch[first])

    def _promise(self, frame: Frame, look: Look) -> float:
        """Return 0 for a frame like the last one, and 1 for a frame like the other one."""
        camera = look.camera
        regions = {check.region for check in camera.checks.values()}

        def distance(judged: _Judged | None) -> float:
            if not judged:
                return 1.0
            return max(changed_share(judged.signature, own, camera.rotation, x) for x in regions)

        try:
            own = signature(decode(frame.image))
            from_last = distance(self._last)
            return from_last and from_last / (from_last + distance(self._other))
        except FrameError:
            return -1.0
