"""What the schedule keeps for one camera, and how its records come out in order."""

from collections import deque
from dataclasses import replace
from functools import partial
from typing import Protocol

from vlm_genai_ros.answering.answerer import Answerer
from vlm_genai_ros.answering.scout import SCOUT, Sighting
from vlm_genai_ros.answering.states import CheckStates
from vlm_genai_ros.core.pictures import Imaging
from vlm_genai_ros.core.record import UNKNOWN, Outcome, Record
from vlm_genai_ros.intake.intake import Intake
from vlm_genai_ros.live.clock import Clock
from vlm_genai_ros.live.lookout import Glance, Lookout
from vlm_genai_ros.live.task import Task
from vlm_genai_ros.settings.fields import Camera, Settings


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
        """Say nothing: the records tell."""


class CameraStream:
    """One camera's intake, check states and unfinished tasks. The schedule's lock guards it."""

    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        imaging: Imaging,
        listener: Listener,
        clock: Clock,
    ) -> None:
        self.camera = camera
        self.intake = Intake(camera, settings, imaging)
        self.counts = self.intake.counts
        self.answerer = Answerer(imaging)
        self.lookout = Lookout(self.counts)
        # The frames that the scout refers have a change gate of their own.
        self.referee = Answerer(imaging)
        self.states = CheckStates(partial(listener.on_check, camera.name))
        self._listener, self._clock = listener, clock
        # In the order started, which is the order in which their records must come out.
        self._unpublished: list[Task] = []

    @property
    def busy(self) -> bool:
        """Whether a chunk has been started and is not yet published."""
        return bool(self._unpublished)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        self.camera = camera
        self.intake.configure(camera, settings)
        self.lookout.configure(camera, settings)
        self.states.configure(camera.checks)

    def start(self, task: Task) -> Task:
        """Reserve the task's place in the order of records."""
        self._unpublished.append(task)
        return task

    def take_sighting(self, glance: Glance, sighting: Sighting) -> None:
        """Act on what the scout saw, and publish its record. That waits for no task."""
        seen, now = self._clock.time_of(glance.frame), self._clock.now()
        if self.lookout.finish(glance, sighting, seen) and sighting.answers:
            outcome = Outcome(error=sighting.error, presented_as='images', checks=sighting.answers)
            checks = self.states.observe(outcome, glance.camera.checks, seen, now, SCOUT)
            if sighting.error:
                self._listener.on_warning('scout', sighting.error)
            outcome = replace(outcome, checks=checks)
            self._listener.on_record(self.lookout.record(glance, outcome, now - seen))

    def publish_finished(self) -> list[tuple[Task, Record]]:
        """Publish the finished tasks that wait for no earlier one, and drop cancelled ones."""
        wanted = [task for task in self._unpublished if not task.cancelled]
        self.counts.dropped += len(self._unpublished) - len(wanted)
        self._unpublished, published = wanted, []
        while wanted and (outcome := wanted[0].outcome):
            task = wanted.pop(0)
            published.append((task, self._publish(task, outcome)))
        return published

    def reset(self) -> None:
        """Drop the unfinished tasks, and let no check claim to know."""
        for task in self._unpublished:
            task.cancel()
        self.publish_finished()
        self.lookout.reset()
        self.states.forget()
        self._listener.on_reset(self.camera.name)

    def _publish(self, task: Task, outcome: Outcome) -> Record:
        asked, now = task.job.camera.checks, self._clock.now()
        seen = self._clock.time_of(task.job.chunk.frames[-1])
        outcome = replace(outcome, model=outcome.model or task.job.backend.model)
        checks = self.states.observe(outcome, asked, seen, now)
        record = task.record(replace(outcome, checks=checks or None), self._clock)
        self.counts.add(record)
        for name, said in task.scout_said.items():
            if checks[name].answer != UNKNOWN:
                self.lookout.audits.add(name, checks[name].answer == said)
        if record.failure:
            self._listener.on_warning('failed', f'An inference failed: {record.failure}')
        for name, check in asked.items():
            if now - seen >= check.timeout:
                message = f'Answers take longer than checks.{name}.timeout, so it stays unknown.'
                self._listener.on_warning('slow', message)
        self._listener.on_record(record)
        return record
