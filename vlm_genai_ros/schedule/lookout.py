"""The scout's side of one camera: the frame that waits for it, and what it sends to the model."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vlm_genai_ros.answering.scout import SCOUT, Scout, ScoutResult, ask_scout
from vlm_genai_ros.core.frames import SECOND, Chunk, Frame
from vlm_genai_ros.core.record import UNKNOWN, Outcome, Record, chunk_record
from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.intake.sampling import Sampler
from vlm_genai_ros.monitoring.audits import Audits
from vlm_genai_ros.schedule.picker import Picker
from vlm_genai_ros.settings.fields import LOCAL, Settings
from vlm_genai_ros.settings.members import Camera, Check

# Of the frames that the scout is sure of, the share that the model sees too.
AUDITED = 0.03


@dataclass(frozen=True, eq=False)
class ScoutTask:
    """A frame that the schedule has given to the scout."""

    frame: Frame
    camera: Camera
    scout: Scout

    def run(self) -> ScoutResult:
        """Ask the scout. This blocks, and needs no lock."""
        return ask_scout(self.scout, self.frame, self.camera)


@dataclass(frozen=True)
class Referral:
    """A frame that the scout sends to the model, for these checks."""

    frame: Frame
    checks: tuple[str, ...]
    # For an audit, what the scout said.
    said: Mapping[str, str] = field(default_factory=dict)


class Lookout:
    """Nothing here queues: each newer frame replaces the one that waits."""

    def __init__(self, counts: Counts) -> None:
        self.audits = Audits()
        self._counts = counts
        self._camera: Camera | None = None
        self._rates = (0.0, 0.0)
        self._sequence = 0
        # Seeded, so that a replay gives the same records each time.
        self._dice = random.Random(0)
        self._picked_last = False
        self._last_seen = 0.0
        self._waiting: Frame | None = None
        self._running: ScoutTask | None = None
        self.reset()
        # The turns at which the scout and the model last took a frame of this camera.
        self.glanced_at = self.referred_at = 0

    @property
    def has_frame(self) -> bool:
        """Whether a frame waits for the scout."""
        return self._waiting is not None

    @property
    def has_referral(self) -> bool:
        """Whether a frame waits for the model, and `frame_rate` allows a look."""
        return self._look_due and bool(self._picker or self._opinion)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. If they change what the scout does, its earlier work is dropped."""
        before, rates = self._camera, self._rates
        self._camera, self._rates = camera, (settings.scout_rate, camera.frame_rate)
        if not before or _scouted(before) != _scouted(camera):
            self.audits = Audits()
            self.reset()
        elif rates != self._rates or before.rotation != camera.rotation or not settings.periodic:
            self.reset()

    def reset(self) -> None:
        """Drop all frames that are held, and the one that the scout is looking at."""
        self._counts.scout_dropped += bool(self._waiting) + bool(self._running)
        self._waiting = self._running = None
        self._for_scout, self._for_model = map(Sampler, self._rates)
        self._picker, self._look_due = Picker(), False
        self._opinion: Referral | None = None

    def offer(self, frame: Frame) -> None:
        """Let the frame wait for the scout, if `scout_rate` samples it."""
        if self._camera and self._camera.is_scouted and self._for_scout.keeps(frame.time):
            self._counts.scout_frames += 1
            self._counts.scout_dropped += self.has_frame
            self._waiting = frame

    def start(self, scout: Scout) -> ScoutTask | None:
        """Hand the waiting frame to the scout."""
        if self._waiting is None or self._camera is None:
            return None
        self._running, self._waiting = ScoutTask(self._waiting, self._camera, scout), None
        return self._running

    def finish(self, scout_task: ScoutTask, result: ScoutResult, seen: float) -> bool:
        """Take the result of a frame that was `seen` then. Say whether it is still wanted."""
        if scout_task is not self._running:
            return False
        self._running, frame, checks = None, scout_task.frame, scout_task.camera.checks
        self._counts.add_scout_result(result.answers, result.error)
        self._look_due |= self._for_model.keeps(frame.time)
        self._last_seen = seen
        if any(not checks[name].taught for name in result.answers):
            # The scout has failed, so its ranking is not to be trusted.
            self._picker.take()
        elif result.scores:
            # An answer about an older frame would be stale by the time that it came.
            patience = min(checks[name].timeout for name in result.scores) / 2
            self._picker.offer(frame, seen, result.scores, seen - patience)
        self._opinion = self._next_opinion(frame, result, checks)
        return True

    def record(self, scout_task: ScoutTask, outcome: Outcome, latency: float) -> Record:
        """Return the scout's next record."""
        self._sequence += 1
        chunk = Chunk(scout_task.camera.name, (scout_task.frame,), self._sequence)
        model = scout_task.scout.model
        record = chunk_record(
            chunk, outcome, prompt='', backend=LOCAL, model=model, latency=latency
        )
        return replace(record, by=SCOUT)

    def tick(self, now: float) -> None:
        """Looks fall due by the frames' stamps, so a camera that stops would miss its last."""
        if (
            self._picker or self._opinion
        ) and now - self._last_seen >= self._for_model.period / SECOND:
            self.allow_look()

    def hurry(self) -> bool:
        """Let a caught frame have its look now if it is a likely yes, and say whether it is."""
        if self._picker.holds_likely_yes:
            self._look_due, self._picked_last = True, False
        return self._picker.holds_likely_yes

    def allow_look(self) -> None:
        """Let the model have what is held, as a recording's end does."""
        self._look_due = True

    def refer(self) -> Referral | None:
        """Return the model's next frame. A caught frame and a second opinion take turns."""
        if not self.has_referral or self._camera is None:
            return None
        self._look_due = False
        self._picked_last = bool(self._picker) and not (self._opinion and self._picked_last)
        if self._picked_last and (frame := self._picker.take()):
            checks = _scouted(self._camera).items()
            return Referral(frame, tuple(name for name, check in checks if not check.taught))
        referral, self._opinion = self._opinion, None
        return referral

    def _next_opinion(
        self, frame: Frame, result: ScoutResult, checks: Mapping[str, Check]
    ) -> Referral | None:
        answers = result.answers
        doubted = [name for name, answer in answers.items() if answer.doubt]
        said = {
            name: answer.answer
            for name, answer in answers.items()
            if checks[name].second_opinion and answer.answer != UNKNOWN
        }
        if said and self._dice.random() < AUDITED:
            return Referral(frame, (*doubted, *said), said)
        if doubted:
            return Referral(frame, tuple(doubted))
        # This frame has settled an earlier doubt. An audit loses nothing by waiting.
        return self._opinion if self._opinion and self._opinion.said else None


def _scouted(camera: Camera) -> dict[str, Check]:
    return {name: check for name, check in camera.checks.items() if check.scouted}
