"""The looks for questions and triggers. Each gets exactly one reply.

That is its answer, or an error if it times out, is cancelled or loses its camera.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.answering.look import Look
from vlm_genai_ros.pipeline.looks.questions import MAX_QUESTIONS, Question
from vlm_genai_ros.pipeline.looks.source import LookSource
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class OpenQuestions(LookSource):
    """The questions about all cameras, in the order asked. Each waits for fresh frames."""

    def __init__(self) -> None:
        # By camera, why its latest question failed. Empty after one that was answered.
        self.failures: dict[str, str] = {}
        # Each with its look, once that has started.
        self._open: dict[Question, Look | None] = {}
        self._cameras: Mapping[str, Camera] = {}
        self._chunk_size = 1

    def configure(self, cameras: Mapping[str, Camera], settings: Settings) -> None:
        """Take new settings. The questions about a camera that is gone must have been failed."""
        self._cameras = cameras
        self._chunk_size = settings.chunk_size
        self.failures = {name: why for name, why in self.failures.items() if name in cameras}

    def add(self, question: Question) -> None:
        """Queue the question, or raise `InputError`."""
        question.camera = question.camera or next(iter(self._cameras))
        if question.camera not in self._cameras:
            known = ', '.join(self._cameras) or 'one, without a name'
            raise InputError(f'Unknown camera {question.camera!r}. The node has: {known}.')
        if len(self._open) >= MAX_QUESTIONS:
            raise InputError(f'The queue is full with {MAX_QUESTIONS} questions. Ask again later.')
        self._open[question] = None

    def about(self, camera: str) -> list[Question]:
        """Return the open questions about a camera."""
        return [question for question in self._open if question.camera == camera]

    def offer(self, camera: str, frame: Frame, after_break: bool) -> None:
        """Give a frame to the camera's questions, each of which needs an unbroken chunk."""
        for question in self.about(camera):
            if after_break:
                question.frames.clear()
            question.offer(frame, self._chunk_size)

    def next_question(self) -> Question | None:
        """Return the oldest question that has its frames and has not been started."""
        for question, look in self._open.items():
            if look is None and len(question.frames) >= self._chunk_size:
                return question
        return None

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        if not (question := self.next_question()):
            return None
        frames = sorted(question.frames, key=lambda frame: frame.time)
        return question.look(self._cameras[question.camera], tuple(frames[-self._chunk_size :]))

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        question = self.next_question()
        assert question
        self._open[question] = look

    def answer(self, look: Look, record: Record) -> None:
        """Reply to the question that is still waiting for this look, if there is one."""
        for question in [question for question, own in self._open.items() if own is look]:
            del self._open[question]
            self._note(question, record.failure)
            question.reply(replace(record, id=question.id))

    def fail(self, question: Question, error: str, cancelled: bool | None = None) -> None:
        """Reply with an error, and cancel the question's look."""
        if look := self._open.pop(question):
            look.cancel.set()
        question.reply(
            Record(error=error, id=question.id, camera=question.camera, cancelled=cancelled)
        )

    def cancel(self, wanted: Any) -> None:
        """Take back the open questions that have this id."""
        # Compared as JSON, since to Python true is 1.
        text = json.dumps(wanted, sort_keys=True)
        for question in [q for q in self._open if json.dumps(q.id, sort_keys=True) == text]:
            self.fail(question, 'The question was cancelled.', cancelled=True)

    def expire(self, now: float, delay: str) -> None:
        """Fail the questions whose time is up. `delay` is why the model takes no look, if so."""
        for question, look in list(self._open.items()):
            if now - question.arrival < question.timeout:
                continue
            if look:
                cause = 'the model had not finished'
            else:
                cause = delay or question.why_unanswered(self._chunk_size)
            error = f'Timeout after {question.timeout:g} s: {cause}.'
            self._note(question, error)
            self.fail(question, error)

    def start_over(self, camera: str) -> None:
        """Cancel the looks of a camera's questions, which then wait for new frames."""
        for question in self.about(camera):
            if look := self._open[question]:
                look.cancel.set()
            self._open[question] = None

    def _note(self, question: Question, failure: str) -> None:
        kind = 'trigger' if question.is_trigger else 'question'
        self.failures[question.camera] = failure and f'The last {kind} failed: {failure}'
