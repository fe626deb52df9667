"""Limits on scores, for failing a CI job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.evaluation.scores import CheckScores, RunScores
from vlm_genai_ros.settings.values import Rule, did_you_mean

_COUNTED = ('accuracy', 'balanced_accuracy', 'precision', 'recall', 'f1')
_WITH_INTERVALS = (*_COUNTED, 'auc', 'event_recall', 'live.event_recall', 'false_alarms_per_hour')
_FIGURES = (
    *_WITH_INTERVALS,
    *('unknown_rate', 'best_threshold', 'audit_agreement'),
    *(f'held_out.{name}' for name in _COUNTED),
    *('repeated_alerts', 'wrong_alerts', 'false_alarms'),
    *('time_to_detect_s', 'live.time_to_detect_s'),
)
_ENDS = ('low', 'high')


@dataclass(frozen=True)
class Limit:
    """A least or most value of one figure, for one check or, with no name, for all."""

    check: str
    figure: str
    limit: float
    is_minimum: bool

    def misses(self, run: RunScores) -> Iterator[str]:
        """Yield a sentence for each check that misses it. A null figure misses."""
        for check, figures in run.checks.items():
            if self.check in ('', check):
                value = self._value(figures)
                if value is None or (
                    value < self.limit if self.is_minimum else value > self.limit
                ):
                    shown = 'null' if value is None else f'{value:.4g}'
                    bound = f'at {"least" if self.is_minimum else "most"} {self.limit:g}'
                    yield f'{run.name}: {check} has {self.figure} {shown}, and needs {bound}.'

    def _value(self, figures: CheckScores) -> float | None:
        name, _, end = self.figure.rpartition('.')
        if end in _ENDS:
            return (figures.intervals[name] or (None, None))[_ENDS.index(end)]
        return getattr(getattr(figures, name) if name else figures, end, None)


def read_limit(text: str, is_minimum: bool, checks: Sequence[str]) -> Limit:
    """Parse `[CHECK:]FIGURE=VALUE`."""
    name, _, limit = text.partition('=')
    check, _, figure = name.rpartition(':')
    if figure not in (*_FIGURES, *(f'{name}.{end}' for name in _WITH_INTERVALS for end in _ENDS)):
        raise InputError(
            f'Write FIGURE=VALUE, with one of: {", ".join(_FIGURES)}. '
            'For an end of an interval, add .low or .high, as in f1.low.'
        )
    if check and check not in checks:
        raise InputError(f'There is no check {check!r}.{did_you_mean(check, checks)}')
    rule = Rule(
        float, low=0, high=None if 'alarms' in figure or figure.endswith(('_s', 'alerts')) else 1
    )
    return Limit(check, figure, rule.read(figure, limit), is_minimum)
