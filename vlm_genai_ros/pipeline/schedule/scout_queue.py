"""One camera's frames on their way to the scout, and from the scout to the model.

The scout forwards a frame to the model, at most at `frame_rate`, for one of three reasons:

- It is the best frame for the checks with `catch`.
- The scout is in doubt about a taught check.
- The scout is sure, and the frame was drawn at random to compare the two models' answers.

The last two are second opinions. One frame is held for `catch`, and one for a second opinion.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutResult
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.schedule.catch import BestFrame
from vlm_genai_ros.pipeline.schedule.task import ScoutTask
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings

# Of the frames that the scout is sure of, the share that the model answers too.
COMPARED_SHARE = 0.03


@dataclass(frozen=True)
class ForwardedFrame:
    """A frame that the scout sends to the model, for these checks."""

    frame: Frame
    checks: tuple[str, ...]
    # The scout's sure answers, if the frame was drawn for comparison.
    said: Mapping[str, str] = field(default_factory=dict)
    # All that the scout made of the frame, for a second opinion.
    result: ScoutResult = field(default_factory=ScoutResult)


class ScoutQueue:
    """Holds one frame for the scout, which a newer one replaces. The schedule's lock guards it."""

    def __init__(self, camera: Camera, settings: Settings, counts: Counts) -> None:
        self._camera, self._counts = camera, counts
        self._rates = (settings.scout_rate, camera.frame_rate)
        # Seeded, so that a replay gives the same records each time.
        self._random = random.Random(0)
        self._caught_last = False
        self._last_seen = 0.0
        self._waiting: Frame | None = None
        self._running: ScoutTask | None = None
        self.reset()

    @property
    def has_frame(self) -> bool:
        """Whether a frame waits for the scout."""
        return self._waiting is not None

    @property
    def can_forward(self) -> bool:
        """Whether a frame waits for the model, and `frame_rate` allows it to go."""
        return self._forward_due and bool(self._best or self._opinion)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. If they change what the scout does, its earlier work is dropped."""
        before, rates = self._camera, self._rates
        self._camera, self._rates = camera, (settings.scout_rate, camera.frame_rate)
        if (
            scouted_checks(before) != scouted_checks(camera)
            or rates != self._rates
            or before.rotation != camera.rotation
            or not settings.periodic
        ):
            self.reset()

    def reset(self) -> None:
        """Drop all frames that are held, and the one that the scout is looking at."""
        self._counts.scout_dropped += bool(self._waiting) + bool(self._running)
        self._waiting = self._running = None
        self._for_scout, self._for_model = map(Sampler, self._rates)
        self._best, self._forward_due = BestFrame(), False
        self._opinion: ForwardedFrame | None = None

    def offer(self, frame: Frame) -> None:
        """Let the frame wait for the scout, if `scout_rate` samples it."""
        if self._camera.is_scouted and self._for_scout.keeps(frame.time):
            self._counts.scout_frames += 1
            self._counts.scout_dropped += self.has_frame
            self._waiting = frame

    def start(self, scout: Scout) -> ScoutTask:
        """Hand the waiting frame to the scout. `has_frame` must be true."""
        assert self._waiting
        self._running, self._waiting = ScoutTask(self._waiting, self._camera, scout), None
        return self._running

    def finish(self, task: ScoutTask, result: ScoutResult, seen: float) -> bool:
        """Take the result for a frame that arrived at `seen`. Say whether it is still wanted."""
        if task is not self._running:
            return False
        self._running, frame, checks = None, task.frame, task.camera.checks
        self._counts.add_scout_result(result.answers, result.error)
        self._forward_due |= self._for_model.keeps(frame.time)
        self._last_seen = seen
        if any(not checks[name].taught for name in result.answers):
            # Only a blind or failed scout answers a check with `catch`. Drop its best frame.
            self._best.take()
        elif result.scores:
            # The model's answer about an older frame could come after the check's timeout.
            max_age = min(checks[name].max_age for name in result.scores) / 2
            self._best.offer(frame, seen, result.scores, seen - max_age)
        self._opinion = self._next_opinion(frame, result, checks)
        return True

    def tick(self, now: float) -> None:
        """Let a held frame go if the camera has stopped, since no later stamp will make it due."""
        holds_frame = self._best or self._opinion
        if holds_frame and now - self._last_seen >= self._for_model.period / SECOND:
            self.allow_forward()

    def hurry_likely_yes(self) -> bool:
        """If the best frame is a likely yes, make it the next to go, and return True."""
        if self._best.is_likely_yes:
            self._forward_due, self._caught_last = True, False
        return self._best.is_likely_yes

    def allow_forward(self) -> None:
        """Let a held frame go to the model without waiting for `frame_rate`."""
        self._forward_due = True

    def forward(self) -> ForwardedFrame:
        """Return the best frame or the second opinion, in turns. `can_forward` must be true."""
        self._forward_due = False
        self._caught_last = bool(self._best) and not (self._opinion and self._caught_last)
        if self._caught_last and (frame := self._best.take()):
            checks = scouted_checks(self._camera).items()
            return ForwardedFrame(frame, tuple(name for name, check in checks if not check.taught))
        assert self._opinion
        opinion, self._opinion = self._opinion, None
        return opinion

    def _next_opinion(
        self, frame: Frame, result: ScoutResult, checks: Mapping[str, Check]
    ) -> ForwardedFrame | None:
        doubted = [name for name, answer in result.answers.items() if answer.doubt]
        said = {
            name: answer.answer
            for name, answer in result.answers.items()
            if checks[name].second_opinion and answer.answer != UNKNOWN
        }
        if said and self._random.random() < COMPARED_SHARE:
            return ForwardedFrame(frame, (*doubted, *said), said, result)
        if doubted:
            return ForwardedFrame(frame, tuple(doubted), result=result)
        # The scout is sure again, so an earlier doubt is dropped. A frame for comparison stays.
        return self._opinion if self._opinion and self._opinion.said else None


def scouted_checks(camera: Camera) -> dict[str, Check]:
    """Return the camera's checks that the scout looks at."""
    return {name: check for name, check in camera.checks.items() if check.scouted}
