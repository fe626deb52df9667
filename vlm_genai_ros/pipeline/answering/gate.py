"""Decides when a scene has changed too little to ask the model again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from vlm_genai_ros.core.frames import SECOND, Chunk
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.imaging.change import changed_share, signature
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.pipeline.answering.support import is_enough, support
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


@dataclass(frozen=True)
class _Look:
    time: int
    signatures: list[Any]
    context: tuple[Any, ...]
    outcome: Outcome
    # How many times in a row the model itself gave these answers to the checks.
    streak: int


class ChangeGate:
    """Compares with the last frames that the model saw, so that slow drift adds up."""

    def __init__(self) -> None:
        self._last: _Look | None = None

    def forget(self) -> None:
        """Make the next chunk go to the model."""
        self._last = None

    def outcome(
        self,
        chunk: Chunk,
        camera: Camera,
        settings: Settings,
        model: str,
        look: Callable[[], Outcome],
        on_fallback: bool = False,
    ) -> Outcome:
        """Return the last outcome again if it still holds, or else call `look` for a new one.

        `on_fallback` says that the local model now answers in place of the server. An outcome
        is only reused while the model that gave it is the one that answers.
        """
        signatures = [signature(decode(frame.image)) for frame in chunk.frames]
        context = (settings, tuple(camera.checks), model, chunk.epoch, len(chunk.frames))
        time, last = chunk.frames[-1].time, self._last
        if last and last.context != context:
            last = None
        # Ask at least twice within each check's timeout, or a dead server would go unnoticed.
        period = min([settings.refresh_period, *(c.max_age / 2 for c in camera.checks.values())])
        # A change that is small for the picture can be all of a check's region.
        regions = {(), *(check.region for check in camera.checks.values())}
        if (
            last
            # A reused answer confirms nothing, so the model itself must have settled each state.
            and all(
                is_enough(last.streak * support(camera.checks[name], entry))
                for name, entry in last.outcome.answers.items()
            )
            and bool(last.outcome.backend) == on_fallback
            and time - last.time < period * SECOND
            and all(
                changed_share(before, after, camera.rotation, region) < settings.change_threshold
                for before, after in zip(last.signatures, signatures, strict=True)
                for region in regions
            )
        ):
            return replace(last.outcome, reused=True, metrics=None)
        self._last = None
        outcome = look()
        if not outcome.failure:
            streak = last.streak + 1 if last and _answers(last.outcome) == _answers(outcome) else 1
            self._last = _Look(time, signatures, context, outcome, streak)
        return outcome


def _answers(outcome: Outcome) -> list[str | None]:
    return [outcome.backend, *(entry.answer for entry in outcome.answers.values())]
