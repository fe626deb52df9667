"""Puts one job's prompt and checks to one backend, and reads the replies."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome
from vlm_genai_ros.pipeline.answering.backend import Backend, HandOverError, Reply, Request
from vlm_genai_ros.pipeline.answering.choices import choose
from vlm_genai_ros.pipeline.answering.prompt import answer_text, shows_reasoning
from vlm_genai_ros.pipeline.answering.verdicts import (
    idle_threshold,
    is_settled,
    judge,
    judge_by_default,
    worded,
)
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.option_keys import DEFAULT_MAX_NEW_TOKENS

_NO_REASONING = (
    " Or take a model that does not reason, such as Ollama's qwen3-vl:8b-instruct for qwen3-vl."
)
_MORE_TOKENS = ' It reached the token limit: raise max_new_tokens in generation_config.'
_log = logging.getLogger(__name__)


class Asking:
    """`thinks` says whether the model is known to reason first, and `replies` has what it said."""

    def __init__(self, backend: Backend, cancel: threading.Event, thinks: bool) -> None:
        self._backend = backend
        self._cancel = cancel
        self.thinks = thinks
        self.replies: list[Reply] = []

    def prompt(self, request: Request) -> Outcome:
        """Return the prompt's part of an outcome. An unusable answer does not stop the checks."""
        reply = self._ask(request)
        try:
            text = _text_of(reply)
            data = request.constraint.verify(text) if request.constraint else None
        except BackendError as error:
            return Outcome(error=_with_fix(error, reply))
        confidence = None if reply.confidence is None else _rounded(reply.confidence)
        return Outcome(text.strip(), confidence, data, reply.finish_reason)

    def choice(self, request: Request, choices: Sequence[str]) -> Outcome:
        """Return the prompt's part of an outcome, where the answer must be one of the choices."""
        entry = self._choose(request, choices)
        if entry.answer == UNKNOWN:
            return Outcome(error=f'The model settled on no choice: {(entry.text or "")[:200]!r}.')
        confidence = entry.probabilities[entry.answer] if entry.probabilities else None
        return Outcome(
            entry.answer, confidence, choice=entry.answer, probabilities=entry.probabilities
        )

    def check(self, name: str, check: Check, base: Request) -> CheckAnswer:
        """Return a check's answer about the request's pictures. A failure is `unknown`."""
        if not check.question:
            return CheckAnswer(UNKNOWN, error=f'The check {name} needs checks.{name}.question.')
        try:
            if check.choices:
                return self._choose(replace(base, prompt=check.question), check.choices)
            reply = self._briefly(replace(base, prompt=worded(check.question)), is_settled)
        except HandOverError:
            raise
        except BackendError as error:
            return CheckAnswer(UNKNOWN, error=str(error))
        if check.threshold is None:
            entry = judge_by_default(reply, self._backend.threshold)
        else:
            entry = judge(reply, check.threshold)
        if warning := idle_threshold(name, check, entry):
            _warn_once(warning, self._backend.identity)
        return replace(entry, text=_text_of(reply).strip()) if entry.answer == UNKNOWN else entry

    def _choose(self, request: Request, choices: Sequence[str]) -> CheckAnswer:
        request = replace(request, candidates=len(choices))
        return choose(
            request.prompt,
            choices,
            lambda text, settled: self._briefly(replace(request, prompt=text), settled),
        )

    def _briefly(self, request: Request, settled: Callable[[Reply], bool]) -> Reply:
        """Ask for the fewest tokens that can settle it, and for more if they do not."""
        # A low max_new_tokens is meant for the prompt. A check still needs room to reason.
        most = max(request.generation.get('max_new_tokens', 0), DEFAULT_MAX_NEW_TOKENS)
        request = replace(request, constraint=None, alternatives=True)
        for limit in (most,) if self.thinks else (self._backend.verdict_tokens, most):
            generation = {'max_new_tokens': limit, 'do_sample': False, 'num_beams': 1}
            reply = self._ask(replace(request, generation=generation))
            self.thinks |= shows_reasoning(reply)
            if settled(reply):
                break
        try:
            _text_of(reply)
        except BackendError as error:
            raise BackendError(_with_fix(error, reply)) from None
        return reply

    def _ask(self, request: Request) -> Reply:
        reply = self._backend.generate(request, self._cancel)
        self.replies.append(reply)
        return reply


@lru_cache(maxsize=256)
def _warn_once(message: str, model: str) -> None:
    """Warn once for each model, however many cameras and recordings it answers."""
    _log.warning('%s', message)


def _text_of(reply: Reply) -> str:
    text = answer_text(reply.text)
    if not text.strip():
        thought = shows_reasoning(reply)
        raise BackendError(f'The model gave {"only reasoning" if thought else "no text"}.')
    return text


def _with_fix(error: BackendError, reply: Reply) -> str:
    if reply.finish_reason != 'length':
        return str(error)
    return f'{error}{_MORE_TOKENS}{_NO_REASONING * shows_reasoning(reply)}'


def _rounded(confidence: float) -> float:
    # A score of 0 on `~/classification` means that there is none.
    return max(round(confidence, 4), 0.0001)
