"""Users' JSON Schemas: what makes one usable, and checking data against it in bounded time."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any

import jsonschema

from vlm_genai_ros.settings.patterns import compiled

MAX_PARTS = 1000
_REFERENCES = ('$ref', '$dynamicRef', '$recursiveRef')
_DATA = ('const', 'enum', 'default', 'examples')
_BY_NAME = ('properties', 'patternProperties', '$defs', 'definitions', 'dependentSchemas')

Faults = Iterator[jsonschema.ValidationError]


def check_schema(text: str, seconds: float) -> None:
    """Raise `ValueError` for a schema that is malformed, too large, or points to no part of it."""
    schema = json.loads(text)
    parts = list(_parts(schema))
    if len(parts) > MAX_PARTS:
        raise ValueError(f'has over {MAX_PARTS} parts')
    if not isinstance(schema.get('$schema', ''), str):
        raise ValueError('is not a valid JSON Schema: $schema must be text')
    for part in parts:
        names = part.get('patternProperties')
        for pattern in (part.get('pattern'), *(names if isinstance(names, dict) else ())):
            try:
                compiled(pattern if isinstance(pattern, str) else '')
            except ValueError as error:
                raise ValueError(f'has a pattern that cannot be used: {error}') from None
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f'is not a valid JSON Schema: {error.message[:200]}') from None
    # The library matches the names for this pair itself, with no bound.
    if {'unevaluatedProperties', 'patternProperties'} <= {key for part in parts for key in part}:
        raise ValueError('cannot have unevaluatedProperties as well as patternProperties')
    _check_references(text, seconds)


def first_fault(text: str, data: Any, seconds: float) -> str:
    """Return how the data breaks the schema, or nothing. It may raise `TimeoutError`."""
    fault = next(_validator(text, seconds).iter_errors(data), None)
    return jsonschema.exceptions.best_match([fault]).message if fault else ''


def with_patterns(text: str, reworded: Callable[[str], str]) -> Any:
    """Return the schema, with each `pattern` in it reworded."""
    schema = json.loads(text)
    for part in _parts(schema):
        if isinstance(part.get('pattern'), str):
            part['pattern'] = reworded(part['pattern'])
    return schema


def _check_references(text: str, seconds: float) -> None:
    def references(parts: Iterator[dict[str, Any]]) -> list[str]:
        found = (part.get(key) for part in parts for key in _REFERENCES)
        return list(dict.fromkeys(each for each in found if isinstance(each, str)))

    schema = json.loads(text)
    if any(not each.startswith('#') for each in references(_objects(schema))):
        raise ValueError('may only refer to its own parts, with "$ref": "#/..."')
    validator = _validator(text, seconds)
    for reference in references(_parts(schema, embedded=False)):
        try:
            list(validator.descend(None, {'$ref': reference}))
        except (RecursionError, TimeoutError):
            raise ValueError(f'has a $ref that never ends: {reference[:200]}') from None
        except Exception:  # Its type depends on the library's version, and on what is there.
            raise ValueError(f'has a $ref that points to no schema: {reference[:200]}') from None


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every object, since a reference can make a schema of any."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _parts(schema: Any, embedded: bool = True) -> Iterator[dict[str, Any]]:
    """Yield a schema and those in it. An `embedded` one has an address, and its own `#`."""
    if isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            named = key in _BY_NAME and isinstance(value, dict)
            inner = value.values() if named else value if isinstance(value, list) else [value]
            for part in inner if key not in _DATA else ():
                if embedded or (isinstance(part, dict) and str(part.get('$id', '#'))[:1] == '#'):
                    yield from _parts(part, embedded)


def _validator(text: str, seconds: float) -> Any:
    schema = json.loads(text)
    stock: Any = jsonschema.validators.validator_for(schema)
    # A part that names its draft would get the stock validator again.
    for part in list(_parts(schema)):
        part.pop('$schema', None)
    bounded = _Bounded(stock.VALIDATORS, seconds)
    extend: Any = jsonschema.validators.extend
    return extend(stock, bounded.keywords())(schema)


class _Bounded:
    """A draft's keywords, each of which raises `TimeoutError` once the time is used up."""

    def __init__(self, stock: dict[str, Callable[..., Any]], seconds: float) -> None:
        # This thread's own time, so that a busy machine fails no good answer.
        self._stock = stock
        self._deadline = time.thread_time() + seconds

    def keywords(self) -> dict[str, Callable[..., Any]]:
        def timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *arguments: self._left() and keyword(*arguments)

        ours = {
            'pattern': self._pattern,
            'patternProperties': self._pattern_properties,
            'additionalProperties': self._additional_properties,
            'uniqueItems': self._unique_items,
        }
        return {name: timed(keyword) for name, keyword in (self._stock | ours).items()}

    def _left(self) -> float:
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left

    def _finds(self, pattern: str, text: str) -> bool:
        return bool(compiled(pattern).search(text, timeout=self._left(), concurrent=True))

    def _pattern(self, validator: Any, pattern: str, data: Any, schema: Any) -> Faults:
        if isinstance(data, str) and not self._finds(pattern, data):
            yield jsonschema.ValidationError(f'{data!r} does not match {pattern!r}')

    def _pattern_properties(self, validator: Any, parts: Any, data: Any, schema: Any) -> Faults:
        for name, value in data.items() if isinstance(data, dict) else ():
            for pattern, part in parts.items():
                if self._finds(pattern, name):
                    yield from validator.descend(value, part, path=name)

    def _additional_properties(self, validator: Any, part: Any, data: Any, schema: Any) -> Any:
        if isinstance(data, dict):
            patterns = schema.get('patternProperties', ())
            data = {k: v for k, v in data.items() if not any(self._finds(p, k) for p in patterns)}
        named = {'properties': schema.get('properties', {})}
        return self._stock['additionalProperties'](validator, part, data, named)

    def _unique_items(self, validator: Any, wanted: bool, data: Any, schema: Any) -> Faults:
        """Compare by text, where the library compares each pair. 1 and 1.0 are the same."""
        if wanted and isinstance(data, list):
            items = json.loads(json.dumps(data), parse_float=_whole_if_it_is)
            if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
                yield jsonschema.ValidationError(f'{data!r} has non-unique elements')


def _whole_if_it_is(digits: str) -> float:
    return int(float(digits)) if float(digits).is_integer() else float(digits)
