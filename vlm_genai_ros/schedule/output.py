"""Turns one camera's answers into check states and records, and gives them to the listener."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from vlm_genai_ros.answering.scout import SCOUT, ScoutResult
from vlm_genai_ros.answering.states import MODEL, CheckStates
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.pictures import Imaging
from vlm_genai_ros.core.record import (
    BLINDNESS,
    FROZEN,
    NO,
    UNKNOWN,
    CheckAnswer,
    Outcome,
    Record,
    chunk_record,
)
from vlm_genai_ros.events.evidence import Alert
from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.monitoring.health import Agreement, Condition
from vlm_genai_ros.monitoring.workers import WorkerStatus
from vlm_genai_ros.schedule.clock import Clock
from vlm_genai_ros.schedule.scout_queue import scouted_checks
from vlm_genai_ros.schedule.task import ScoutTask, Task
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import LOCAL, Settings


class Listener(Protocol):
    """Gets the schedule's results, under its lock and from any thread."""

    def on_record(self, record: Record) -> None:
        """Take the record of a chunk."""

    def on_reset(self, camera: str) -> None:
        """Take note that the camera's earlier answers no longer hold."""

    def on_check(self, camera: str, name: str, state: str) -> None:
        """Take the new state of a check."""

    def on_warning(self, kind: str, message: str) -> None:
        """Take a problem that may come again with every record."""


class Collector:
    """A `Listener` that keeps the records until its owner takes them."""

    def __init__(self) -> None:
        self.records: deque[Record] = deque()

    def on_record(self, record: Record) -> None:
        """See `Listener`."""
        self.records.append(record)

    def on_reset(self, camera: str) -> None:
        """See `Listener`."""

    def on_check(self, camera: str, name: str, state: str) -> None:
        """See `Listener`."""

    def on_warning(self, kind: str, message: str) -> None:
        """Ignore it, since the records hold the same errors."""


class CameraOutput:
    """`complete` adds the pose and the evidence to a record. The schedule's lock guards it."""

    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        counts: Counts,
        imaging: Imaging,
        listener: Listener,
        clock: Clock,
        complete: Callable[[Record, Alert | None], Record],
    ) -> None:
        self.states = CheckStates(self._announce)
        self.agreements: dict[str, Agreement] = {}
        self._camera, self._settings, self._counts = camera, settings, counts
        self._imaging, self._listener = imaging, listener
        self._clock, self._complete = clock, complete
        self._scout_sequence = 0
        self._answered_at: float | None = None
        # The name and state of the first check for which the current answers raised an alert.
        self._alerted: tuple[str, str] | None = None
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
        self.states.configure(camera.checks)

    def reset(self) -> None:
        """Turn every check unknown, and tell the listener."""
        self.states.forget()
        self._listener.on_reset(self._camera.name)

    def freeze(self, frame: Frame) -> None:
        """Turn every check unknown now, since the model may not see this frame for a while."""
        self._counts.blindness = BLINDNESS[FROZEN] * bool(self._camera.checks)
        self.states.lose_camera(self._clock.time_of(frame), is_silent=False)

    def condition(self, workers: WorkerStatus, unanswered: str) -> Condition:
        """Return what the camera's health is judged by."""
        now, counts, agreements = self._clock.now(), replace(self._counts), dict(self.agreements)
        ages = None if self._answered_at is None else now - self._answered_at, self.states.age(now)
        return Condition(self._camera, counts, agreements, workers, *ages, unanswered)

    def publish_scout(self, task: ScoutTask, result: ScoutResult) -> None:
        """Update the states from the scout's answers, and publish its record."""
        seen, now = self._clock.time_of(task.frame), self._clock.now()
        outcome = Outcome(error=result.error, presented_as='images', checks=result.answers)
        outcome = replace(outcome, checks=self._observe(outcome, task.camera.checks, seen, SCOUT))
        if result.error:
            self._listener.on_warning('scout', result.error)
        self._scout_sequence += 1
        chunk = Chunk(task.camera.name, (task.frame,), self._scout_sequence)
        record = chunk_record(
            chunk, outcome, prompt='', backend=LOCAL, model=task.scout.model, latency=now - seen
        )
        self._send(replace(record, by=SCOUT), task.frame, task.camera)

    def publish(self, task: Task, outcome: Outcome) -> Record:
        """Update the states from the model's answers, and publish and return its record."""
        asked, now = task.job.camera.checks, self._clock.now()
        seen = self._clock.time_of(task.job.chunk.frames[-1])
        outcome = replace(outcome, model=outcome.model or task.job.backend.model)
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
        return self._send(record, self._judged_frame(task, outcome), task.job.camera)

    def _judged_frame(self, task: Task, outcome: Outcome) -> Frame:
        frame = task.job.chunk.frames[-1]
        if outcome.reused:
            return self._judged.get(task.forwarded, frame)
        if task.job.settings.change_threshold:
            self._judged[task.forwarded] = frame
        return frame

    def _observe(
        self, outcome: Outcome, asked: Mapping[str, Check], seen: float, by: str
    ) -> dict[str, CheckAnswer]:
        self._alerted = None
        if outcome.answers:
            blind = (entry.error for entry in outcome.answers.values() if entry.blind)
            self._counts.blindness = next(blind, None) or ''
        if self._counts.blindness:
            self._listener.on_warning('blind', self._counts.blindness)
        if outcome.error is None:
            self._answered_at = max(seen, self._answered_at or seen)
        return self.states.observe(outcome, asked, seen, self._clock.now(), by)

    def _announce(self, name: str, state: str) -> None:
        if state != UNKNOWN and (state != NO or self._camera.checks[name].choices):
            self._alerted = self._alerted or (name, state)
        self._listener.on_check(self._camera.name, name, state)

    def _send(self, record: Record, judged: Frame, camera: Camera) -> Record:
        alert, longest = None, self._settings.max_image_size
        if self._alerted:
            (picture,) = self._imaging.pictures([judged], camera.rotation, longest, None)
            alert = Alert(*self._alerted, judged, picture)
        record = self._complete(record, alert)
        self._listener.on_record(record)
        return record
