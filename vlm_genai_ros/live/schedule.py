"""Decides what the model looks at next, for all cameras and questions of a live node."""

import threading
from collections.abc import Callable
from dataclasses import replace

from vlm_genai_ros.answering.answerer import Job
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.core.frames import Chunk, Frame, Imaging
from vlm_genai_ros.core.record import Record, error_record
from vlm_genai_ros.intake.intake import oversized_chunk
from vlm_genai_ros.intake.timeline import Break
from vlm_genai_ros.live.camera import Lane, Listener, latency_ms
from vlm_genai_ros.live.health import Tally
from vlm_genai_ros.live.loading import ModelHost
from vlm_genai_ros.live.mailbox import Mailbox
from vlm_genai_ros.live.questions import MAX_QUESTIONS, Question
from vlm_genai_ros.settings.fields import Settings

# How often the owner calls `tick`. States expire this much early, so that they are never late.
TICK = 0.1
_QUESTIONS_IN_A_ROW = 3


class Engine:
    """Thread-safe. It starts no thread: it calls `wake` when one should call `work`."""

    def __init__(
        self,
        settings: Settings,
        host: ModelHost,
        imaging: Imaging,
        listener: Listener,
        clock: Callable[[], float],
        wake: Callable[[], None],
    ) -> None:
        self.active = False
        # Set while the node starts itself, so that an early question waits for the model.
        self.starting = False
        self._host, self._imaging, self._listener = host, imaging, listener
        self._clock, self._wake = clock, wake
        self._lock = threading.RLock()
        self._lanes: dict[str, Lane] = {}
        self._mailbox = Mailbox()
        # Every question that still lacks its record, with its job once that has started.
        self._questions: dict[Question, Job | None] = {}
        self._running = 0
        self._questions_in_a_row = 0
        self._settings = settings
        self.configure(settings)

    def check_fits(self, settings: Settings) -> None:
        """Refuse a `chunk_size` that the cameras' frames would take past the memory bound."""
        with self._lock:
            largest = max(lane.intake.frame_bytes for lane in self._lanes.values())
            growing = settings.chunk_size > self._settings.chunk_size
        if growing and (reason := oversized_chunk(settings.chunk_size, largest)):
            raise InputError(reason)

    def configure(self, settings: Settings) -> None:
        """Use these settings from the next inference on."""
        with self._lock:
            before, self._settings = self._settings, settings
            cameras = settings.active_cameras()
            for name, lane in list(self._lanes.items()):
                if name not in cameras:
                    self._interrupt(lane, 'The camera was removed.')
                    del self._lanes[name]
                elif cameras[name].subscribed_topic != lane.camera.subscribed_topic:
                    self._interrupt(lane, "The camera's topic was changed.")
                elif before.periodic and not settings.periodic:
                    lane.intake.tally.dropped += self._mailbox.discard(name)
            for name, camera in cameras.items():
                if name not in self._lanes:
                    self._lanes[name] = Lane(camera, settings, self._imaging, self._listener)
                self._lanes[name].configure(camera, settings)

    def activate(self) -> None:
        """Start taking frames."""
        with self._lock:
            self.active, self.starting = True, False

    def deactivate(self, reason: str) -> None:
        """Cancel all work, fail all questions with `reason`, and turn all checks unknown."""
        with self._lock:
            self.active = self.starting = False
            for lane in self._lanes.values():
                self._interrupt(lane, reason)

    def wants_frames(self, camera: str) -> bool:
        """Say whether frames of this camera would be used."""
        with self._lock:
            asked = any(question.camera == camera for question in self._questions)
            return self.active and (self._settings.periodic or asked)

    def tallies(self) -> dict[str, Tally]:
        """Return a copy of each camera's counts."""
        with self._lock:
            return {name: replace(lane.intake.tally) for name, lane in self._lanes.items()}

    def push(self, camera: str, frame: Frame) -> None:
        """Take a camera's frame. This is quick, and decodes nothing."""
        with self._lock:
            lane = self._lanes.get(camera)
            if lane is None or not self.active:
                return
            sample = self._settings.periodic and bool(lane.camera.prompt or lane.camera.checks)
            taken = lane.intake.take(replace(frame, arrival=self._clock()), sample)
            if taken.after is Break.REWIND:
                self._rewind(lane)
            for question in self._questions:
                if taken.frame and question.camera == camera:
                    if taken.after:
                        question.frames.clear()
                    question.offer(taken.frame, self._settings.chunk_size)
            if taken.chunk:
                lane.intake.tally.dropped += self._mailbox.put(taken.chunk)
            self._wake_if_useful()

    def ask(self, question: Question, message: str | None = None) -> None:
        """Queue a question, read from `message` if given. It gets exactly one record."""
        with self._lock:
            try:
                if message is not None:
                    question.read(message)
                self._admit(question)
            except Exception as error:
                question.reply(error_record(describe(error), id=question.id))
            else:
                question.arrival = self._clock()
                self._questions[question] = None

    def tick(self) -> None:
        """Let checks and questions time out."""
        with self._lock:
            now = self._clock()
            for lane in self._lanes.values():
                lane.release(now)
                lane.board.expire(now + TICK)
            for question, job in list(self._questions.items()):
                if now - question.arrival >= question.timeout:
                    cause = self._cause_of_delay(question, job)
                    self._fail(question, f'Timeout after {question.timeout:g} s: {cause}.')
            self._wake_if_useful()

    def work(self) -> None:
        """Run one job, if there is one and room for it. This blocks for the inference."""
        backend = self._host.borrow()
        if backend is None:
            return
        try:
            with self._lock:
                job, question = self._next(backend)
                if job is None:
                    return
                lane = self._lanes[job.camera.name]
                self._running += 1
                self._wake_if_useful()
            record = lane.answerer.answer(job)
            with self._lock:
                self._running -= 1
                self._finish(lane, job, question, record)
                self._wake_if_useful()
        finally:
            self._host.give_back(backend)

    def _admit(self, question: Question) -> None:
        question.camera = question.camera or next(iter(self._settings.active_cameras()))
        if question.camera not in self._lanes:
            known = ', '.join(self._settings.camera_names) or 'one, without a name'
            raise InputError(f'Unknown camera {question.camera!r}. The node has: {known}.')
        if not self.active and not self.starting:
            raise InputError('The node is not active.')
        if len(self._questions) >= MAX_QUESTIONS:
            raise InputError(f'The queue is full with {MAX_QUESTIONS} questions. Ask again later.')

    def _has_room(self, backend: Backend | None) -> bool:
        if not self.active or backend is None or backend.pause() > 0:
            return False
        return self._running < backend.concurrency(self._settings)

    def _wake_if_useful(self) -> None:
        if (self._mailbox or self._ready_question()) and self._has_room(self._host.backend):
            self._wake()

    def _ready_question(self) -> Question | None:
        waiting = (question for question, job in self._questions.items() if job is None)
        return next((q for q in waiting if len(q.frames) >= self._settings.chunk_size), None)

    def _next(self, backend: Backend) -> tuple[Job | None, Question | None]:
        if not self._has_room(backend):
            return None, None
        settings, question = self._settings, self._ready_question()
        if question is None or self._questions_in_a_row >= _QUESTIONS_IN_A_ROW:
            # The change gate needs a camera's last answer before it can judge the next chunk.
            gated = settings.change_threshold > 0
            if chunk := self._mailbox.take(lambda name: not (gated and self._lanes[name].busy)):
                self._questions_in_a_row = 0
                lane = self._lanes[chunk.camera]
                job = Job(chunk, lane.camera, settings, backend, settings.constraint)
                lane.start(job)
                return job, None
        if question is None:
            return None, None
        self._questions_in_a_row += bool(self._mailbox)
        self._questions[question] = self._question_job(question, backend)
        return self._questions[question], question

    def _question_job(self, question: Question, backend: Backend) -> Job:
        lane, settings = self._lanes[question.camera], self._settings
        frames = tuple(sorted(question.frames, key=lambda f: f.time))[-settings.chunk_size :]
        if question.text is not None:
            camera = replace(lane.camera, prompt=question.text, checks={})
            chunk = Chunk(camera.name, frames)
            return Job(chunk, camera, settings, backend, question.constraint, on_demand=True)
        # A trigger is the camera's newest chunk, so an older one must not follow it.
        lane.intake.tally.dropped += self._mailbox.discard(question.camera)
        chunk = lane.intake.number(frames)
        job = Job(chunk, lane.camera, settings, backend, settings.constraint, on_demand=True)
        lane.start(job)
        return job

    def _finish(self, lane: Lane, job: Job, question: Question | None, record: Record) -> None:
        def reply(record: Record) -> None:
            if question and self._questions.get(question) is job:
                del self._questions[question]
                question.reply(record | {'id': question.id})

        if question and question.text is not None:
            reply(record | {'latency_ms': latency_ms(job, self._clock())})
        else:
            lane.finish(job, record, self._clock(), reply)

    def _cause_of_delay(self, question: Question, job: Job | None) -> str:
        if job:
            return 'the model had not finished'
        if not self.active:
            return 'the model is still loading'
        if self._host.backend and self._host.backend.pause() > 0:
            return 'the server is not answering'
        return question.why_unanswered(self._settings.chunk_size)

    def _fail(self, question: Question, error: str) -> None:
        if job := self._questions.pop(question):
            self._lanes[question.camera].drop(job)
        question.reply(error_record(error, id=question.id, camera=question.camera))

    def _rewind(self, lane: Lane) -> None:
        lane.void()
        lane.intake.tally.dropped += self._mailbox.discard(lane.camera.name)
        for question, job in self._questions.items():
            if question.camera == lane.camera.name:
                # It starts again on the new timeline.
                if job:
                    lane.drop(job)
                self._questions[question] = None

    def _interrupt(self, lane: Lane, reason: str) -> None:
        for question in [q for q in self._questions if q.camera == lane.camera.name]:
            self._fail(question, reason)
        self._rewind(lane)
        lane.intake.restart()
