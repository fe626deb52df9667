"""Decides when a scene has changed too little to ask the model again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.imaging.change import changed_share, signature
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.pipeline.answering.backend import fallback_reason
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.things.support import is_enough, support


@dataclass(frozen=True)
class _Answered:
    """The last frames that the model saw, and what it said."""

    time: int
    signatures: list[np.ndarray]
    # All but the pixels that the answers depend on.
    context: tuple[object, ...]
    outcome: Outcome
    # How many times in a row the model itself gave these answers to the checks.
    streak: int


class ChangeGate:
    """Compares with the last frames that the model saw, so that slow drift adds up."""

    def __init__(self) -> None:
        self._last: _Answered | None = None

    def give_way_to(self, look: Look) -> None:
        """Forget the last outcome if a look of another kind gets newer answers to a part of it."""
        if not (last := self._last) or look.reason.has_own_prompt:
            return
        if look.reason is Reason.CATCH_UP:
            # It follows each long caption, which could then never be given again. So only
            # `forget_if_unlike` applies.
            return
        has_same_prompt = look.camera.prompt and last.outcome.result is not None
        if has_same_prompt or look.camera.checks.keys() & last.outcome.answers.keys():
            self._last = None

    def forget_if_unlike(self, newer: Outcome) -> None:
        """Forget the last outcome if a check has had another answer since."""
        before = self._last.outcome.answers if self._last else {}
        if any(x.answer != newer.answers.get(name, x).answer for name, x in before.items()):
            self._last = None

    def outcome(self, job: Job, ask: Callable[[], Outcome]) -> Outcome:
        """Return the last outcome again if it still holds, or else `ask` for a new one."""
        look = job.look
        signatures = [signature(decode(frame.image)) for frame in look.frames]
        context = (job.settings, tuple(look.camera.checks), job.backend.identity, len(look.frames))
        last = self._last if self._last and self._last.context == context else None
        if last and _may_stand(last, job) and _looks_the_same(last, job, signatures):
            return replace(last.outcome, reused=True, metrics=None)
        self._last = None
        outcome = ask()
        if not outcome.failure:
            streak = last.streak + 1 if last and _answers(last.outcome) == _answers(outcome) else 1
            self._last = _Answered(look.last_frame.time, signatures, context, outcome, streak)
        return outcome


def _may_stand(last: _Answered, job: Job) -> bool:
    checks = job.look.camera.checks
    # A reused answer confirms nothing, so the model itself must have settled each state.
    is_settled = all(
        is_enough(last.streak * support(checks[name], entry))
        for name, entry in last.outcome.answers.items()
    )
    # An outcome names its backend only if the local model answered in place of the server.
    is_same_model = bool(last.outcome.backend) == bool(fallback_reason(job.backend))
    # Ask at least twice within each check's timeout, or a dead server would go unnoticed.
    period = min([job.settings.refresh_period, *(check.max_age / 2 for check in checks.values())])
    is_recent = job.look.last_frame.time - last.time < period * SECOND
    return is_settled and is_same_model and is_recent


def _looks_the_same(last: _Answered, job: Job, signatures: list[np.ndarray]) -> bool:
    camera = job.look.camera
    # A change that is small for the picture can be all of a check's region.
    regions = {(), *(check.region for check in camera.checks.values())}
    return all(
        changed_share(before, after, camera.rotation, region) < job.settings.change_threshold
        for before, after in zip(last.signatures, signatures, strict=True)
        for region in regions
    )


def _answers(outcome: Outcome) -> list[str | None]:
    return [outcome.backend, *(entry.answer for entry in outcome.answers.values())]
