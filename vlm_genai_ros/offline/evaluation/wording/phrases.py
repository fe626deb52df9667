"""Small pieces of sentences."""

from collections.abc import Collection, Iterable, Mapping

from vlm_genai_ros.offline.evaluation.comparing import F1, THINGS_F1
from vlm_genai_ros.offline.evaluation.flaws import (
    Constant,
    Flaw,
    NeverRight,
    NoRightBox,
    Stuck,
    Unscored,
)
from vlm_genai_ros.offline.evaluation.limits import MissedLimit
from vlm_genai_ros.offline.evaluation.scores import CheckScores


def listed(names: Iterable[str], joint: str = 'and') -> str:
    """Write "a, b and c"."""
    *others, last = names
    return f'{", ".join(others)} {joint} {last}' if others else last


def counted(count: int, one: str, many: str = '') -> str:
    """Write "1 alert" or "2 alerts"."""
    return f'{count} {one}' if count == 1 else f'{count} {many or f"{one}s"}'


def scope(counted_checks: Collection[str], among: Collection[str]) -> str:
    """Name the checks that a count covers, unless it covers all."""
    return '' if len(counted_checks) == len(among) else f' for {listed(counted_checks)}'


def are(count: int, what: str) -> str:
    """Write "none is wrong", "1 is wrong" or "2 are wrong"."""
    return counted(count, f'is {what}', f'are {what}') if count else f'none is {what}'


def figure_name(figure: str) -> str:
    """Write a figure's name as it stands in a sentence."""
    return {F1: 'F1', THINGS_F1: 'F1 over things'}.get(figure, figure)


def missed_limit(miss: MissedLimit) -> str:
    """Say what a check has, and what it needs."""
    limit = miss.limit
    value = 'null' if miss.value is None else f'{miss.value:.4g}'
    side = 'least' if limit.is_minimum else 'most'
    return f'{miss.check} has {limit.figure} {value}, and needs at {side} {limit.bound:g}'


def flaw_of(flaw: Flaw, checks: Mapping[str, CheckScores]) -> str:
    """Return the words that follow the name of the run that has this flaw."""
    match flaw:
        case Unscored():
            return f'has no answers to score for {flaw.check}'
        case MissedLimit():
            return f'misses a limit ({missed_limit(flaw)})'
        case Stuck():
            return f'sticks on yes for {flaw.check}'
        case Constant():
            return f'is no better than always answering {flaw.answer} for {flaw.check}'
        case NoRightBox():
            return f'has no right box for {flaw.check}'
        case NeverRight():
            was_said = any(said[flaw.choice] for said in checks[flaw.check].confusion.values())
            what = f'gets {flaw.choice} right' if was_said else f'says {flaw.choice}'
            return f'never {what} for {flaw.check}'
