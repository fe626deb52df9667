"""The sections of a ROS 2 parameter file, merged and matched as rcl does it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.fields import SPECS
from vlm_genai_ros.settings.odd_spaces import refuse_odd_spaces
from vlm_genai_ros.settings.text_files import read_text

_log = logging.getLogger(__name__)
_MOST_DEPTH = 100
# Aliases let a few lines stand for any number of values.
_MOST_VALUES = 1_000_000
_OPENS, _CLOSES = yaml.CollectionStartEvent, yaml.CollectionEndEvent


def read_sections(path: str | Path) -> dict[str, dict[str, Any]]:
    """Return each section's flat values, as text. A repeated section keeps its first place."""
    text = read_text(path)
    refuse_odd_spaces(text, path)
    sections: dict[str, dict[str, Any]] = {}
    try:
        _check_size(text, path)
        # Nodes keep the repeated keys that a dictionary would lose.
        for document in yaml.compose_all(text, yaml.BaseLoader):
            for key, values in _sections(document, '', path):
                sections.setdefault(key, {}).update(_flat(values, ''))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f'{path}, line {line}: not valid YAML: {error.problem}.') from None
    except ReaderError as error:
        line = text.count('\n', 0, error.position) + 1
        raise InputError(
            f'{path} holds characters that YAML does not allow. Remove U+{error.character:04X} '
            f'from line {line}.'
        ) from None
    return sections


def matches(key: str, node: str) -> bool:
    """Say whether a section is for a node. `*` is one part of its name, and `**` any number."""
    parts = node.strip('/').split('/')
    places = {0}
    for token in key.strip('/').split('/'):
        if token == '**':
            places = set(range(min(places, default=len(parts) + 1), len(parts) + 1))
        else:
            places = {at + 1 for at in places if at < len(parts) and token in ('*', parts[at])}
    return len(parts) in places


def _check_size(text: str, path: str | Path) -> None:
    """Refuse what is too deep or too large, with each alias counted as what it stands for."""
    # For each open collection its anchor, the values before it, and the deepest level in it.
    stack: list[list[Any]] = [[None, 0, 0]]
    anchors: dict[str | None, tuple[int, int]] = {}
    total = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        values = 1
        depth = 0
        if isinstance(event, _OPENS):
            stack.append([event.anchor, total, 0])
            anchors[event.anchor] = (1, _MOST_DEPTH + 1)
        elif isinstance(event, _CLOSES):
            anchor, before, deepest = stack.pop()
            values = 0
            depth = deepest - len(stack) + 1
            anchors[anchor] = (total - before, depth)
        elif isinstance(event, yaml.AliasEvent):
            values, depth = anchors.get(event.anchor, (1, 0))
        total += values
        stack[-1][2] = max(stack[-1][2], len(stack) - 1 + depth)
        if stack[-1][2] > _MOST_DEPTH or total > _MOST_VALUES:
            raise InputError(
                f'{path} is past the limit of {_MOST_DEPTH} levels and {_MOST_VALUES} values.'
            )


def _pairs(node: yaml.Node | None) -> Iterator[tuple[str, yaml.Node]]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(problem='a key must be text', problem_mark=key.start_mark)
        yield key.value, value


def _sections(
    tree: yaml.Node | None, name: str, path: str | Path
) -> Iterator[tuple[str, yaml.Node]]:
    for key, value in _pairs(tree):
        if key == 'ros__parameters' and isinstance(value, yaml.MappingNode):
            yield name or '/', value
        elif key == 'ros__parameters' and value.value:
            problem = 'ros__parameters must hold "name: value", with a plain space after the colon'
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=value.start_mark)
        elif not isinstance(value, yaml.MappingNode) and value.value:
            line = value.start_mark.line + 1
            _log.warning('%s, line %d: ignored, as it is outside of ros__parameters.', path, line)
        else:
            inner = f'{name.rstrip("/")}/{key.strip("/")}' if name else key
            yield from _sections(value, inner, path)


def _flat(tree: yaml.Node, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in _pairs(tree):
        if isinstance(value, yaml.MappingNode) and prefix + key not in SPECS:
            yield from _flat(value, f'{prefix}{key}.')
        else:
            yield prefix + key, yaml.BaseLoader('').construct_document(value)
