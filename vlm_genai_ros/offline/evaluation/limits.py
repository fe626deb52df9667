"""Limits on scores, for failing a CI job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.evaluation.scores import CheckScores, figure_of
from vlm_genai_ros.settings.values import Rule, did_you_mean

_SHARES_WITH_INTERVALS = (
    'accuracy',
    'balanced_accuracy',
    'precision',
    'recall',
    'f1',
    'auc',
    'event_recall',
    'live.event_recall',
    'things.recall',
    'things.precision',
    'things.f1',
    'things.median_iou',
)
_SHARES = (*_SHARES_WITH_INTERVALS, 'unknown_rate', 'audit_agreement', 'alerting_while_no')
_AMOUNTS = (
    'merged_events',
    'repeated_alerts',
    'wrong_alerts',
    'false_alarms',
    'false_alarms_per_hour',
    'time_to_detect_s',
    'live.time_to_detect_s',
    'things.missed',
    'things.wrong',
)
_WITH_INTERVALS = (*_SHARES_WITH_INTERVALS, 'false_alarms_per_hour')
_ENDS = ('low', 'high')
# These are in the scores too, but describe a threshold that the file does not have.
_ADVICE = ('best_threshold', 'held_out')


@dataclass(frozen=True)
class Limit:
    """A least or most value of one figure, for one check or, with no name, for all."""

    check: str
    figure: str
    bound: float
    is_minimum: bool

    def misses(self, checks: Mapping[str, CheckScores]) -> Iterator['MissedLimit']:
        """Yield each of a run's checks that misses it. A null figure misses."""
        for check in [self.check] if self.check else checks:
            value = self._value(checks[check]) if check in checks else None
            if value is None or not self._allows(value):
                yield MissedLimit(limit=self, check=check, value=value)

    def _allows(self, value: float) -> bool:
        return value >= self.bound if self.is_minimum else value <= self.bound

    def _value(self, figures: CheckScores) -> float | None:
        name, end = _split_end(self.figure)
        if not end:
            return figure_of(figures, name)
        interval = figures.intervals.get(name)
        return interval[_ENDS.index(end)] if interval else None


@dataclass(frozen=True)
class MissedLimit:
    """A check's figure that is past a limit, or null."""

    limit: Limit
    check: str
    value: float | None


def read_limit(text: str, *, is_minimum: bool, checks: Sequence[str]) -> Limit:
    """Parse `[CHECK:]FIGURE=VALUE`."""
    subject, _, bound = text.partition('=')
    check, _, figure = subject.rpartition(':')
    name, end = _split_end(figure)
    if name.startswith(_ADVICE):
        raise InputError(
            f'A limit is about the file as given, and {figure} is advice about another '
            'threshold. Put that threshold into your file, and limit a figure such as f1.'
        )
    if name not in (_WITH_INTERVALS if end else (*_SHARES, *_AMOUNTS)):
        raise InputError(
            f'Write FIGURE=VALUE, with one of: {", ".join((*_SHARES, *_AMOUNTS))}. '
            'For an end of an interval, add .low or .high, as in f1.low.'
        )
    if check and check not in checks:
        raise InputError(f'There is no check {check!r}.{did_you_mean(check, checks)}')
    rule = Rule(float, low=0, high=1 if name in _SHARES else None)
    return Limit(check=check, figure=figure, bound=rule.read(figure, bound), is_minimum=is_minimum)


def _split_end(figure: str) -> tuple[str, str]:
    """Split `f1.low` into the figure and the end of its interval. Most have no end."""
    name, _, end = figure.rpartition('.')
    return (name, end) if end in _ENDS else (figure, '')
