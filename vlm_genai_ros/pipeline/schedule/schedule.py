"""Passes frames to the cameras' streams, looks to the workers, and updates to its owner.

The live node, replay and the estimate all drive this one class. `stream.py` has the life of a
look, and `looks/queue.py` says whose turn it is.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import Outcome, Record
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import Scout, ScoutJob, ScoutResult
from vlm_genai_ros.pipeline.answering.states import Reading
from vlm_genai_ros.pipeline.clock import Clock
from vlm_genai_ros.pipeline.health.diagnosis import Condition
from vlm_genai_ros.pipeline.health.workers import WorkerMonitor, WorkerStatus
from vlm_genai_ros.pipeline.intake.intake import Taken, oversized_chunk
from vlm_genai_ros.pipeline.intake.timeline import Break
from vlm_genai_ros.pipeline.looks.open_questions import OpenQuestions
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.pipeline.looks.queue import LookQueue
from vlm_genai_ros.pipeline.output.updates import Update, thing_changes
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.stream import Stream
from vlm_genai_ros.pipeline.schedule.task import Task
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.earlier import EarlierRound
from vlm_genai_ros.things.identity import identify_seen


class Schedule:
    """Thread-safe. It calls `publish` under its lock, so no update overtakes another.

    `wake` asks a thread to `work`, and `wake_scout` asks one to `work_scout`. A driver that keeps
    its own time uses the steps instead: `take` and `deliver` for `push`, `start` and `finish` for
    `work`, and `start_scout` and `finish_scout` for `work_scout`.
    """

    def __init__(
        self,
        settings: Settings,
        host: ModelHost,
        clock: Clock,
        publish: Callable[[Update], None],
        *,
        scout: Scout | None = None,
        context: Context | None = None,
        wake: Callable[[], None] = lambda: None,
        wake_scout: Callable[[], None] = lambda: None,
    ) -> None:
        self.active = False
        # Set while the node starts itself, so that an early question waits for the model.
        self.starting = False
        self.context = context or Context()
        self._host = host
        self._clock = clock
        self._publish = publish
        self._wake = wake
        self._wake_scout = wake_scout
        self._lock = threading.RLock()
        self._streams: dict[str, Stream] = {}
        # The same streams, with the one whose turn at the scout is next in front.
        self._scout_line: list[Stream] = []
        self._questions = OpenQuestions()
        self._queue = LookQueue(self._questions)
        self._workers = WorkerMonitor()
        self._settings = settings
        self.configure(settings, scout)

    # Settings and lifecycle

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
            cameras = settings.active_cameras()
            for name, stream in list(self._streams.items()):
                if name not in cameras:
                    self._interrupt(stream, 'The camera was removed.')
                    self._queue.leave(stream.sources)
                    self._scout_line.remove(self._streams.pop(name))
                elif cameras[name].subscribed_topic != stream.camera.subscribed_topic:
                    self._interrupt(stream, "The camera's topic was changed.")
            before = self._settings
            self._settings = settings
            self._scout = scout
            self._questions.configure(cameras, settings)
            for name, camera in cameras.items():
                if name not in self._streams:
                    self._streams[name] = Stream(camera, settings, self._clock, self.context)
                    self._queue.join(self._streams[name].sources)
                    self._scout_line.append(self._streams[name])
                self._send(self._streams[name].configure(camera, settings))
            self._forget_things(before, settings)

    def compare_with(self, earlier: EarlierRound | None) -> None:
        """Compare the things with this round from now on."""
        with self._lock:
            self.context.things.remember(earlier)
            identify_seen(self.context.things)
            self._send(thing_changes(self.context.things))

    def activate(self) -> None:
        """Start taking frames."""
        with self._lock:
            self.active = True
            self.starting = False

    def deactivate(self, reason: str) -> None:
        """Cancel all work, fail all questions with `reason`, and turn all checks unknown."""
        with self._lock:
            self.active = False
            self.starting = False
            for stream in self._streams.values():
                self._interrupt(stream, reason)

    def tick(self) -> None:
        """Let checks and questions time out."""
        with self._lock:
            now = self._clock.now()
            self._questions.expire(now, self._delay())
            for name, stream in self._streams.items():
                self._publish_finished(stream)
                self._send(stream.tick(now, self.wants_frames(name)))
            self._wake_if_useful()

    # What comes in

    def push(self, camera: str, frame: Frame) -> None:
        """Take a camera's frame as it arrives. This is quick, and decodes nothing."""
        with self._lock:
            if self.active and camera in self._streams:
                frame = replace(frame, arrival=self._clock.now())
                self.deliver(camera, self.take(camera, frame))

    def take(self, camera: str, frame: Frame, sample: bool = True) -> Taken:
        """Pass a frame through the camera's intake. The result has no effect before `deliver`."""
        with self._lock:
            return self._streams[camera].take(frame, sample)

    def deliver(self, camera: str, taken: Taken) -> None:
        """Give what came of a frame to the camera's stream and to its questions."""
        with self._lock:
            self._send(self._streams[camera].deliver(taken))
            if taken.after is Break.REWIND:
                self._questions.start_over(camera)
            if taken.frame:
                self._questions.offer(camera, taken.frame, after_break=taken.after is not None)
            self._wake_if_useful()

    def flush(self, camera: str) -> tuple[Frame, ...]:
        """At a recording's end, `hurry`, and return the partial chunk."""
        with self._lock:
            self.hurry(camera)
            return self._streams[camera].intake.flush()

    def hurry(self, camera: str) -> None:
        """Let all that waits for a later frame go to the model, since none will come."""
        with self._lock:
            self._streams[camera].hurry()

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message. Of cameras with equal stamps, its `frame_id` chooses one."""
        with self._lock:
            streams = list(self._streams.values())
            named = [own for own in streams if own.detections.frame_id == detections.frame_id]
            for stream in named or streams:
                stream.detect(topic, detections)
            self._wake_if_useful()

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
                    self._questions.add(question)
                else:
                    raise InputError('The node is not active.')
        except Exception as error:
            question.reply(Record(error=describe(error), id=question.id))

    # The model

    def work(self) -> None:
        """Run one task, if there is one and room for it. This blocks for the inference."""
        with self._host.borrowed() as backend:
            if backend and (task := self.start(backend)):
                self.finish(task, task.run())

    def start(self, backend: Backend) -> Task | None:
        """Return the model's next task, if there is one and room for it. It must be finished."""
        with self._lock:
            if not (self._has_room(backend) and (look := self._next_look())):
                return None
            task = self._streams[look.camera.name].start(look, backend, self._scout)
            self._workers.start(task.job, self._clock.now())
            if look.is_caption:
                for stream in self._streams.values():
                    stream.chunks.catch_up.note_caption()
            self._wake_if_useful()
            return task

    def finish(self, task: Task, outcome: Outcome) -> None:
        """Take what the model made of a task, and publish it when its turn comes."""
        with self._lock:
            task.outcome = outcome
            look = task.job.look
            if look.reason is Reason.QUESTION:
                record = task.job.record(outcome, self._clock.latency(look.last_frame))
                self._questions.answer(look, self.context.with_pose(record))
            elif stream := self._streams.get(look.camera.name):
                self._publish_finished(stream)
            if self._workers.finish(task.job, outcome, self._host.backend, self._clock.now()):
                for stream in self._streams.values():
                    self._send(stream.lose_model())
            self._wake_if_useful()

    # The scout

    def work_scout(self) -> None:
        """Let the scout look at one frame, if one waits and the scout is free. This blocks."""
        if job := self.start_scout():
            self.finish_scout(job, job.run())

    def start_scout(self) -> ScoutJob | None:
        """Return the scout's next job, if there is one and it is free. It must be finished."""
        with self._lock:
            if not (stream := self._next_for_scout()):
                return None
            self._scout_line.remove(stream)
            self._scout_line.append(stream)
            job = stream.start_scout(self._scout)
            self._workers.scout.start(job, self._clock.now())
            return job

    def finish_scout(self, job: ScoutJob, result: ScoutResult) -> None:
        """Take what the scout made of a frame, and publish its answers at once."""
        with self._lock:
            self._workers.scout.finish(job, self._clock.now(), good=not result.error)
            if stream := self._streams.get(job.camera.name):
                self._send(stream.finish_scout(job, result))
            self._wake_if_useful()

    # What the node reports

    def wants_frames(self, camera: str) -> bool:
        """Say whether frames of this camera would be used. If not, the node unsubscribes."""
        with self._lock:
            return self.active and (self._settings.periodic or bool(self._questions.about(camera)))

    def readings(self) -> dict[str, dict[str, Reading]]:
        """Return each check's state, by camera."""
        with self._lock:
            now = self._clock.now()
            return {name: own.output.states.readings(now) for name, own in self._streams.items()}

    def worker_status(self) -> WorkerStatus:
        """Return whether the server is down, and whether the model or the scout is overdue."""
        with self._lock:
            return self._workers.status(self._host.backend, self._clock.now())

    def conditions(self) -> dict[str, Condition]:
        """Return what each camera's health is judged by."""
        with self._lock:
            workers = self.worker_status()
            return {
                name: stream.condition(workers, self._questions.failures.get(name, ''))
                for name, stream in self._streams.items()
            }

    def flag(self) -> list[str | None]:
        """Queue each camera's picture and states as evidence. Return its name, or None if lost."""
        with self._lock:
            return [
                self._streams[name].output.flag(condition.latest_frame)
                for name, condition in self.conditions().items()
                if condition.latest_frame
            ]

    def reset_agreement(self) -> None:
        """Forget how often the model agreed with the scout, as a taught file was read again."""
        with self._lock:
            for stream in self._streams.values():
                stream.output.agreements.clear()

    def _forget_things(self, before: Settings, now: Settings) -> None:
        """Forget the things of checks that have gone or ask something else, or of another map."""
        things = self.context.things
        for name in before.checks.keys() & before.check_names:
            check = now.checks.get(name) if name in now.check_names else None
            is_same = check and check.meaning == before.checks[name].meaning
            if not is_same or now.map_frame != before.map_frame:
                things.forget(name)
        self._send(thing_changes(things))

    def _next_look(self) -> Look | None:
        source = self._queue.whose_turn(lambda look: self._streams[look.camera.name].is_free)
        question = self._questions.next_question() if source is self._questions else None
        if question and question.is_trigger and not question.has_yielded:
            # A likely yes that the scout has caught goes before a trigger, once. Its frame is
            # older than the trigger's, so the check would ignore its answer if that came second.
            question.has_yielded = True
            stream = self._streams[question.camera]
            if stream.is_free and stream.picks.hurry_likely_yes():
                source = stream.picks
        return self._queue.take(source) if source else None

    def _next_for_scout(self) -> Stream | None:
        if self._workers.scout.running:
            return None
        return next((stream for stream in self._scout_line if stream.scout_slot.waiting), None)

    def _has_room(self, backend: Backend | None) -> bool:
        if not self.active or backend is None or backend.pause() > 0:
            return False
        return self._workers.model.running < backend.concurrency(self._settings)

    def _wake_if_useful(self) -> None:
        if self._has_room(self._host.backend) and self._queue.has_look:
            self._wake()
        if self._next_for_scout():
            self._wake_scout()

    def _publish_finished(self, stream: Stream) -> None:
        for job, outcome in stream.take_finished():
            record, updates = stream.output.add_outcome(job, outcome)
            self._send(updates)
            self._questions.answer(job.look, record)

    def _interrupt(self, stream: Stream, reason: str) -> None:
        for question in self._questions.about(stream.camera.name):
            self._questions.fail(question, reason)
        self._send(stream.reset())
        stream.intake.restart()

    def _send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._publish(update)

    def _delay(self) -> str:
        """Say why the model takes no look at all, or nothing if it does."""
        if not self.active:
            return 'the model is still loading'
        if self._host.backend and self._host.backend.pause() > 0:
            return 'the server is not answering'
        return ''
