"""Types and limits of single values, shared by parameters and KEY=VALUE options."""

import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.errors import InputError

BOOLEANS = dict.fromkeys(('true', 'yes', 'on', '1'), True) | dict.fromkeys(
    ('false', 'no', 'off', '0'), False
)
_LARGEST = 2**63 - 1
_NOUNS = {bool: 'true or false', int: 'a whole number', float: 'a number', str: 'text'}


@dataclass(frozen=True)
class Rule:
    """What a value may be. `above` and `below` exclude their ends; `low` and `high` do not."""

    kind: type
    low: float | None = None
    high: float | None = None
    above: float | None = None
    below: float | None = None
    choices: tuple[Any, ...] = ()

    def read(self, name: str, given: Any) -> Any:
        """Return `given`, which may be typed or text, as this rule's type."""
        value = self._typed(given)
        if value is None or not self._allows(value):
            raise InputError(f'{name} must be {self.describe()}, not {_short(given)}.')
        return value

    def describe(self) -> str:
        """Put the rule into words."""
        if self.choices:
            return 'one of ' + ', '.join(map(str, self.choices))
        limits = (
            ('at least', self.low),
            ('above', self.above),
            ('at most', self.high),
            ('below', self.below),
        )
        words = ' and '.join(f'{word} {end}' for word, end in limits if end is not None)
        return _NOUNS[self.kind] + (f', {words}' if words else '')

    def _typed(self, given: Any) -> Any:
        text = str(given).strip()
        if self.kind is bool:
            return BOOLEANS.get(text.lower())
        if self.kind is str:
            return next((c for c in self.choices if c.lower() == text.lower()), given)
        try:
            return self.kind(text)
        except ValueError:
            whole = isinstance(given, float) and given.is_integer()
            return int(given) if whole else None

    def _allows(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        if self.kind not in (int, float):
            return isinstance(value, self.kind)
        return (
            abs(value) <= _LARGEST
            and math.isfinite(value)
            and (self.low is None or value >= self.low)
            and (self.high is None or value <= self.high)
            and (self.above is None or value > self.above)
            and (self.below is None or value < self.below)
        )


def _short(given: Any) -> str:
    text = repr(given)
    return text if len(text) <= 300 else f'a value of {len(text)} characters'


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or nothing."""
    spelt = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower().replace('-', '_'), list(spelt), 1)
    return f' Did you mean {spelt[close[0]]}?' if close else ''
