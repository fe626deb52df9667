"""Turns a chunk into a record: decodes it, asks the prompt and the checks, reads the replies."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from vlm_genai_ros.answering.backend import Backend, Reply, Request
from vlm_genai_ros.answering.gate import ChangeGate
from vlm_genai_ros.answering.prompt import without_reasoning
from vlm_genai_ros.answering.verdicts import UNKNOWN, is_settled, judge, worded
from vlm_genai_ros.core.errors import BackendError, describe
from vlm_genai_ros.core.frames import SECOND, Chunk, Imaging
from vlm_genai_ros.core.record import Record, chunk_record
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
    cancel: threading.Event = field(default_factory=threading.Event)


class Answerer:
    """Answers the jobs of one camera. No failure gets out: each becomes an error record."""

    def __init__(self, imaging: Imaging) -> None:
        self._imaging = imaging
        self._gate = ChangeGate(imaging)
        self._reasoning_model: str | None = None

    def answer(self, job: Job) -> Record:
        """Return the job's record, without what only the caller knows: latency and states."""
        look = partial(self._look, job)
        try:
            if job.settings.change_threshold and not job.on_demand:
                model = job.backend.identity
                outcome = self._gate.outcome(job.chunk, job.camera, job.settings, model, look)
            else:
                self._gate.forget()
                outcome = look()
        except Exception as error:
            outcome = {'error': describe(error)}
            if job.camera.checks:
                outcome['checks'] = {name: {'answer': UNKNOWN} for name in job.camera.checks}
        return chunk_record(job.chunk, job.camera.prompt, job.backend, outcome)

    def _look(self, job: Job) -> Record:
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

        outcome = _read_answer(ask(request), job.constraint) if request.prompt else {}
        checks = {
            name: self._check(check, request, job.backend, ask)
            for name, check in job.camera.checks.items()
        }
        if not request.prompt and all('error' in entry for entry in checks.values()):
            errors = (entry['error'] for entry in checks.values())
            outcome['error'] = next(errors, 'This camera has no prompt and no check.')
        if replies:
            outcome['presented_as'] = replies[0].presented_as
            if settings.metrics:
                outcome['metrics'] = {k: round(v, 2) for k, v in replies[0].metrics.items()}
        return outcome | {'checks': checks} if checks else outcome

    def _check(
        self, check: Check, base: Request, backend: Backend, ask: Callable[[Request], Reply]
    ) -> Record:
        if not check.question:
            return {'answer': UNKNOWN, 'error': 'The check has no question.'}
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
            return {'answer': UNKNOWN, 'error': str(error)}
        return _read_check(reply, check)


def _text_of(reply: Reply) -> str:
    text = without_reasoning(reply.text)
    if not text.strip():
        thought = reply.reasoned or reply.text.strip()
        raise BackendError(f'The model gave {"only reasoning" if thought else "no text"}.')
    return text


def _with_fix(error: BackendError, reply: Reply) -> str:
    return f'{error}{_MORE_TOKENS * (reply.finish_reason == "length")}'


def _read_answer(reply: Reply, constraint: Constraint | None) -> Record:
    """Return the prompt's part of a record. An unusable answer does not stop the checks."""
    try:
        text = _text_of(reply)
        extra = constraint.verify(text) if constraint else {}
    except BackendError as error:
        return {'error': _with_fix(error, reply)}
    return {
        'result': text.strip(),
        'confidence': None if reply.confidence is None else _rounded(reply.confidence),
        **extra,
        'finish_reason': reply.finish_reason,
    }


def _read_check(reply: Reply, check: Check) -> Record:
    try:
        text = _text_of(reply).strip()
    except BackendError as error:
        return {'answer': UNKNOWN, 'error': _with_fix(error, reply)}
    entry = judge(reply, check.threshold)
    return entry | {'text': text} if entry['answer'] == UNKNOWN else entry


def _rounded(confidence: float) -> float:
    # Zero would read as "not known".
    return max(round(confidence, 4), 0.0001)
