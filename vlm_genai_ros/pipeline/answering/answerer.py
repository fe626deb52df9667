"""Answers a chunk: decodes it, and gathers the answers to its prompt and checks."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.core.frames import SECOND, Chunk
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome
from vlm_genai_ros.imaging.pictures import Picture, blindness_of
from vlm_genai_ros.pipeline.answering.asking import Asking
from vlm_genai_ros.pipeline.answering.backend import (
    Backend,
    HandOverError,
    Request,
    fallback_reason,
)
from vlm_genai_ros.pipeline.answering.gate import ChangeGate
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.option_keys import generation_options


@dataclass(eq=False)
class Job:
    """A chunk with the settings as they were when it started."""

    chunk: Chunk
    camera: Camera
    settings: Settings
    backend: Backend
    constraint: Constraint | None
    # If set, the change gate is skipped, so the model is always asked.
    on_demand: bool = False
    # Those of a question. A check has its own in its settings.
    choices: tuple[str, ...] = ()
    region: tuple[float, ...] = ()
    # By check, the part of the frame in which the scout has found its best candidate.
    crops: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    cancel: threading.Event = field(default_factory=threading.Event)


class Answerer:
    """Answers the jobs of one camera. It never raises: a failure is the outcome's error."""

    def __init__(self) -> None:
        self._gate = ChangeGate()
        self._reasoning_model: str | None = None

    def answer(self, job: Job) -> Outcome:
        """Return what the model makes of the job."""
        look = partial(self._look_or_hand_over, job)
        try:
            is_judged = job.camera.checks or job.choices
            if is_judged and (cause := blindness_of(job.chunk.frames[-1])):
                return self._unseen(job, CheckAnswer.unseen(cause))
            if job.settings.change_threshold and not job.on_demand:
                model, on_fallback = job.backend.identity, bool(fallback_reason(job.backend))
                return self._gate.outcome(
                    job.chunk, job.camera, job.settings, model, look, on_fallback
                )
            self._gate.forget()
            return look()
        except Exception as error:
            return _failed(job, error)

    def _unseen(self, job: Job, unseen: CheckAnswer) -> Outcome:
        """Return the outcome of a blind camera. A caption is still given."""
        self._gate.forget()
        if job.choices:
            return Outcome(error=unseen.error)
        outcome = Outcome(presented_as='images')
        if job.camera.prompt:
            outcome = self._look_or_hand_over(replace(job, camera=replace(job.camera, checks={})))
        return replace(outcome, checks=dict.fromkeys(job.camera.checks, unseen))

    def _look_or_hand_over(self, job: Job) -> Outcome:
        try:
            return self._look(job, job.backend)
        except HandOverError as handed:
            fallback = handed.fallback
        # What the server had already said is dropped, so that a record is one model's.
        try:
            outcome = self._look(job, fallback)
        except Exception as error:
            outcome = _failed(job, error)
        return replace(outcome, backend=fallback.name, model=fallback.model)

    def _look(self, job: Job, backend: Backend) -> Outcome:
        camera, request_for = job.camera, cache(partial(self._request, job, backend))
        asking = Asking(backend, job.cancel, self._reasoning_model == backend.identity)
        outcome = Outcome()
        if camera.prompt:
            request = request_for(tuple(job.region))
            outcome = (
                asking.choice(request, job.choices) if job.choices else asking.prompt(request)
            )
        # Checks on the same pixels follow each other, so that they share a vision pass.
        views = {name: job.crops.get(name, check.region) for name, check in camera.checks.items()}
        answers = {
            name: asking.check(name, camera.checks[name], request_for(tuple(views[name])))
            for name in sorted(views, key=views.__getitem__)
        }
        checks = {name: answers[name] for name in camera.checks}
        if asking.thinks:
            self._reasoning_model = backend.identity
        errors = [entry.error for entry in checks.values()]
        if not camera.prompt and None not in errors:
            outcome = Outcome(error=next(iter(errors), 'This camera has no prompt and no check.'))
        if replies := asking.replies:
            metrics = {name: round(value, 2) for name, value in replies[0].metrics.items()}
            outcome = replace(
                outcome,
                presented_as=replies[0].presented_as,
                metrics=metrics if job.settings.metrics else None,
            )
        stamps = tuple(frame.stamp for frame in job.chunk.frames)
        return replace(outcome, checks=checks or None, frame_timestamps=stamps)

    def _request(self, job: Job, backend: Backend, region: tuple[float, ...]) -> Request:
        frames, settings = job.chunk.frames, job.settings
        longest, size = settings.max_image_size, backend.input_size(settings)
        return Request(
            [Picture(f.image, job.camera.rotation, longest, size, region) for f in frames],
            [(frame.time - frames[0].time) / SECOND for frame in frames],
            job.camera.prompt,
            generation_options(settings.generation_config),
            settings,
            job.constraint,
        )


def _failed(job: Job, error: Exception) -> Outcome:
    checks = dict.fromkeys(job.camera.checks, CheckAnswer(UNKNOWN))
    return Outcome(error=describe(error), checks=checks or None)
