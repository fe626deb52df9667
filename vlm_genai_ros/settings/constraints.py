"""Constraints on an answer: a JSON Schema, a regular expression or a grammar."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import jsonschema

from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.record import Data

KINDS = ('json_schema', 'regex', 'grammar')


@dataclass(frozen=True)
class Constraint:
    """`kind` is one of `KINDS`."""

    kind: str
    text: str

    def verify(self, answer: str) -> Data | None:
        """Return the record's `data`. Servers may ignore a constraint, so look."""
        if self.kind == 'json_schema':
            return Data(self._data(answer))
        if self.kind == 'regex' and not any(
            re.fullmatch(self.text, form) for form in (answer, answer.strip())
        ):
            raise BackendError(f'The answer does not match regex: {answer[:200]!r}.')
        return None

    def _data(self, answer: str) -> Any:
        fenced = re.fullmatch(r'\s*```(?:json)?(.*)```\s*', answer, re.DOTALL)
        try:
            data = parse_json(fenced[1] if fenced else answer)
            jsonschema.validate(data, json.loads(self.text))
        except ValueError:
            raise BackendError(f'The answer is not JSON: {answer[:200]!r}.') from None
        except jsonschema.ValidationError as error:
            raise BackendError(f'The answer breaks json_schema: {error.message[:200]}.') from None
        return data


def parse_json(text: str | bytes) -> Any:
    """Parse strict JSON, without NaN or Infinity. Every fault is a `ValueError`."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(f'{word} is not a JSON number')

    def finite(digits: str) -> float:
        return refuse(digits) if abs(float(digits)) == float('inf') else float(digits)

    try:
        return json.loads(text, parse_constant=refuse, parse_float=finite)
    except RecursionError:
        raise ValueError('it is nested too deeply') from None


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
    """Refuse a schema that is malformed, or that would have to be fetched."""
    schema = json_object('json_schema', text)
    if re.search(r'"\$(ref|dynamicRef|recursiveRef)": "(?!#)', json.dumps(schema)):
        raise InputError('json_schema may only refer to its own parts, with "$ref": "#/...".')
    if not isinstance(schema.get('$schema', ''), str):
        raise InputError('json_schema is not a valid JSON Schema: $schema must be text.')
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f'json_schema is not a valid JSON Schema: {error.message}.') from None


def check_regex(text: str) -> None:
    """Refuse a malformed regular expression."""
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise InputError(f'regex is not a valid regular expression: {error}.') from None


def check_grammar(text: str) -> None:
    """Refuse a grammar without a start rule."""
    if not re.search(r'\broot\s*::=', text):
        raise InputError('grammar must be EBNF with a root rule, such as: root ::= "yes" | "no"')
