"""Owns the open questions, and sees to it that each gets exactly one record."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.schedule.questions import MAX_QUESTIONS, Question
from vlm_genai_ros.pipeline.schedule.task import Task


class QuestionQueue:
    """Questions in the order asked. The schedule's lock guards it."""

    def __init__(self) -> None:
        # Each with its task, once that has started.
        self._open: dict[Question, Task | None] = {}
        # By camera, why its latest question failed. Empty after one that was answered.
        self.failures: dict[str, str] = {}

    def add(self, question: Question) -> None:
        """Queue the question, or raise `InputError`."""
        if len(self._open) >= MAX_QUESTIONS:
            raise InputError(f'The queue is full with {MAX_QUESTIONS} questions. Ask again later.')
        self._open[question] = None

    def about(self, camera: str) -> list[Question]:
        """Return the open questions about a camera."""
        return [question for question in self._open if question.camera == camera]

    def offer(self, camera: str, frame: Frame, count: int, after_break: bool) -> None:
        """Give a frame to the camera's questions, each of which needs `count` unbroken ones."""
        for question in self.about(camera):
            if after_break:
                question.frames.clear()
            question.offer(frame, count)

    def ready(self, count: int) -> Question | None:
        """Return the oldest question that has its frames and has not been started."""
        waiting = (question for question, task in self._open.items() if task is None)
        return next((question for question in waiting if len(question.frames) >= count), None)

    def start(self, question: Question, task: Task) -> None:
        """Note the task that answers the question."""
        self._open[question] = task

    def answer(self, task: Task, record: Record) -> None:
        """Reply to the question that is still waiting for this task, if there is one."""
        for question in [question for question, own in self._open.items() if own is task]:
            del self._open[question]
            self._note(question, record.failure)
            question.reply(replace(record, id=question.id))

    def fail(self, question: Question, error: str, cancelled: bool | None = None) -> None:
        """Reply with an error, and cancel the question's task."""
        if task := self._open.pop(question):
            task.cancel()
        question.reply(
            Record(error=error, id=question.id, camera=question.camera, cancelled=cancelled)
        )

    def cancel(self, wanted: Any) -> None:
        """Take back the open questions that have this id."""
        # Compared as JSON, since to Python true is 1.
        text = json.dumps(wanted, sort_keys=True)
        for question in [q for q in self._open if json.dumps(q.id, sort_keys=True) == text]:
            self.fail(question, 'The question was cancelled.', cancelled=True)

    def expire(self, now: float, cause: Callable[[Question], str]) -> None:
        """Fail the questions whose time is up. `cause` says why one has not been started."""
        for question, task in list(self._open.items()):
            if now - question.arrival >= question.timeout:
                why = 'the model had not finished' if task else cause(question)
                error = f'Timeout after {question.timeout:g} s: {why}.'
                self._note(question, error)
                self.fail(question, error)

    def start_over(self, camera: str) -> None:
        """Cancel the tasks of a camera's questions, which then wait for new frames."""
        for question in self.about(camera):
            if task := self._open[question]:
                task.cancel()
            self._open[question] = None

    def _note(self, question: Question, failure: str) -> None:
        kind = 'trigger' if question.text is None else 'question'
        self.failures[question.camera] = failure and f'The last {kind} failed: {failure}'
