"""The looks at frames that the scout has picked: for `catch`, in doubt, and for an audit."""

import random
from collections.abc import Mapping

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.looks.catch import BestFrame
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings

# Of the frames that the scout is sure of, the share that the model answers too. At the scout's
# 5 frames a second, that is one audit in 7 s.
AUDITED_SHARE = 0.03


class ScoutPicks(CameraSource):
    """Holds one frame for `catch`, and one for a second opinion, which is a doubt or an audit.

    The two share the camera's `frame_rate`, and alternate.
    """

    def __init__(self, camera: Camera, settings: Settings) -> None:
        super().__init__(camera, settings)
        # Seeded, so that a replay gives the same records each time.
        self._random = random.Random(0)
        self._caught_last = False
        self._last_seen = 0.0
        self._opinion: Look | None = None
        self.reset()

    def add(self, job: ScoutJob, result: ScoutResult, seen: float) -> None:
        """Take what the scout made of a frame that arrived at `seen`."""
        checks = job.camera.checks
        self._is_due |= self._sampler.keeps(job.frame.time)
        self._last_seen = seen
        if any(not checks[name].taught for name in result.answers):
            # Only a blind or failed scout answers a check with `catch`. Drop its best frame.
            self._best.forget()
        elif result.scores:
            # The model's answer about an older frame could come after the check's timeout.
            max_age = min(checks[name].max_age for name in result.scores) / 2
            self._best.offer(job.frame, seen, result.scores, oldest=seen - max_age)
        self._opinion = self._next_opinion(job.frame, result, checks)

    def tick(self, now: float) -> None:
        """Let a held frame go if the camera has stopped, since no later stamp will make it due."""
        holds_frame = self._best.frame or self._opinion
        if holds_frame and now - self._last_seen >= self._sampler.period / SECOND:
            self.make_due()

    def make_due(self) -> None:
        """Let a held frame go to the model without waiting for `frame_rate`."""
        self._is_due = True

    def hurry_likely_yes(self) -> bool:
        """If the best frame for `catch` is a likely yes, make it the next look, and say so."""
        if self._best.is_likely_yes:
            self._is_due = True
            self._caught_last = False
        return self._best.is_likely_yes

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        if not self._is_due:
            return None
        if not self._best.frame or (self._opinion and self._caught_last):
            return self._opinion
        caught = [name for name, check in self.camera.scouted_checks.items() if not check.taught]
        return Look(Reason.CATCH, self.camera.only(caught), (self._best.frame,))

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        self._is_due = False
        self._caught_last = look.reason is Reason.CATCH
        if self._caught_last:
            self._best.forget()
        else:
            self._opinion = None

    def reset(self) -> None:
        """See `CameraSource`."""
        self._sampler = Sampler(self.camera.frame_rate)
        self._is_due = False
        self._best = BestFrame()
        self._opinion = None

    def _next_opinion(
        self, frame: Frame, result: ScoutResult, checks: Mapping[str, Check]
    ) -> Look | None:
        # For a check that gives boxes, second opinions are about things, and not about frames.
        answers = {name: own for name, own in result.answers.items() if own.candidates is None}
        doubted = [name for name, answer in answers.items() if answer.doubt]
        sure = [
            name
            for name, answer in answers.items()
            if checks[name].second_opinion and answer.answer != UNKNOWN
        ]
        if sure and self._random.random() < AUDITED_SHARE:
            return Look(Reason.AUDIT, self.camera.only(doubted + sure), (frame,), scouted=result)
        if doubted:
            return Look(Reason.DOUBT, self.camera.only(doubted), (frame,), scouted=result)
        # The scout is sure again, so an earlier doubt is dropped. An audit stays.
        return self._opinion if self._opinion and self._opinion.reason is Reason.AUDIT else None
