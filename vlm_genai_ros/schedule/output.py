"""What the schedule keeps for one camera, and how its records come out in order."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from vlm_genai_ros.answering.answerer import Answerer
from vlm_genai_ros.answering.scout import SCOUT, ScoutResult
from vlm_genai_ros.answering.states import MODEL, CheckStates
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.pictures import Imaging
from vlm_genai_ros.core.record import NO, UNKNOWN, CheckAnswer, Outcome, Record
from vlm_genai_ros.events.evidence import Alert
from vlm_genai_ros.intake.intake import Intake
from vlm_genai_ros.monitoring.health import Condition
from vlm_genai_ros.schedule.clock import Clock
from vlm_genai_ros.schedule.lookout import Lookout, ScoutTask
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.schedule.vitals import Troubles
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.members import Camera, Check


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
        complete: Callable[[Record, Alert | None], Record],
    ) -> None:
        self.camera = camera
        self.intake = Intake(camera, settings, imaging)
        self.counts = self.intake.counts
        self.answerer = Answerer(imaging)
        self.lookout = Lookout(self.counts)
        # The frames that the scout refers have a change gate of their own.
        self.referee = Answerer(imaging)
        self.states = CheckStates(self._announce)
        self._settings, self._imaging, self._complete = settings, imaging, complete
        self._listener, self._clock = listener, clock
        self._answered_at: float | None = None
        # The first check that the answers being observed have turned to an alert, with its state.
        self._alerted: tuple[str, str] | None = None
        # The last frame that a reused answer would be about, for chunks and for referrals.
        self._judged: dict[bool, Frame] = {}
        # In the order started, which is the order in which their records must come out.
        self._unpublished: list[Task] = []

    @property
    def busy(self) -> bool:
        """Whether a chunk has been started and is not yet published."""
        return bool(self._unpublished)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        self.camera, self._settings, self.counts.lateness = camera, settings, ''
        if not camera.prompt and all(
            c.taught and not c.second_opinion for c in camera.checks.values()
        ):
            # No later record of the model would come to clear it.
            self.counts.failure = ''
        self.intake.configure(camera, settings)
        self.lookout.configure(camera, settings)
        self.states.configure(camera.checks)

    def condition(self, troubles: Troubles, unanswered: str) -> Condition:
        """Return what its health is judged by."""
        now, agreements = self._clock.now(), self.lookout.audits.agreements()
        ages = None if self._answered_at is None else now - self._answered_at, self.states.age(now)
        return Condition(
            self.camera, replace(self.counts), agreements, troubles, *ages, unanswered
        )

    def start(self, task: Task) -> Task:
        """Reserve the task's place in the order of records."""
        self._unpublished.append(task)
        return task

    def take_scout_result(self, scout_task: ScoutTask, result: ScoutResult) -> None:
        """Act on what the scout saw, and publish its record. That waits for no task."""
        seen, now = self._clock.time_of(scout_task.frame), self._clock.now()
        if self.lookout.finish(scout_task, result, seen) and result.answers:
            outcome = Outcome(error=result.error, presented_as='images', checks=result.answers)
            checks = self._observe(outcome, scout_task.camera.checks, seen, SCOUT)
            if result.error:
                self._listener.on_warning('scout', result.error)
            record = self.lookout.record(scout_task, replace(outcome, checks=checks), now - seen)
            self._send(record, scout_task.frame, scout_task.camera)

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

    def lose_model(self) -> None:
        """Let no state rest on a server that is down, nor come back as a reused answer."""
        self.states.forget_model()
        self.answerer, self.referee = Answerer(self._imaging), Answerer(self._imaging)

    def _publish(self, task: Task, outcome: Outcome) -> Record:
        asked, now = task.job.camera.checks, self._clock.now()
        seen = self._clock.time_of(task.job.chunk.frames[-1])
        outcome = replace(outcome, model=outcome.model or task.job.backend.model)
        checks = self._observe(outcome, asked, seen, MODEL)
        record = task.record(replace(outcome, checks=checks or None), self._clock)
        self.counts.add(record)
        for name, said in task.scout_said.items():
            if checks[name].answer != UNKNOWN:
                self.lookout.audits.add(name, checks[name].answer == said)
        if record.failure:
            self._listener.on_warning('failed', f'An inference failed: {record.failure}')
        slow = [name for name, check in asked.items() if now - seen >= check.timeout]
        self.counts.lateness = ''
        if slow := [name for name in slow if self.states.states.get(name) == UNKNOWN]:
            message = f'Answers take longer than checks.{slow[0]}.timeout, so it stays unknown.'
            self.counts.lateness = message
            self._listener.on_warning('slow', message)
        return self._send(record, self._judged_frame(task, outcome), task.job.camera)

    def _judged_frame(self, task: Task, outcome: Outcome) -> Frame:
        frame = task.job.chunk.frames[-1]
        if outcome.reused:
            return self._judged.get(task.referred, frame)
        if task.job.settings.change_threshold:
            self._judged[task.referred] = frame
        return frame

    def _observe(
        self, outcome: Outcome, asked: Mapping[str, Check], seen: float, by: str
    ) -> dict[str, CheckAnswer]:
        self._alerted = None
        if outcome.error is None:
            self._answered_at = max(seen, self._answered_at or seen)
        return self.states.observe(outcome, asked, seen, self._clock.now(), by)

    def _announce(self, name: str, state: str) -> None:
        if state != UNKNOWN and (state != NO or self.camera.checks[name].choices):
            self._alerted = self._alerted or (name, state)
        self._listener.on_check(self.camera.name, name, state)

    def _send(self, record: Record, judged: Frame, camera: Camera) -> Record:
        alert, longest = None, self._settings.max_image_size
        if self._alerted:
            (picture,) = self._imaging.pictures([judged], camera.rotation, longest, None)
            alert = Alert(*self._alerted, judged, picture)
        record = self._complete(record, alert)
        self._listener.on_record(record)
        return record
