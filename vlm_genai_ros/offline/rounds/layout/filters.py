"""The choices by which a reader can narrow the page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vlm_genai_ros.offline.rounds.layout.entries import Entry
from vlm_genai_ros.offline.rounds.layout.outcomes import OUTCOMES


@dataclass(frozen=True)
class Filter:
    """A menu. Each option has its words, and the numbers of the entries that it keeps."""

    name: str
    options: dict[str, list[int]]


def filters_of(entries: Sequence[Entry]) -> list[Filter]:
    """Return the menus that would make a difference."""
    checks = sorted((entry.kind.check, entry.number) for entry in entries)
    changes = [('Any change', entry.number) for entry in entries if entry.is_change]
    changes += [
        (outcome.name, entry.number)
        for outcome in OUTCOMES
        for entry in entries
        if entry.outcome == outcome
    ]
    answers = [(entry.kind.name, entry.number) for entry in entries if entry.kind.choice]
    answers += [
        (f'{answer.check}: {answer.answer}', entry.number)
        for entry in entries
        for answer in entry.answers
    ]
    filters = [
        _filter('Check', checks),
        _filter('Change', changes),
        _filter('Answer', sorted(set(answers))),
    ]
    return [x for x in filters if any(len(kept) < len(entries) for kept in x.options.values())]


def _filter(name: str, pairs: Iterable[tuple[str, int]]) -> Filter:
    options = defaultdict(list)
    for words, number in pairs:
        options[words].append(number)
    return Filter(name, dict(options))
