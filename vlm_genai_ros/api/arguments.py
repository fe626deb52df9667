"""Turns a Python caller's arguments into the parameters and questions that the node takes."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.settings.configuration import SIM_TIME, overlaid, spec_for, typed_value
from vlm_genai_ros.settings.params_file import belongs_to_ros

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Schema = Mapping[str, Any] | str
_LISTS = {'checks': 'check_names', 'cameras': 'camera_names'}
_JSON = ('json_schema', 'http_extra_body')


def names_of(paths: Paths) -> list[str]:
    """Return one path, or several, as a list of texts."""
    if isinstance(paths, (str, os.PathLike)):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def with_parameters(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flat values with these on top. A nested check or camera is listed, too."""
    top = {name: _plain(name, value) for name, value in _flat(given) if not belongs_to_ros(name)}
    top |= {SIM_TIME: given[SIM_TIME]} if SIM_TIME in given else {}
    for group, listing in _LISTS.items():
        if isinstance(given.get(group), Mapping) and listing not in given:
            top[listing] = [*typed_value(listing, base.get(listing)), *given[group]]
    return overlaid(base, top)


def read_question(fields: Mapping[str, Any]) -> tuple[Question, dict[str, Any]]:
    """Check a question as `~/ask` does. Return it, and its fields as JSON can hold them."""
    plain = {name: value for name, value in fields.items() if value is not None}
    for name in plain.keys() & {'choices', 'region'}:
        if isinstance(plain[name], str) or not isinstance(plain[name], Iterable):
            raise InputError(f'{name} must be a list, not {plain[name]!r}.')
        plain[name] = [item.item() if hasattr(item, 'item') else item for item in plain[name]]
    question = Question(lambda record: None)
    question.read(_json('The question', plain))
    return question, plain


def _flat(given: Mapping[str, Any], prefix: str = '') -> Iterator[tuple[str, Any]]:
    for key, value in given.items():
        name = f'{prefix}{key}'
        if isinstance(value, Mapping) and name.partition('.')[0] in _LISTS:
            yield from _flat(value, f'{name}.')
        elif prefix == 'checks.' and '.' not in str(key):
            yield f'{name}.question', value
        else:
            yield name, value


def _plain(name: str, value: Any) -> Any:
    spec = spec_for(name)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping) and name in _JSON:
        return _json(name, value)
    if spec.is_list:
        # A copy, so that the caller's later changes reach nothing.
        return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
    if spec.rule.kind is str and not isinstance(value, str | None):
        # Only the type is named, since the value may be a key.
        raise InputError(f'{name} must be text, not {type(value).__name__}.')
    return value


def _json(what: str, content: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(content), ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InputError(f'{what} cannot be written as JSON: {error}.') from None
