"""Answers a chunk: decodes it, asks the prompt and the checks, reads the replies."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from vlm_genai_ros.answering.backend import Backend, Reply, Request
from vlm_genai_ros.answering.gate import ChangeGate
from vlm_genai_ros.answering.prompt import without_reasoning
from vlm_genai_ros.answering.verdicts import is_settled, judge, worded
from vlm_genai_ros.core.errors import BackendError, describe
from vlm_genai_ros.core.frames import SECOND, Chunk
from vlm_genai_ros.core.pictures import Imaging
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Camera, Check, Settings
from vlm_genai_ros.settings.option_keys import DEFAULT_MAX_NEW_TOKENS, generation_options

_MORE_TOKENS = ' It reached the token limit: raise max_new_tokens in generation_config.'


@dataclass(eq=False)
class Job:
    """A chunk with the snapshot that it is answered under."""

    chunk: Chunk
    camera: Camera
    settings: Settings
    backend: Backend
    constraint: Constraint | None
    # A question on demand always gets a real look.
    on_demand: bool = False
    # A question's own. Each check has them in its settings.
    choices: tuple[str, ...] = ()
    region: tuple[float, ...] = ()
    cancel: threading.Event = field(default_factory=threading.Event)


class Answerer:
    """Answers the jobs of one camera. No failure gets out: each becomes the outcome's error."""

    def __init__(self, imaging: Imaging) -> None:
        self._imaging = imaging
        self._gate = ChangeGate(imaging)
        self._reasoning_model: str | None = None

    def answer(self, job: Job) -> Outcome:
        """Return what the model makes of the job."""
        look = partial(self._look, job)
        try:
            if job.settings.change_threshold and not job.on_demand:
                model = job.backend.identity
                return self._gate.outcome(job.chunk, job.camera, job.settings, model, look)
            self._gate.forget()
            return look()
        except Exception as error:
            checks = dict.fromkeys(job.camera.checks, CheckAnswer(UNKNOWN))
            return Outcome(error=describe(error), checks=checks or None)

    def _look(self, job: Job) -> Outcome:
        frames, settings = job.chunk.frames, job.settings
        size = job.backend.input_size(settings)
        request = Request(
            self._imaging.pictures(frames, job.camera.rotation, settings.max_image_size, size),
            [(frame.time - frames[0].time) / SECOND for frame in frames],
            job.camera.prompt,
            generation_options(settings.generation_config),
            settings,
            job.constraint,
        )
        replies: list[Reply] = []

        def ask(request: Request) -> Reply:
            replies.append(job.backend.generate(request, job.cancel))
            return replies[-1]

        outcome = _read_answer(ask(request), job.constraint) if request.prompt else Outcome()
        checks = {
            name: self._check(check, request, job.backend, ask)
            for name, check in job.camera.checks.items()
        }
        errors = [entry.error for entry in checks.values()]
        if not request.prompt and None not in errors:
            outcome = Outcome(error=next(iter(errors), 'This camera has no prompt and no check.'))
        if replies:
            metrics = {name: round(value, 2) for name, value in replies[0].metrics.items()}
            outcome = replace(
                outcome,
                presented_as=replies[0].presented_as,
                metrics=metrics if settings.metrics else None,
            )
        stamps = tuple(frame.stamp for frame in frames)
        return replace(outcome, checks=checks or None, frame_timestamps=stamps)

    def _check(
        self, check: Check, base: Request, backend: Backend, ask: Callable[[Request], Reply]
    ) -> CheckAnswer:
        if not check.question:
            return CheckAnswer(UNKNOWN, error='The check has no question.')
        # A short limit meant for the caption must not cut a check's reasoning short.
        most = max(base.generation.get('max_new_tokens', 0), DEFAULT_MAX_NEW_TOKENS)
        thinks = self._reasoning_model == backend.identity
        request = replace(base, prompt=worded(check.question), constraint=None, alternatives=True)
        try:
            for limit in (most,) if thinks else (backend.verdict_tokens, most):
                generation = {'max_new_tokens': limit, 'do_sample': False, 'num_beams': 1}
                reply = ask(replace(request, generation=generation))
                if reply.reasoned or '<think' in reply.text:
                    self._reasoning_model = backend.identity
                if is_settled(reply):
                    break
        except BackendError as error:
            return CheckAnswer(UNKNOWN, error=str(error))
        return _read_check(reply, check)


def _text_of(reply: Reply) -> str:
    text = without_reasoning(reply.text)
    if not text.strip():
        thought = reply.reasoned or reply.text.strip()
        raise BackendError(f'The model gave {"only reasoning" if thought else "no text"}.')
    return text


def _with_fix(error: BackendError, reply: Reply) -> str:
    return f'{error}{_MORE_TOKENS * (reply.finish_reason == "length")}'


def _read_answer(reply: Reply, constraint: Constraint | None) -> Outcome:
    """Return the prompt's part of an outcome. An unusable answer does not stop the checks."""
    try:
        text = _text_of(reply)
        data = constraint.verify(text) if constraint else None
    except BackendError as error:
        return Outcome(error=_with_fix(error, reply))
    confidence = None if reply.confidence is None else _rounded(reply.confidence)
    return Outcome(text.strip(), confidence, data, reply.finish_reason)


def _read_check(reply: Reply, check: Check) -> CheckAnswer:
    try:
        text = _text_of(reply).strip()
    except BackendError as error:
        return CheckAnswer(UNKNOWN, error=_with_fix(error, reply))
    entry = judge(reply, check.threshold)
    return replace(entry, text=text) if entry.answer == UNKNOWN else entry


def _rounded(confidence: float) -> float:
    # Zero would read as "not known".
    return max(round(confidence, 4), 0.0001)
