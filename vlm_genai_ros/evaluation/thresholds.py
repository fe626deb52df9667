"""Limits on scores, for failing a CI job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.values import Rule, did_you_mean

_SHARES = ('accuracy', 'precision', 'recall', 'unknown_rate', 'event_recall', 'live.event_recall')
_OTHERS = ('false_alarms_per_hour', 'time_to_detect_s', 'live.time_to_detect_s')


@dataclass(frozen=True)
class Threshold:
    """A least or most value of one figure, for one check or, with no name, for all."""

    check: str
    figure: str
    limit: float
    is_minimum: bool

    def misses(self, run: dict[str, Any]) -> Iterator[str]:
        """Yield a sentence for each check that misses it. A null figure misses."""
        for check, value in run['checks'].items():
            if self.check in ('', check):
                for key in self.figure.split('.'):
                    value = value[key]
                if value is None or (
                    value < self.limit if self.is_minimum else value > self.limit
                ):
                    shown = 'null' if value is None else f'{value:.4g}'
                    bound = f'at {"least" if self.is_minimum else "most"} {self.limit:g}'
                    yield f'{run["name"]}: {check} has {self.figure} {shown}, and needs {bound}.'


def read_threshold(text: str, is_minimum: bool, checks: Sequence[str]) -> Threshold:
    """Parse `[CHECK:]FIGURE=VALUE`."""
    name, _, limit = text.partition('=')
    check, _, figure = name.rpartition(':')
    if figure not in _SHARES + _OTHERS:
        raise InputError(f'Write FIGURE=VALUE, with one of: {", ".join(_SHARES + _OTHERS)}.')
    if check and check not in checks:
        raise InputError(f'There is no check {check!r}.{did_you_mean(check, checks)}')
    rule = Rule(float, low=0, high=1 if figure in _SHARES else None)
    return Threshold(check, figure, rule.read(figure, limit), is_minimum)
