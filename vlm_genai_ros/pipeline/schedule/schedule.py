"""Decides what the model and the scout look at next. The node, replay and the estimate drive it.

A camera's chunk is in one of three states, and ends as either published or dropped.

    waiting -- start --> running -- finish --> finished -- _publish_finished --> published

- Waiting: `deliver` puts a chunk here. A camera has one place, so a newer chunk drops the older.
- Running: the model has the chunk, as a `Task`. The backend says how many can run at once.
- Finished: the task has its outcome. It is published once all of the camera's earlier tasks are.
- Dropped: `_reset` drops a camera's chunks in any state, and turns its checks unknown. That
  follows a rewind, a deactivation, and a camera's removal or change of topic.

The scout's frames go the same way, one at a time, and wait for no chunk. The scout can also
forward a frame to the model (see `scout_queue.py`), where it runs as a chunk of its own. So does
a frame that a detector names (see `detector_queue.py`).

    waiting -- start_scout --> running -- finish_scout --> published

A question waits for fresh frames after `ask`, and then runs like a chunk. It gets exactly one
reply: its answer, or an error if it times out, is cancelled or loses its camera. After a rewind
it waits for frames again. A trigger is a question without text, and asks the prompt and checks.

`_next_task` gives the order. Questions go first, but at most three in a row while frames wait.
Sampled chunks take turns with forwarded frames, and cameras take turns with each other.
"""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.pipeline.answering.answerer import Answerer, Job
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutResult
from vlm_genai_ros.pipeline.answering.states import Reading
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.health.workers import WorkerMonitor, WorkerStatus
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.pipeline.intake.intake import Intake, Taken, oversized_chunk
from vlm_genai_ros.pipeline.intake.timeline import Break
from vlm_genai_ros.pipeline.schedule.clock import Clock
from vlm_genai_ros.pipeline.schedule.detector_queue import DetectorQueue
from vlm_genai_ros.pipeline.schedule.listener import Context, Listener
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.output import CameraOutput
from vlm_genai_ros.pipeline.schedule.question_queue import QuestionQueue
from vlm_genai_ros.pipeline.schedule.questions import Question
from vlm_genai_ros.pipeline.schedule.scout_queue import ScoutQueue
from vlm_genai_ros.pipeline.schedule.task import ScoutTask, Task
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings

_QUESTIONS_IN_A_ROW = 3


@dataclass
class _Stream:
    """What the schedule keeps for one camera."""

    camera: Camera
    intake: Intake
    scout_queue: ScoutQueue
    output: CameraOutput
    # Sampled chunks and forwarded frames each have an answerer, and so their own change gate.
    answerer: Answerer
    forwarded_answerer: Answerer
    # The running and finished tasks, in the order in which their records must come out.
    tasks: list[Task] = field(default_factory=list)
    # When it last had a turn with the scout, and with the model for a forwarded frame.
    scout_turn: int = 0
    forward_turn: int = 0
    detector_queue: DetectorQueue = field(default_factory=DetectorQueue)
    detected_last: bool = False

    @property
    def can_forward(self) -> bool:
        return self.scout_queue.can_forward or self.detector_queue.has_work


class Schedule:
    """Thread-safe. `wake` asks a thread to `work`, and `wake_scout` asks one to `work_scout`.

    A driver that keeps its own time uses the steps instead: `take` and `deliver` for `push`,
    `start` and `finish` for `work`, and `start_scout` and `finish_scout` for `work_scout`.
    """

    def __init__(
        self,
        settings: Settings,
        host: ModelHost,
        listener: Listener,
        clock: Clock,
        wake: Callable[[], None] = lambda: None,
        wake_scout: Callable[[], None] = lambda: None,
        context: Context | None = None,
    ) -> None:
        self.active = False
        # Set while the node starts itself, so that an early question waits for the model.
        self.starting = False
        self.context = context or Context()
        self._settings, self._host = settings, host
        self._listener, self._clock = listener, clock
        self._wake, self._wake_scout = wake, wake_scout
        self._lock = threading.RLock()
        self._streams: dict[str, _Stream] = {}
        # Each camera's waiting chunk, with the camera that has waited longest first.
        self._waiting: dict[str, Chunk] = {}
        self._questions, self._workers = QuestionQueue(), WorkerMonitor()
        self._turns = itertools.count(1)
        self._questions_in_a_row, self._forwarded_last = 0, True
        self._delayed_trigger: Question | None = None
        self.configure(settings)

    # Settings and lifecycle

    def check_fits(self, settings: Settings) -> None:
        """Refuse a `chunk_size` that the cameras' frames would take past the memory bound."""
        with self._lock:
            largest = max(stream.intake.frame_bytes for stream in self._streams.values())
            growing = settings.chunk_size > self._settings.chunk_size
        if growing and (reason := oversized_chunk(settings.chunk_size, largest)):
            raise InputError(reason)

    def configure(self, settings: Settings, scout: Scout | None = None) -> None:
        """Use these settings, and the scout that was made for them, from the next task on."""
        with self._lock:
            cameras = settings.active_cameras()
            for name, stream in list(self._streams.items()):
                self._expect_gap_if_idle(name)
                if name not in cameras:
                    self._interrupt(stream, 'The camera was removed.')
                    self._questions.failures.pop(name, None)
                    del self._streams[name]
                elif cameras[name].subscribed_topic != stream.camera.subscribed_topic:
                    self._interrupt(stream, "The camera's topic was changed.")
                elif not settings.periodic or not cameras[name].samples_chunks:
                    self._drop_waiting(stream)
            self._settings, self._scout = settings, scout
            for name, camera in cameras.items():
                stream = self._streams[name] = self._streams.get(name) or self._new_stream(camera)
                stream.camera = camera
                stream.intake.configure(camera, settings)
                stream.output.configure(camera, settings)
                stream.scout_queue.configure(camera.without_gated(), settings)
                stream.detector_queue.configure(camera if settings.periodic else camera.only(()))

    def activate(self) -> None:
        """Start taking frames."""
        with self._lock:
            self.active, self.starting = True, False

    def deactivate(self, reason: str) -> None:
        """Cancel all work, fail all questions with `reason`, and turn all checks unknown."""
        with self._lock:
            self.active = self.starting = False
            for stream in self._streams.values():
                self._interrupt(stream, reason)

    def tick(self) -> None:
        """Let checks and questions time out."""
        with self._lock:
            now = self._clock.now()
            self._questions.expire(now, self._cause_of_delay)
            for stream in self._streams.values():
                self._publish_finished(stream)
                stream.output.tick(now)
                if self._settings.periodic and stream.intake.liveness.overdue(now):
                    stream.output.lose_camera(now)
                stream.scout_queue.tick(now)
            self._wake_if_useful()

    # Into waiting

    def push(self, camera: str, frame: Frame) -> None:
        """Take a camera's frame as it arrives. This is quick, and decodes nothing."""
        with self._lock:
            if self.active and camera in self._streams:
                frame = replace(frame, arrival=self._clock.now())
                self.deliver(camera, self.take(camera, frame))

    def take(
        self, camera: str, frame: Frame, sample: bool = True, keep_partial: bool = False
    ) -> Taken:
        """Pass a frame through the camera's intake. The result has no effect before `deliver`."""
        with self._lock:
            stream = self._streams[camera]
            sample &= self._settings.periodic and stream.camera.samples_chunks
            return stream.intake.take(frame, sample, keep_partial)

    def deliver(self, camera: str, taken: Taken) -> None:
        """Give the frame to the questions and the scout, and let its chunk wait for the model."""
        with self._lock:
            stream, settings = self._streams[camera], self._settings
            if taken.after is Break.REWIND:
                self._reset(stream)
            elif taken.frame and taken.outage:
                stream.output.lose_camera(self._clock.time_of(taken.frame) - taken.outage)
            if taken.frame and taken.frame.frozen:
                stream.output.freeze(taken.frame)
            if taken.frame:
                after_break = taken.after is not None
                self._questions.offer(camera, taken.frame, settings.chunk_size, after_break)
                if settings.periodic:
                    stream.scout_queue.offer(taken.frame)
                    stream.detector_queue.offer(taken.frame, stream.intake.frame_bytes)
            if taken.chunk:
                stream.intake.counts.dropped += camera in self._waiting
                self._waiting[camera] = taken.chunk
            self._wake_if_useful()

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message. Of cameras with equal stamps, its `frame_id` chooses one."""
        with self._lock:
            queues = [stream.detector_queue for stream in self._streams.values()]
            named = [queue for queue in queues if queue.frame_id == detections.frame_id]
            for queue in named or queues:
                queue.detect(topic, detections)
            self._wake_if_useful()

    def flush(self, camera: str) -> tuple[Frame, ...]:
        """At a recording's end, let the scout forward its frame, and return the partial chunk."""
        with self._lock:
            self._streams[camera].scout_queue.allow_forward()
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
                else:
                    self._admit(question)
        except Exception as error:
            question.reply(Record(error=describe(error), id=question.id))

    def _admit(self, question: Question) -> None:
        if not (self.active or self.starting):
            raise InputError('The node is not active.')
        question.arrival = self._clock.now()
        question.camera = question.camera or next(iter(self._settings.active_cameras()))
        if question.camera not in self._streams:
            known = ', '.join(self._settings.camera_names) or 'one, without a name'
            raise InputError(f'Unknown camera {question.camera!r}. The node has: {known}.')
        self._expect_gap_if_idle(question.camera)
        self._questions.add(question)

    # From waiting to running

    def work(self) -> None:
        """Run one task, if there is one and room for it. This blocks for the inference."""
        with self._host.borrowed() as backend:
            if backend and (task := self.start(backend)):
                self.finish(task, task.run())

    def work_scout(self) -> None:
        """Let the scout look at one frame, if one waits and the scout is free. This blocks."""
        if task := self.start_scout():
            self.finish_scout(task, task.run())

    def start(self, backend: Backend) -> Task | None:
        """Return the model's next task, if there is one and room for it. It must be finished."""
        with self._lock:
            if not (self._has_room(backend) and (task := self._next_task(backend))):
                return None
            if task.is_chunk:
                self._streams[task.job.camera.name].tasks.append(task)
            self._workers.model.start(task.job, self._clock.now())
            self._wake_if_useful()
            return task

    def start_scout(self) -> ScoutTask | None:
        """Return the scout's next task, if there is one and it is free. It must be finished."""
        with self._lock:
            waiting = [s for s in self._streams.values() if s.scout_queue.has_frame]
            if not waiting or self._workers.scout.running or self._scout is None:
                return None
            stream = min(waiting, key=lambda each: each.scout_turn)
            stream.scout_turn = next(self._turns)
            task = stream.scout_queue.start(self._scout)
            self._workers.scout.start(task, self._clock.now())
            return task

    def _next_task(self, backend: Backend) -> Task | None:
        question = self._questions.ready(self._settings.chunk_size)
        if question is None or self._questions_in_a_row >= _QUESTIONS_IN_A_ROW:
            for forwarded in (not self._forwarded_last, self._forwarded_last):
                if task := (self._forwarded_task if forwarded else self._sampled_task)(backend):
                    self._questions_in_a_row, self._forwarded_last = 0, forwarded
                    return task
        if question is None:
            return None
        if question.text is None and question is not self._delayed_trigger:
            # A likely yes that the scout holds goes before a trigger, once. Its frame is older
            # than the trigger's, so the check would ignore its answer if that came second.
            self._delayed_trigger = question
            is_likely = self._streams[question.camera].scout_queue.hurry_likely_yes()
            if is_likely and (task := self._forwarded_task(backend, question.camera)):
                return task
        self._questions_in_a_row += self._frames_wait()
        task = self._question_task(question, backend)
        self._questions.start(question, task)
        return task

    def _sampled_task(self, backend: Backend) -> Task | None:
        if (name := next(filter(self._may_start, self._waiting), None)) is None:
            return None
        stream, settings = self._streams[name], self._settings
        chunk, camera = self._waiting.pop(name), stream.camera.without_scouted()
        return Task(Job(chunk, camera, settings, backend, settings.constraint), stream.answerer)

    def _forwarded_task(self, backend: Backend, only: str | None = None) -> Task | None:
        ready = [
            stream
            for name, stream in self._streams.items()
            if only in (None, name) and stream.can_forward and self._may_start(name)
        ]
        if not ready:
            return None
        stream = min(ready, key=lambda each: each.forward_turn)
        stream.forward_turn = next(self._turns)
        # If both have a frame, the detector and the scout take turns.
        stream.detected_last = stream.detector_queue.has_work and not (
            stream.scout_queue.can_forward and (stream.detected_last or only is not None)
        )
        if stream.detected_last:
            detected = stream.detector_queue.take()
            chunk, camera = (
                self._overtaking(stream, detected.frame),
                stream.camera.only(detected.checks),
            )
            job = Job(chunk, camera, self._settings, backend, None, on_demand=True)
            return Task(job, Answerer(), undetected=detected.reasons, scout=self._scout)
        forwarded = stream.scout_queue.forward()
        chunk, camera = (
            self._overtaking(stream, forwarded.frame),
            stream.camera.only(forwarded.checks),
        )
        # A second opinion on a taught check must not be an answer that the change gate reuses.
        is_opinion = any(check.taught for check in camera.checks.values())
        job = Job(chunk, camera, self._settings, backend, None, on_demand=is_opinion)
        job.crops, answerer = forwarded.result.crops, stream.forwarded_answerer
        return Task(job, answerer, None, True, forwarded.said, forwarded.result.answers)

    def _overtaking(self, stream: _Stream, frame: Frame) -> Chunk:
        chunk = stream.intake.number((frame,))
        if waiting := self._waiting.get(chunk.camera):
            # It overtakes the waiting chunk. They swap numbers, so that records stay in sequence.
            self._waiting[chunk.camera] = replace(waiting, sequence=chunk.sequence)
            chunk = replace(chunk, sequence=waiting.sequence)
        return chunk

    def _question_task(self, question: Question, backend: Backend) -> Task:
        stream, settings = self._streams[question.camera], self._settings
        frames = tuple(sorted(question.frames, key=lambda f: f.time))[-settings.chunk_size :]
        if question.text is not None:
            camera = replace(stream.camera, prompt=question.text, checks={})
            chunk = Chunk(camera.name, frames)
            job = Job(chunk, camera, settings, backend, question.constraint, on_demand=True)
            job.choices, job.region = question.choices, question.region
            return Task(job, stream.answerer)
        # A trigger becomes the camera's newest chunk, so an older one must not follow it.
        self._drop_waiting(stream)
        chunk = stream.intake.number(frames)
        camera = stream.camera.without_gated()
        job = Job(chunk, camera, settings, backend, settings.constraint, on_demand=True)
        return Task(job, stream.answerer, scout=self._scout, is_trigger=True)

    def _may_start(self, camera: str) -> bool:
        # The change gate needs a camera's last answer before it can judge the next chunk.
        return not (self._settings.change_threshold and self._streams[camera].tasks)

    def _has_room(self, backend: Backend | None) -> bool:
        if not self.active or backend is None or backend.pause() > 0:
            return False
        return self._workers.model.running < backend.concurrency(self._settings)

    def _frames_wait(self) -> bool:
        return bool(self._waiting) or any(stream.can_forward for stream in self._streams.values())

    def _wake_if_useful(self) -> None:
        has_work = self._frames_wait() or self._questions.ready(self._settings.chunk_size)
        if has_work and self._has_room(self._host.backend):
            self._wake()
        scout_has_work = any(stream.scout_queue.has_frame for stream in self._streams.values())
        if scout_has_work and not self._workers.scout.running:
            self._wake_scout()

    # From running to published

    def finish(self, task: Task, outcome: Outcome) -> None:
        """Take what the model made of a task, and publish it when its turn comes."""
        with self._lock:
            task.outcome = outcome
            if not task.is_chunk:
                self._questions.answer(
                    task, self.context.with_pose(task.record(outcome, self._clock))
                )
            elif stream := self._streams.get(task.job.camera.name):
                self._publish_finished(stream)
            if self._workers.finish(task.job, outcome, self._host.backend, self._clock.now()):
                # The server is down. Forget its answers, those that a change gate holds included.
                for stream in self._streams.values():
                    stream.output.states.forget_model()
                    stream.answerer = Answerer()
                    stream.forwarded_answerer = Answerer()
            self._wake_if_useful()

    def finish_scout(self, task: ScoutTask, result: ScoutResult) -> None:
        """Take what the scout made of a frame, and publish its answers at once."""
        with self._lock:
            self._workers.scout.finish(task, self._clock.now(), not result.error)
            stream, seen = self._streams.get(task.camera.name), self._clock.time_of(task.frame)
            if stream and stream.scout_queue.finish(task, result, seen) and result.answers:
                stream.output.publish_scout(task, result)
            self._wake_if_useful()

    def _publish_finished(self, stream: _Stream) -> None:
        wanted = [task for task in stream.tasks if not task.cancelled]
        stream.intake.counts.dropped += len(stream.tasks) - len(wanted)
        stream.tasks = wanted
        while stream.tasks and (outcome := stream.tasks[0].outcome):
            task = stream.tasks.pop(0)
            self._questions.answer(task, stream.output.publish(task, outcome))

    # From any state to dropped

    def _interrupt(self, stream: _Stream, reason: str) -> None:
        for question in self._questions.about(stream.camera.name):
            self._questions.fail(question, reason)
        self._reset(stream)
        stream.intake.restart()

    def _reset(self, stream: _Stream) -> None:
        self._questions.start_over(stream.camera.name)
        self._drop_waiting(stream)
        for task in stream.tasks:
            task.cancel()
        stream.intake.counts.dropped += len(stream.tasks)
        stream.tasks = []
        stream.scout_queue.reset()
        stream.detector_queue.reset()
        stream.output.reset()

    def _drop_waiting(self, stream: _Stream) -> None:
        if self._waiting.pop(stream.camera.name, None):
            stream.intake.counts.dropped += 1

    # Reports, and helpers that move no work

    def wants_frames(self, camera: str) -> bool:
        """Say whether frames of this camera would be used."""
        with self._lock:
            return self.active and self._needs_frames(camera)

    def counts(self) -> dict[str, Counts]:
        """Return a copy of each camera's counts."""
        with self._lock:
            return {name: replace(s.intake.counts) for name, s in self._streams.items()}

    def readings(self) -> dict[str, dict[str, Reading]]:
        """Return each check's state, by camera."""
        with self._lock:
            now = self._clock.now()
            return {name: s.output.states.readings(now) for name, s in self._streams.items()}

    def worker_status(self) -> WorkerStatus:
        """Return whether the server is down, and whether the model or the scout is overdue."""
        with self._lock:
            return self._workers.status(self._host.backend, self._clock.now())

    def conditions(self) -> dict[str, Condition]:
        """Return what each camera's health is judged by."""
        with self._lock:
            workers, failures = self.worker_status(), self._questions.failures
            return {
                name: stream.output.condition(
                    workers, failures.get(name, ''), stream.detector_queue.problem
                )
                for name, stream in self._streams.items()
            }

    def latest_frames(self) -> dict[str, Frame]:
        """Return the latest frame of each camera that is sending."""
        with self._lock:
            now, lives = (
                self._clock.now(),
                {n: s.intake.liveness for n, s in self._streams.items()},
            )
            return {
                name: each.last
                for name, each in lives.items()
                if each.last and self._settings.periodic and not each.overdue(now)
            }

    def flag(self) -> list[str]:
        """Save each camera's picture and states as evidence, and return the pictures' names."""
        with self._lock:
            frames = self.latest_frames().items()
            return list(filter(None, (self._streams[n].output.flag(frame) for n, frame in frames)))

    def reset_agreement(self) -> None:
        """Forget how often the model agreed with the scout, as a taught file was read again."""
        with self._lock:
            for stream in self._streams.values():
                stream.output.agreements.clear()

    def _new_stream(self, camera: Camera) -> _Stream:
        settings = self._settings
        intake = Intake(camera, settings)
        queue = ScoutQueue(camera.without_gated(), settings, intake.counts)
        output = CameraOutput(
            camera, settings, intake.counts, self._listener, self._clock, self.context
        )
        return _Stream(camera, intake, queue, output, Answerer(), Answerer())

    def _needs_frames(self, camera: str) -> bool:
        return self._settings.periodic or bool(self._questions.about(camera))

    def _expect_gap_if_idle(self, camera: str) -> None:
        # The node unsubscribes while nothing needs a camera. That gap is not the camera's fault.
        self._streams[camera].intake.expects_gap |= not self._needs_frames(camera)

    def _cause_of_delay(self, question: Question) -> str:
        if not self.active:
            return 'the model is still loading'
        if self._host.backend and self._host.backend.pause() > 0:
            return 'the server is not answering'
        return question.why_unanswered(self._settings.chunk_size)
