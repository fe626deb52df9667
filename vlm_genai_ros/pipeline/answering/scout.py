"""The interface through which the schedule uses the scout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from vlm_genai_ros.core.errors import FrameError, describe
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Camera

SCOUT = 'scout'


@dataclass(frozen=True)
class ScoutResult:
    """What the scout made of one frame."""

    # For the taught checks. If it cannot see, the checks with `catch` get `unknown` here too.
    answers: Mapping[str, CheckAnswer] = field(default_factory=dict)
    # The text score of each check with `catch`.
    scores: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    # For the checks that it locates, the part of the frame that a second opinion should see.
    crops: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


class Scout(Protocol):
    """The small model, ready for the checks of one snapshot of the settings."""

    model: str

    def look(self, frame: Frame, camera: Camera) -> ScoutResult:
        """Look at a frame once, for all of the camera's checks that need it."""


def ask_scout(scout: Scout, frame: Frame, camera: Camera) -> ScoutResult:
    """Return the scout's result. This never raises: a failure makes its checks unknown."""
    try:
        return scout.look(frame, camera)
    except Exception as error:
        reason = f'The scout failed: {describe(error)}'
        # One bad frame does not fail the checks with `catch`, whose best frame is still good.
        bad_frame = isinstance(error, FrameError)
        scouted = (
            n for n, c in camera.checks.items() if c.scouted and (c.taught or not bad_frame)
        )
        return ScoutResult(
            dict.fromkeys(scouted, CheckAnswer(UNKNOWN, error=reason)), error=reason
        )
