"""Turns one camera's answers into states, records and events, and gives them to the listener."""

from collections.abc import Mapping
from dataclasses import replace

from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import (
    BLINDNESS,
    FROZEN,
    UNKNOWN,
    CheckAnswer,
    Outcome,
    Record,
    chunk_record,
)
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.pipeline.answering.scout import SCOUT, ScoutResult
from vlm_genai_ros.pipeline.answering.states import MODEL, CheckStates
from vlm_genai_ros.pipeline.health.diagnosis import Agreement, Condition
from vlm_genai_ros.pipeline.health.workers import WorkerStatus
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.schedule.clock import TICK, Clock
from vlm_genai_ros.pipeline.schedule.event_output import EventOutput
from vlm_genai_ros.pipeline.schedule.listener import Context, Listener
from vlm_genai_ros.pipeline.schedule.scout_queue import scouted_checks
from vlm_genai_ros.pipeline.schedule.task import ScoutTask, Task
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import DEFAULT_MODEL, LOCAL, Settings


class CameraOutput:
    """The schedule's lock guards it."""

    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        counts: Counts,
        listener: Listener,
        clock: Clock,
        context: Context,
    ) -> None:
        self.states = CheckStates(self._announce)
        self.agreements: dict[str, Agreement] = {}
        self._camera, self._settings, self._counts = camera, settings, counts
        self._listener = listener
        self._clock = clock
        # While `lose_camera` runs, the time at which the camera was lost.
        self._lost_at: float | None = None
        self.events = EventOutput(camera, settings, listener, context)
        self._scout_sequence = 0
        self._answered_at: float | None = None
        # The last frame that the model really saw, by `Task.forwarded`. It is the evidence for an
        # answer that the change gate reuses.
        self._judged: dict[bool, Frame] = {}

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        if scouted_checks(camera) != scouted_checks(self._camera):
            self.agreements.clear()
        self._camera, self._settings, self._counts.lateness = camera, settings, ''
        if not camera.may_ask_model:
            # The model is no longer asked, so no good answer would ever clear its last failure.
            self._counts.failure = ''
        self._counts.blindness *= bool(camera.checks)
        self.events.configure(camera, settings)
        self.states.configure(camera.checks)

    def reset(self) -> None:
        """Turn every check unknown, and tell the listener."""
        self.events.tracker.end_all()
        self.states.forget()
        self._listener.on_reset(self._camera.name)

    def tick(self, now: float) -> None:
        """Let states time out, and events end."""
        self.states.expire(now + TICK)
        self.events.tracker.advance(now)

    def lose_camera(self, at: float) -> None:
        """Take note that no frame had come for too long at this time."""
        self._lost_at = at
        self.states.lose_camera(at, is_silent=True)
        self._lost_at = None

    def flag(self, frame: Frame) -> str | None:
        """Save the frame with the present states as evidence, and return the picture's name."""
        checks = {
            name: CheckAnswer(
                each.state,
                each.probability if each.probabilities is None else None,
                each.probabilities,
                state=each.state,
            )
            for name, each in self.states.readings(self._clock.now()).items()
        }
        outcome = Outcome(result=None if checks else '', presented_as='images', checks=checks)
        chunk, settings = Chunk(self._camera.name, (frame,)), self._settings
        model = settings.model_path or DEFAULT_MODEL
        record = chunk_record(
            chunk, outcome, prompt='', backend=settings.backend, model=model, latency=0
        )
        return self.events.flag(record, frame)

    def freeze(self, frame: Frame) -> None:
        """Turn every check unknown now, since the model may not see this frame for a while."""
        self._counts.blindness = BLINDNESS[FROZEN] * bool(self._camera.checks)
        self.states.lose_camera(self._clock.time_of(frame), is_silent=False)

    def condition(self, workers: WorkerStatus, unanswered: str, detector: str) -> Condition:
        """Return what the camera's health is judged by."""
        now, counts, agreements = self._clock.now(), replace(self._counts), dict(self.agreements)
        ages = None if self._answered_at is None else now - self._answered_at, self.states.age(now)
        return Condition(self._camera, counts, agreements, workers, *ages, unanswered, detector)

    def publish_scout(self, task: ScoutTask, result: ScoutResult) -> None:
        """Update the states from the scout's answers, and publish its record."""
        seen, latency = self._clock.time_of(task.frame), self._clock.latency(task.frame)
        outcome = Outcome(error=result.error, presented_as='images', checks=result.answers)
        outcome = replace(outcome, checks=self._observe(outcome, task.camera.checks, seen, SCOUT))
        if result.error:
            self._listener.on_warning('scout', result.error)
        self._scout_sequence += 1
        chunk = Chunk(task.camera.name, (task.frame,), self._scout_sequence)
        record = chunk_record(
            chunk, outcome, prompt='', backend=LOCAL, model=task.scout.model, latency=latency
        )
        record = self.events.send(replace(record, by=SCOUT), task.frame, task.camera.checks, seen)
        self._listener.on_scouted(record, size_of(task.frame.image), task.camera.rotation)

    def publish(self, task: Task, outcome: Outcome) -> Record:
        """Update the states from the model's answers, and publish and return its record."""
        asked, now = task.job.camera.checks, self._clock.now()
        seen = self._clock.time_of(task.job.chunk.frames[-1])
        outcome = replace(outcome, model=outcome.model or task.job.backend.model)
        if task.is_trigger:
            # Whoever asks for one look cannot wait for a second.
            sure = {name: replace(entry, lead=None) for name, entry in outcome.answers.items()}
            outcome = replace(outcome, checks=sure)
        checks = self._observe(outcome, asked, seen, MODEL)
        record = task.record(replace(outcome, checks=checks or None), self._clock)
        self._counts.add(record)
        for name, said in task.scout_said.items():
            if checks[name].answer != UNKNOWN:
                before = self.agreements.get(name, Agreement())
                self.agreements[name] = before.after(checks[name].answer == said)
        if record.failure:
            self._listener.on_warning('failed', f'An inference failed: {record.failure}')
        slow = [name for name, check in asked.items() if now - seen >= check.max_age]
        self._counts.lateness = ''
        if slow := [name for name in slow if self.states.states.get(name) == UNKNOWN]:
            message = f'Answers take longer than checks.{slow[0]}.timeout, so it stays unknown.'
            self._counts.lateness = message
            self._listener.on_warning('slow', message)
        return self.events.send(record, self._judged_frame(task, outcome), asked, seen)

    def _judged_frame(self, task: Task, outcome: Outcome) -> Frame:
        frame = task.job.chunk.frames[-1]
        if outcome.reused:
            return replace(self._judged.get(task.forwarded, frame), number=frame.number)
        if task.job.settings.change_threshold:
            self._judged[task.forwarded] = frame
        return frame

    def _observe(
        self, outcome: Outcome, asked: Mapping[str, Check], seen: float, by: str
    ) -> dict[str, CheckAnswer]:
        self.events.tracker.advance(self._clock.now())
        checks = {name: self.events.with_bearing(each) for name, each in outcome.answers.items()}
        outcome = replace(outcome, checks=checks)
        if outcome.answers:
            blind = (entry.error for entry in outcome.answers.values() if entry.blind)
            self._counts.blindness = next(blind, None) or ''
        if self._counts.blindness:
            self._listener.on_warning('blind', self._counts.blindness)
        if outcome.error is None:
            self._answered_at = max(seen, self._answered_at or seen)
        return self.states.observe(outcome, asked, seen, self._clock.now(), by)

    def _announce(self, name: str, state: str) -> None:
        at = self._clock.now() if self._lost_at is None else self._lost_at
        self.events.tracker.note_state(name, state, at)
        self._listener.on_check(self._camera.name, name, state)
