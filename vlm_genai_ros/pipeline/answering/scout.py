"""The interface through which the pipeline uses the scout."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from vlm_genai_ros.core.errors import FrameError, describe
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome, Record, chunk_record
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import LOCAL

SCOUT = 'scout'
DETECTOR = 'detector'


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

    @property
    def settled(self) -> dict[str, CheckAnswer]:
        """The answers that it does not leave to the model."""
        return {name: answer for name, answer in self.answers.items() if not answer.doubt}

    @property
    def outcome(self) -> Outcome:
        """Its answers, in the form that the model's have."""
        return Outcome(error=self.error, presented_as='images', checks=self.answers)


class Scout(Protocol):
    """The small model, ready for the checks of one snapshot of the settings."""

    @property
    def model(self) -> str:
        """Its name in the records."""

    def look(self, frame: Frame, camera: Camera) -> ScoutResult:
        """Look at a frame once, for all of the camera's checks that need it."""


@dataclass(frozen=True, eq=False)
class ScoutJob:
    """A frame for the scout, with the checks that it is to look for. A detector may stand in."""

    frame: Frame
    camera: Camera
    scout: Scout
    by: str = SCOUT

    def run(self) -> ScoutResult:
        """Ask the scout. This blocks, and never raises: a failure makes its checks unknown."""
        try:
            return self.scout.look(self.frame, self.camera)
        except Exception as error:
            reason = f'The {self.by} failed: {describe(error)}'
            # One bad frame does not fail the checks with `catch`, whose best frame is still good.
            is_bad_frame = isinstance(error, FrameError)
            answers = {
                name: CheckAnswer(UNKNOWN, error=reason)
                for name, check in self.camera.checks.items()
                if not check.asks_model or (check.scouted and not is_bad_frame)
            }
            return ScoutResult(answers, error=reason)

    def record(self, outcome: Outcome, sequence: int, latency: float) -> Record:
        """Return its record, as published `latency` seconds after its frame."""
        record = chunk_record(
            Chunk(self.camera.name, (self.frame,), sequence),
            outcome,
            prompt='',
            backend=LOCAL,
            model=self.scout.model,
            latency=latency,
        )
        return replace(record, by=self.by)
