"""Second opinions on things: when the scout is in doubt, and what the model's answer changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vlm_genai_ros.core.record import UNKNOWN, UNSURE, YES, Candidate, CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.things.support import CLEAR

# Logits. The scout is sure of a thing once one frame has this lead, which is a probability of
# 0.82 at the usual cut. About one thing in six on the benchmarks' corridors never has.
_SURE = 1.5


def is_doubtful(candidate: Candidate, check: Check) -> bool:
    """Say whether the model should decide about a thing that looks no better than this."""
    return bool(check.taught and check.second_opinion) and candidate.lead < _SURE


def in_doubt(entry: CheckAnswer) -> CheckAnswer:
    """Return the scout's answer as one that it leaves to the model."""
    return replace(entry, answer=UNKNOWN, doubt=UNSURE)


@dataclass(frozen=True)
class Opinion:
    """What the model made of a thing that the scout took for `scouts`. None is no such thing."""

    scouts: str
    verdict: str | None
    # Whether the scout was sure at the time, and until when on the camera's timeline that holds.
    was_sure: bool = False
    until: float = 0.0

    @classmethod
    def of(cls, scouts: str, models: CheckAnswer, absent: str) -> 'Opinion':
        """Read the model's answer. If it failed or could not tell, the scout's answer stands."""
        if models.answer == absent:
            return cls(scouts, None)
        return cls(scouts, scouts if models.answer == UNKNOWN else models.answer)

    def is_about(self, candidate: Candidate) -> bool:
        """Say whether the scout still takes the thing for the same."""
        return (candidate.found.answer or YES) == self.scouts

    def holds_for(self, candidate: Candidate, check: Check, time: float) -> bool:
        """Say whether it settles a later frame.

        A real thing may step into the place of a rejected one, and continue its track. So once
        the scout is sure, the model is asked again.
        """
        if not (check.second_opinion and self.is_about(candidate)):
            return False
        is_fresh = self.verdict is None and self.was_sure and time < self.until
        return is_fresh or is_doubtful(candidate, check)

    def applied_to(self, candidate: Candidate) -> Candidate | None:
        """Return the thing as the model sees it, or None if that is as no such thing."""
        if self.verdict is None:
            return None
        found = candidate.found
        if self.verdict != self.scouts:
            found = replace(found, answer=self.verdict)
        return replace(candidate, found=found, lead=CLEAR)


def with_things(entry: CheckAnswer, kept: Sequence[Candidate]) -> CheckAnswer:
    """Return a frame's answer as it would be if the scout had found only these things."""
    if not kept:
        return CheckAnswer(
            answer=entry.absent or UNKNOWN,
            taught=entry.taught,
            candidates=(),
            absent=entry.absent,
            saw_nothing=not entry.absent,
        )
    best = kept[0].found
    return replace(
        entry,
        answer=best.answer or YES,
        probability=None if best.probabilities else best.probability,
        probabilities=best.probabilities,
        doubt=None,
        box=best.box,
        count=len(kept) if len(kept) > 1 else None,
        boxes=tuple(each.found for each in kept),
        lead=None if entry.lead is None else kept[0].lead,
        candidates=tuple(kept),
    )


def decided(scouts: CheckAnswer, models: CheckAnswer, check: Check) -> CheckAnswer:
    """Return the answer about a lone frame, once the model has seen its likeliest thing."""
    if not scouts.candidates or models.error:
        return models
    best, *others = scouts.candidates[: len(scouts.boxes or ())]
    kept = Opinion.of(best.found.answer or YES, models, scouts.absent).applied_to(best)
    if kept is None:
        return with_things(scouts, [each for each in others if not is_doubtful(each, check)])
    return with_things(scouts, [kept, *others])
