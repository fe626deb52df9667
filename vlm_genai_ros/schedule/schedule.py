"""Decides what the model looks at next. The node, replay and the live estimate all drive it."""

import threading
from collections.abc import Callable
from dataclasses import replace

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.answering.scout import Scout, ScoutResult
from vlm_genai_ros.answering.states import Reading
from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.pictures import Imaging
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.events.evidence import Alert, Evidence
from vlm_genai_ros.events.poses import PoseTrack
from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.intake.intake import Taken, oversized_chunk
from vlm_genai_ros.monitoring.audits import Audits
from vlm_genai_ros.monitoring.health import Condition
from vlm_genai_ros.schedule.clock import Clock
from vlm_genai_ros.schedule.loading import ModelHost
from vlm_genai_ros.schedule.lookout import ScoutTask
from vlm_genai_ros.schedule.output import CameraStream, Listener
from vlm_genai_ros.schedule.questions import Question
from vlm_genai_ros.schedule.streams import Streams
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.schedule.turns import Turns
from vlm_genai_ros.schedule.vitals import Troubles, Vitals
from vlm_genai_ros.settings.fields import Settings

# How often the owner calls `tick`. States expire this much early, so that they are never late.
TICK = 0.1


class Schedule:
    """Thread-safe. `wake` asks a thread to `work`, and `wake_scout` asks one to `work_scout`.

    A driver that keeps its own time uses the steps instead: `take` and `deliver` for `push`,
    `start` and `finish` for `work`, and `start_scout` and `finish_scout` for `work_scout`.
    """

    def __init__(
        self,
        settings: Settings,
        host: ModelHost,
        imaging: Imaging,
        listener: Listener,
        clock: Clock,
        wake: Callable[[], None] = lambda: None,
        wake_scout: Callable[[], None] = lambda: None,
    ) -> None:
        self.active = False
        # Set while the node starts itself, so that an early question waits for the model.
        self.starting = False
        # The owner may set these at any time. Records then get a pose, and alerts leave evidence.
        self.poses: PoseTrack | None = None
        self.evidence: Evidence | None = None
        self._host, self._clock, self._wake, self._wake_scout = host, clock, wake, wake_scout
        self._lock = threading.RLock()
        self._streams = Streams(
            lambda camera, own: CameraStream(
                camera, own, imaging, listener, clock, self._complete
            ),
            settings,
        )
        self._questions, self._turns = self._streams.questions, Turns(self._streams)
        self._vitals = Vitals()
        self._settings = settings
        self._scout: Scout | None = None

    def check_fits(self, settings: Settings) -> None:
        """Refuse a `chunk_size` that the cameras' frames would take past the memory bound."""
        with self._lock:
            largest = max(stream.intake.frame_bytes for stream in self._streams.values())
            growing = settings.chunk_size > self._settings.chunk_size
        if growing and (reason := oversized_chunk(settings.chunk_size, largest)):
            raise InputError(reason)

    def configure(self, settings: Settings, scout: Scout | None = None) -> None:
        """Use these settings, and the scout that was made for them, from the next look on."""
        with self._lock:
            self._settings, self._scout = settings, scout
            self._streams.configure(settings)

    def forget_audits(self) -> None:
        """Start the agreement afresh, as a taught file has been read again."""
        with self._lock:
            for stream in self._streams.values():
                stream.lookout.audits = Audits()

    def activate(self) -> None:
        """Start taking frames."""
        with self._lock:
            self.active, self.starting = True, False

    def deactivate(self, reason: str) -> None:
        """Cancel all work, fail all questions with `reason`, and turn all checks unknown."""
        with self._lock:
            self.active = self.starting = False
            for stream in self._streams.values():
                self._streams.interrupt(stream, reason)

    def wants_frames(self, camera: str) -> bool:
        """Say whether frames of this camera would be used."""
        with self._lock:
            return self.active and self._streams.needs_frames(camera)

    def counts(self) -> dict[str, Counts]:
        """Return a copy of each camera's counts."""
        with self._lock:
            return {name: replace(stream.counts) for name, stream in self._streams.items()}

    def troubles(self) -> Troubles:
        """Return what ails the model and the scout."""
        with self._lock:
            return self._vitals.troubles(self._host.backend, self._clock.now())

    def conditions(self) -> dict[str, Condition]:
        """Return what each camera's health is judged by."""
        with self._lock:
            troubles, failures = self.troubles(), self._questions.failures
            return {
                n: s.condition(troubles, failures.get(n, '')) for n, s in self._streams.items()
            }

    def readings(self) -> dict[str, dict[str, Reading]]:
        """Return each check's state, by camera."""
        with self._lock:
            now = self._clock.now()
            return {name: stream.states.readings(now) for name, stream in self._streams.items()}

    def push(self, camera: str, frame: Frame) -> None:
        """Take a camera's frame as it arrives. This is quick, and decodes nothing."""
        with self._lock:
            if self.active and camera in self._streams:
                frame = replace(frame, arrival=self._clock.now())
                self.deliver(camera, self.take(camera, frame))

    def take(
        self, camera: str, frame: Frame, sample: bool = True, keep_partial: bool = False
    ) -> Taken:
        """Follow a camera's stamps by one frame. Nothing comes of it before `deliver`."""
        with self._lock:
            stream = self._streams[camera]
            sample &= self._settings.periodic and stream.camera.samples_chunks
            return stream.intake.take(frame, sample, keep_partial)

    def deliver(self, camera: str, taken: Taken) -> None:
        """Act on a frame: a rewind resets its camera, and its chunk waits for the model."""
        with self._lock:
            self._streams.deliver(camera, taken)
            self._wake_if_useful()

    def flush(self, camera: str) -> tuple[Frame, ...]:
        """Return the frames of the partial chunk that the end of a recording leaves.

        The frame that the scout has caught so far gets its look too.
        """
        with self._lock:
            self._streams[camera].lookout.allow_look()
            return self._streams[camera].intake.flush()

    def put(self, camera: str, frames: tuple[Frame, ...]) -> None:
        """Let these frames wait for the model as the camera's next chunk."""
        with self._lock:
            self.deliver(camera, Taken(chunk=self._streams[camera].intake.number(frames)))

    def ask(self, question: Question, message: str | None = None) -> None:
        """Queue a question, read from `message` if given. It gets exactly one record.

        A message that cancels gets none of its own, so that no id ever has two.
        """
        try:
            if message is not None:
                question.read(message)
            with self._lock:
                if question.cancels:
                    self._questions.cancel(question.id)
                elif self.active or self.starting:
                    question.arrival = self._clock.now()
                    self._streams.admit(question)
                else:
                    raise InputError('The node is not active.')
        except Exception as error:
            question.reply(Record(error=describe(error), id=question.id))

    def tick(self) -> None:
        """Let checks and questions time out."""
        with self._lock:
            now = self._clock.now()
            self._questions.expire(now, self._cause_of_delay)
            for stream in self._streams.values():
                self._streams.publish_finished(stream)
                stream.states.expire(now + TICK)
                stream.lookout.tick(now)
            self._wake_if_useful()

    def work(self) -> None:
        """Run one task, if there is one and room for it. This blocks for the inference."""
        with self._host.borrowed() as backend:
            if backend and (task := self.start(backend)):
                self.finish(task, task.run())

    def start(self, backend: Backend) -> Task | None:
        """Return the model's next task, if there is one and room for it. It must be finished."""
        with self._lock:
            if not self._has_room(backend):
                return None
            if task := self._turns.next_task(self._settings, backend, self._scout):
                self._vitals.model.start(task, self._clock.now())
                self._wake_if_useful()
            return task

    def finish(self, task: Task, outcome: Outcome) -> None:
        """Take what the model made of a task, and publish it when its turn comes."""
        with self._lock:
            task.outcome = outcome
            if task.job.chunk.sequence is None:
                # A question in its own words is none of the camera's chunks, and waits for none.
                record = self._complete(task.record(outcome, self._clock))
                self._questions.answer(task, record)
            elif stream := self._streams.get(task.job.camera.name):
                self._streams.publish_finished(stream)
            if self._vitals.finish(task, outcome, self._host.backend, self._clock.now()):
                for stream in self._streams.values():
                    stream.lose_model()
            self._wake_if_useful()

    def work_scout(self) -> None:
        """Let the scout look at one frame, if one waits and the scout is free. This blocks."""
        if scout_task := self.start_scout():
            self.finish_scout(scout_task, scout_task.run())

    def start_scout(self) -> ScoutTask | None:
        """Return the scout's next frame, if there is one and it is free. It must be finished."""
        with self._lock:
            if self._vitals.scout.running or self._scout is None:
                return None
            if scout_task := self._turns.next_glance(self._scout):
                self._vitals.scout.start(scout_task, self._clock.now())
            return scout_task

    def finish_scout(self, scout_task: ScoutTask, result: ScoutResult) -> None:
        """Take what the scout made of a frame."""
        with self._lock:
            self._vitals.scout.finish(scout_task, self._clock.now(), not result.error)
            if stream := self._streams.get(scout_task.camera.name):
                stream.take_scout_result(scout_task, result)
            self._wake_if_useful()

    def _complete(self, record: Record, alert: Alert | None = None) -> Record:
        poses, evidence = self.poses, self.evidence
        if poses is not None and record.timestamp is not None:
            record = replace(record, pose=poses.at(record.timestamp))
        return evidence.keep(record, alert) if evidence and alert else record

    def _has_room(self, backend: Backend | None) -> bool:
        if not self.active or backend is None or backend.pause() > 0:
            return False
        return self._vitals.model.running < backend.concurrency(self._settings)

    def _wake_if_useful(self) -> None:
        waiting = self._turns.frames_wait or self._questions.ready(self._settings.chunk_size)
        if waiting and self._has_room(self._host.backend):
            self._wake()
        if self._turns.glance_waits and not self._vitals.scout.running:
            self._wake_scout()

    def _cause_of_delay(self, question: Question) -> str:
        if not self.active:
            return 'the model is still loading'
        if self._host.backend and self._host.backend.pause() > 0:
            return 'the server is not answering'
        return question.why_unanswered(self._settings.chunk_size)
