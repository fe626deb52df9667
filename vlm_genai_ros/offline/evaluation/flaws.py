"""What is wrong with a run, whatever the other runs do."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from vlm_genai_ros.offline.evaluation.limits import Limit, MissedLimit
from vlm_genai_ros.offline.evaluation.scores import CheckScores

# A check is stuck if more than this share of its events are merged, and its alert is open on more
# than this share of the frames labelled no. That is "most", and was not measured. Labels that
# flicker merge events too, but then the alert ends in the longer gaps.
_MOST = 0.5


@dataclass(frozen=True)
class Unscored:
    """Another run has scores for this check, and this run has none."""

    check: str


@dataclass(frozen=True)
class Stuck:
    """The check's alert stays open from one event to the next."""

    check: str


@dataclass(frozen=True)
class Constant:
    """The check does no better than always giving this answer."""

    check: str
    answer: str


@dataclass(frozen=True)
class NeverRight:
    """The check gets no frame right that is labelled with this choice."""

    check: str
    choice: str


@dataclass(frozen=True)
class NoRightBox:
    """The check finds none of the things that have a labelled box."""

    check: str


Flaw = Unscored | MissedLimit | Stuck | Constant | NeverRight | NoRightBox


def flaws_of(
    checks: Mapping[str, CheckScores], labelled: Collection[str], limits: Sequence[Limit]
) -> list[Flaw]:
    """Return a run's flaws, with those that rule it out first. Some run scored `labelled`."""
    flaws: list[Flaw] = [
        Unscored(name) for name in labelled if name not in checks or not checks[name].chunks
    ]
    for limit in limits:
        flaws += limit.misses(checks)
    flaws += [Stuck(name) for name, figures in checks.items() if is_stuck(figures)]
    for name, figures in checks.items():
        flaws += _poor_answers(name, figures)
    return flaws


def rules_out(flaw: Flaw) -> bool:
    """Say whether it puts a run behind any run without such a flaw. F1 shows the other flaws."""
    return isinstance(flaw, Unscored | MissedLimit | Stuck)


def is_stuck(figures: CheckScores) -> bool:
    """Say whether a check's alert stays open through most events and the time between them."""
    merges_most = figures.merged_events > _MOST * figures.events
    return merges_most and (figures.alerting_while_no or 0) > _MOST


def _poor_answers(name: str, figures: CheckScores) -> Iterator[Flaw]:
    if figures.things and not figures.things.right:
        yield NoRightBox(name)
    elif figures.baseline and figures.baseline.beaten is False:
        yield Constant(name, figures.baseline.answer)
    elif figures.has_choices:
        for choice, said in figures.confusion.items():
            if any(said.values()) and not said[choice]:
                yield NeverRight(name, choice)
