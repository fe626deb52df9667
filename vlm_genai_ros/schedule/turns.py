"""Whose turn it is: which frames the model gets next, and which the scout."""

import itertools
from dataclasses import replace

from vlm_genai_ros.answering.answerer import Job
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.answering.scout import Scout
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.schedule.lookout import ScoutTask
from vlm_genai_ros.schedule.questions import Question
from vlm_genai_ros.schedule.streams import Streams
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.schedule.trigger import ScoutedTrigger
from vlm_genai_ros.settings.fields import Settings

_QUESTIONS_IN_A_ROW = 3


class Turns:
    """Questions go first. Sampled chunks and the scout's referrals alternate, as do cameras.

    It looks at the schedule's own streams, mailbox and questions, under the schedule's lock.
    """

    def __init__(self, streams: Streams) -> None:
        self._streams, self._mailbox, self._questions = streams, streams.mailbox, streams.questions
        self._questions_in_a_row = 0
        self._referred_last = True
        self._has_waited: Question | None = None
        self._turns = itertools.count(1)

    @property
    def frames_wait(self) -> bool:
        """Whether a chunk or a referral waits for the model."""
        return bool(self._mailbox) or any(s.lookout.has_referral for s in self._streams.values())

    @property
    def glance_waits(self) -> bool:
        """Whether a frame waits for the scout."""
        return any(stream.lookout.has_frame for stream in self._streams.values())

    def next_glance(self, scout: Scout) -> ScoutTask | None:
        """Return the waiting frame of the camera that the scout has left alone longest."""
        waiting = (s.lookout for s in self._streams.values() if s.lookout.has_frame)
        if lookout := min(waiting, key=lambda each: each.glanced_at, default=None):
            lookout.glanced_at = next(self._turns)
        return lookout.start(scout) if lookout else None

    def next_task(self, settings: Settings, backend: Backend, scout: Scout | None) -> Task | None:
        """Return the model's next task."""
        question = self._questions.ready(settings.chunk_size)
        if question is None or self._questions_in_a_row >= _QUESTIONS_IN_A_ROW:
            for referred in (not self._referred_last, self._referred_last):
                if task := (self._referral if referred else self._sampled)(settings, backend):
                    self._questions_in_a_row, self._referred_last = 0, referred
                    return task
        if question is None:
            return None
        if question.text is None and question is not self._has_waited:
            # A trigger's frame is the newer one, so a caught yes that followed it would not count.
            self._has_waited = question
            hurried = self._streams[question.camera].lookout.hurry()
            if hurried and (task := self._referral(settings, backend, question.camera)):
                return task
        self._questions_in_a_row += self.frames_wait
        task = self._asked(question, settings, backend, scout)
        self._questions.start(question, task)
        return task

    def _may_run(self, camera: str, settings: Settings) -> bool:
        # The change gate needs a camera's last answer before it can judge the next chunk.
        return not (settings.change_threshold and self._streams[camera].busy)

    def _sampled(self, settings: Settings, backend: Backend) -> Task | None:
        chunk = self._mailbox.take(lambda camera: self._may_run(camera, settings))
        if chunk is None:
            return None
        stream = self._streams[chunk.camera]
        job = Job(chunk, stream.camera.without_scouted(), settings, backend, settings.constraint)
        return stream.start(Task(job, stream.answerer))

    def _referral(
        self, settings: Settings, backend: Backend, only: str | None = None
    ) -> Task | None:
        waiting = (
            stream
            for camera, stream in self._streams.items()
            if only in (None, camera)
            and stream.lookout.has_referral
            and self._may_run(camera, settings)
        )
        stream = min(waiting, key=lambda each: each.lookout.referred_at, default=None)
        if stream is None or (referral := stream.lookout.refer()) is None:
            return None
        stream.lookout.referred_at = next(self._turns)
        chunk = self._mailbox.let_pass(stream.intake.number((referral.frame,)))
        camera = stream.camera.only(referral.checks)
        # A second opinion is never a reused answer.
        opinion = any(check.taught for check in camera.checks.values())
        job = Job(chunk, camera, settings, backend, None, on_demand=opinion)
        return stream.start(Task(job, stream.referee, referred=True, scout_said=referral.said))

    def _asked(
        self, question: Question, settings: Settings, backend: Backend, scout: Scout | None
    ) -> Task:
        stream = self._streams[question.camera]
        frames = tuple(sorted(question.frames, key=lambda f: f.time))[-settings.chunk_size :]
        if question.text is not None:
            camera = replace(stream.camera, prompt=question.text, checks={})
            chunk = Chunk(camera.name, frames)
            job = Job(chunk, camera, settings, backend, question.constraint, on_demand=True)
            job.choices, job.region = question.choices, question.region
            return Task(job, stream.answerer)
        # A trigger is the camera's newest chunk, so an older one must not follow it.
        stream.counts.dropped += self._mailbox.discard(question.camera)
        chunk = stream.intake.number(frames)
        job = Job(chunk, stream.camera, settings, backend, settings.constraint, on_demand=True)
        if scout and any(check.taught for check in stream.camera.checks.values()):
            return stream.start(ScoutedTrigger(job, stream.answerer, scout=scout))
        return stream.start(Task(job, stream.answerer))
