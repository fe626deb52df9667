"""One camera's stages, from its frames to its updates.

A look is in one of three states, and ends as either published or dropped.

    waiting -- start --> running -- finish --> finished -- take_finished --> published

- Waiting: one of the `sources` holds its frames.
- Running: the model has it, as a `Task`. The backend says how many can run at once.
- Finished: the task has its outcome. It is published once all of the camera's earlier tasks are.
- Dropped: `reset` drops the looks in any state, and turns the checks unknown. That follows a
  rewind, a deactivation, and a camera's removal or change of topic.
"""

from collections.abc import Iterator
from dataclasses import replace

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import SCOUT, Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.clock import Clock
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.health.workers import WorkerStatus
from vlm_genai_ros.pipeline.intake.intake import Intake, Taken
from vlm_genai_ros.pipeline.intake.timeline import Break
from vlm_genai_ros.pipeline.looks.chunks import SampledChunks
from vlm_genai_ros.pipeline.looks.close_ups import CloseUps
from vlm_genai_ros.pipeline.looks.detections import DetectedFrames
from vlm_genai_ros.pipeline.looks.scout_picks import ScoutPicks
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.pipeline.output.answers import CameraOutput
from vlm_genai_ros.pipeline.output.updates import Update
from vlm_genai_ros.pipeline.schedule.scout_slot import ScoutSlot
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.context import Context


class Stream:
    """The schedule's lock guards it."""

    def __init__(self, camera: Camera, settings: Settings, clock: Clock, context: Context) -> None:
        self.camera = camera
        self.intake = Intake(camera, settings)
        self._counts = self.intake.counts
        self.scout_slot = ScoutSlot(settings.scout_rate, self._counts)
        self.chunks = SampledChunks(camera, settings, self._counts)
        self.detections = DetectedFrames(camera, settings)
        self.picks = ScoutPicks(camera, settings)
        self.output = CameraOutput(camera, settings, self._counts, clock, context)
        close_ups = CloseUps(camera, settings, self.output.inquiries)
        # A new source of looks is added here. It then gets the frames, the settings and its turns.
        self.sources: list[CameraSource] = [
            self.chunks,
            self.chunks.catch_up,
            self.detections,
            self.picks,
            close_ups,
        ]
        self._settings = settings
        self._clock = clock
        self._answerer = Answerer()
        # The running and finished tasks, in the order in which their records must come out.
        self._tasks: list[Task] = []

    @property
    def is_free(self) -> bool:
        """Whether a look may start. The change gate needs the last answer to judge the next."""
        return not (self._settings.change_threshold and self._tasks)

    def configure(self, camera: Camera, settings: Settings) -> list[Update]:
        """Take new settings. If they change what the scout does, its earlier work is dropped."""
        before = self._scouting()
        self.camera = camera
        self._settings = settings
        self.intake.configure(camera, settings)
        for source in self.sources:
            source.configure(camera, settings)
            if not settings.periodic:
                source.reset()
        if self._scouting() != before:
            self.scout_slot.reset(settings.scout_rate)
            self.picks.reset()
        return self.output.configure(camera, settings)

    def take(self, frame: Frame, sample: bool) -> Taken:
        """Pass a frame through the intake. The result has no effect before `deliver`."""
        wants_chunks = self._settings.periodic and self.camera.samples_chunks
        return self.intake.take(frame, sample=sample and wants_chunks)

    def deliver(self, taken: Taken) -> list[Update]:
        """Give what came of a frame to the scout and to the sources of looks."""
        frame = taken.frame
        updates = []
        if taken.after is Break.REWIND:
            updates += self.reset()
        elif frame and taken.outage:
            updates += self.output.lose_camera(self._clock.time_of(frame) - taken.outage)
        if frame and frame.frozen:
            updates += self.output.freeze(frame)
        if self._settings.periodic:
            if frame and self.camera.is_scouted:
                self.scout_slot.offer(frame)
            for source in self.sources:
                source.offer(taken)
            self._pass_reports()
        return updates

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message."""
        self.detections.detect(topic, detections)
        self._pass_reports()

    def hurry(self) -> None:
        """Let all that waits for a later frame go to the model, since none will come."""
        self.picks.make_due()
        self.output.inquiries.hurry()

    def tick(self, now: float, wants_frames: bool) -> list[Update]:
        """Let time pass."""
        if wants_frames:
            self.intake.liveness.expect(now)
        else:
            self.intake.pause()
        self.output.note_behind(self.chunks.catch_up.behind)
        updates = self.output.tick(now)
        if self._settings.periodic and self.intake.liveness.outage(now):
            updates += self.output.lose_camera(now)
        for source in self.sources:
            source.tick(now)
        return updates

    def start(self, look: Look, backend: Backend, scout: Scout | None) -> Task:
        """Return the task for a look that has had its turn."""
        if look.reason is Reason.TRIGGER:
            # A trigger becomes the camera's newest chunk, so an older one must not follow it.
            self.chunks.reset()
        # The answer to a question goes to whoever asked, and is none of the camera's records.
        sequence = None if look.reason is Reason.QUESTION else self._next_sequence(look)
        task = Task(Job(look, self._settings, backend, scout, sequence), self._answerer)
        if sequence is not None:
            self._tasks.append(task)
        return task

    def take_finished(self) -> Iterator[tuple[Job, Outcome]]:
        """Yield the finished jobs that no running one is ahead of."""
        wanted = [task for task in self._tasks if not task.job.look.cancel.is_set()]
        self._counts.dropped += len(self._tasks) - len(wanted)
        self._tasks = wanted
        while self._tasks and (outcome := self._tasks[0].outcome):
            yield self._tasks.pop(0).job, outcome

    def start_scout(self, scout: Scout | None) -> ScoutJob:
        """Hand the frame or the detector's report that waits to the scout's worker."""
        return self.scout_slot.start(self.camera, scout)

    def finish_scout(self, job: ScoutJob, result: ScoutResult) -> list[Update]:
        """Take what the scout made of a frame."""
        if not self.scout_slot.finish(job, result):
            return []
        if job.by == SCOUT:
            self.picks.add(job, result, self._clock.time_of(job.frame))
        return self.output.add_scout_result(job, result) if result.answers else []

    def lose_model(self) -> list[Update]:
        """Forget the answers of a server that is down, those that a change gate holds included."""
        self._answerer = Answerer()
        return self.output.lose_model()

    def reset(self) -> list[Update]:
        """Drop all work, and turn the checks unknown."""
        for task in self._tasks:
            task.job.look.cancel.set()
        self._counts.dropped += len(self._tasks)
        self._tasks = []
        self._answerer = Answerer()
        self.scout_slot.reset(self._settings.scout_rate)
        for source in self.sources:
            source.reset()
        return self.output.reset()

    def condition(self, workers: WorkerStatus, unanswered: str) -> Condition:
        """Return what the camera's health is judged by."""
        now = self._clock.now()
        liveness = self.intake.liveness
        answered_at = self.output.answered_at
        is_sending = self._settings.periodic and not liveness.outage(now)
        return Condition(
            camera=self.camera,
            counts=replace(self._counts, things_waiting=self.output.inquiries.waiting),
            agreements=dict(self.output.agreements),
            workers=workers,
            answer_age=None if answered_at is None else now - answered_at,
            state_age=self.output.states.age(now),
            unanswered=unanswered,
            detector_problems=self.detections.problems,
            detector_classes={t: frozenset(own) for t, own in self.detections.classes.items()},
            # Frames that are refused do come, and the refusal is the more useful message.
            is_silent=bool(liveness.silence(now)) and not self._counts.refusal,
            latest_frame=liveness.last if is_sending else None,
        )

    def _pass_reports(self) -> None:
        for report in self.detections.take_reports():
            self.scout_slot.offer_report(report)

    def _next_sequence(self, look: Look) -> int:
        """Records are numbered as they start. A gap in the numbers is a dropped chunk."""
        if look.reason is not Reason.CHUNK:
            # A sampled chunk was counted when it began to wait.
            self._counts.chunks += 1
        return self._counts.chunks - 1 if self.chunks.waiting else self._counts.chunks

    def _scouting(self) -> tuple[object, ...]:
        """Return all that the scout's work on this camera depends on."""
        return (
            self.camera.without_dependent_checks().scouted_checks,
            {name: check for name, check in self.camera.checks.items() if check.is_detected},
            self.camera.frame_rate,
            self.camera.rotation,
            self._settings.scout_rate,
            self._settings.periodic,
        )
