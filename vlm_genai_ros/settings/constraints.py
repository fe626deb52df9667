"""Constraints on an answer: a JSON Schema, a regular expression or a grammar."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from vlm_genai_ros.core.errors import BackendError, InputError, describe
from vlm_genai_ros.core.record import Data
from vlm_genai_ros.settings import patterns, schemas

KINDS = ('json_schema', 'regex', 'grammar')
MAX_DEPTH = 50
# The processor time that checking one answer may take.
SECONDS_TO_VERIFY = 1.0


@dataclass(frozen=True)
class Constraint:
    """`kind` is one of `KINDS`."""

    kind: str
    text: str

    def verify(self, answer: str) -> Data | None:
        """Return the record's `data`. Servers may ignore a constraint, so look."""
        try:
            if self.kind == 'json_schema':
                return Data(self._data(answer))
            if self.kind == 'regex' and not self._matches(answer):
                raise BackendError(f'The answer does not match regex: {answer[:200]!r}.')
        except TimeoutError:
            raise BackendError(
                f'The answer does not match {self.kind} within {SECONDS_TO_VERIFY:g} s: '
                f'{answer[:200]!r}. Avoid a repeat inside a repeat, as in (a+)+.'
            ) from None
        return None

    def _matches(self, answer: str) -> bool:
        pattern = patterns.compiled(self.text)
        return any(
            pattern.fullmatch(form, timeout=SECONDS_TO_VERIFY, concurrent=True)
            for form in dict.fromkeys((answer.strip(), answer))
        )

    def _data(self, answer: str) -> Any:
        fenced = re.fullmatch(r'```(?:json)?(.*)```', answer.strip(), re.DOTALL)
        try:
            data = parse_json(fenced[1] if fenced else answer)
        except ValueError:
            raise BackendError(f'The answer is not JSON: {answer[:200]!r}.') from None
        try:
            fault = schemas.first_fault(self.text, data, SECONDS_TO_VERIFY)
        except TimeoutError:
            raise
        except Exception as error:
            # Some faults of a schema show only with certain data, and must not stop the checks.
            raise BackendError(f'json_schema cannot be applied: {describe(error)[:200]}') from None
        if fault:
            raise BackendError(f'The answer breaks json_schema: {fault[:200]}.')
        return data


def parse_json(text: str | bytes) -> Any:
    """Parse strict JSON, without NaN or Infinity. Every fault is a `ValueError`."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(f'{word} is not a JSON number')

    def finite(digits: str) -> float:
        return refuse(digits) if abs(float(digits)) == float('inf') else float(digits)

    try:
        value = json.loads(text, parse_constant=refuse, parse_float=finite)
        if _depth(value) <= MAX_DEPTH:
            return value
    except RecursionError:
        pass
    raise ValueError(f'it is nested too deeply, over {MAX_DEPTH} levels')


def json_object(name: str, text: str) -> dict[str, Any]:
    """Return the JSON object that the setting `name` holds."""
    try:
        value = parse_json(text)
    except ValueError as error:
        raise InputError(f'{name} is not valid JSON: {error}.') from None
    if not isinstance(value, dict):
        raise InputError(f'{name} must be a JSON object, in braces.')
    return value


def check_json_schema(text: str) -> None:
    """Refuse a schema that is malformed, or that no answer could be checked against."""
    json_object('json_schema', text)
    try:
        schemas.check_schema(text, SECONDS_TO_VERIFY)
    except ValueError as error:
        raise InputError(f'json_schema {error}.') from None


def check_regex(text: str) -> None:
    """Refuse a malformed regular expression, or one too large to compile at once."""
    try:
        patterns.compiled(text)
    except ValueError as error:
        raise InputError(f'regex is not a valid regular expression: {error}.') from None


def check_grammar(text: str) -> None:
    """Refuse a grammar without a start rule."""
    if not re.search(r'\broot\s*::=', text):
        raise InputError('grammar must be EBNF with a root rule, such as: root ::= "yes" | "no"')


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, inner), default=0) if isinstance(value, (dict, list)) else 0
