"""ROS 2 parameter files, read and written without ROS."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import flatten, spec_for
from vlm_genai_ros.settings.fields import GROUPS, SPECS, Settings
from vlm_genai_ros.settings.text_files import read_text

_log = logging.getLogger(__name__)
_OF_ROS = ('use_sim_time', 'qos_overrides', 'start_type_description_service')


def belongs_to_ros(name: str) -> bool:
    """Say whether a parameter is one that ROS gives to every node."""
    return name.partition('.')[0] in _OF_ROS


def read_params(path: str | Path, node: str = '') -> dict[str, Any]:
    """Return the flat parameters that the file gives to the node, whose full name may be known."""
    return {
        name: value
        for values, is_own in _sections_for(path, node)
        for name, value in values.items()
        if not belongs_to_ros(name) and _is_known(name, path, strict=is_own)
    }


def read_sim_time(path: str | Path, node: str) -> str:
    """Return the file's `use_sim_time` for the node, or nothing."""
    given = [values.get('use_sim_time') for values, _ in _sections_for(path, node)]
    return next(filter(None, reversed(given)), '')


def write_params(path: Path, settings: Settings) -> None:
    """Write a file that starts a node with these settings. It holds no key."""
    values = flatten(settings) | {'http_api_key': '', 'prompt_path': ''}
    values['prompt'] = settings.prompt or settings.prompt_from_file
    # ROS gives an empty list no type, so those are left out along with the other empty values.
    kept = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in ('', ()) or name == 'model_cache_path'
    }
    text = yaml.dump({'/**': {'ros__parameters': kept}}, Dumper=_Quoting, sort_keys=False)
    path.write_text(text, encoding='utf-8')


class _Quoting(yaml.SafeDumper):
    """Quotes text values, since ROS reads a bare `y` or `1e3` otherwise than PyYAML does."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: Any = None) -> Any:
        node = super().represent_mapping(tag, mapping, flow_style)
        for _, value in node.value:
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if item.tag.endswith(':str'):
                    item.style = '"'
        return node


def _sections_for(path: str | Path, node: str) -> list[tuple[dict[str, Any], bool]]:
    """Return the wildcard sections, then the node's own, each with whether it is that one."""
    try:
        # Values stay text, and get their types from the settings.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f'{path}, line {line}: not valid YAML: {error.problem}.') from None
    except yaml.YAMLError:
        raise InputError(f'{path} holds characters that YAML does not allow.') from None
    sections = dict(_sections(document, ''))
    matching = [key for key in sections if not node or _matches(key, node)]
    shared = [key for key in matching if key.endswith('*')]
    named = [key for key in sections if not key.endswith('*')]
    # A dump of the node under another name or namespace also counts.
    own = (
        [key for key in matching if key.endswith('/vlm')]
        or [key for key in named if key.endswith('/vlm')]
        or [key for key in named if _asks_something(sections[key])]
    )
    if len(own) > 1:
        raise InputError(f'{path} has parameters for {" and ".join(own)}. Keep one of them.')
    if not own and not shared:
        raise InputError(f'{path} has no "ros__parameters:" under "/**:" or "vlm:".')
    return [(sections[key], key in own) for key in (*shared, *own)]


def _matches(key: str, node: str) -> bool:
    pattern = re.escape(key).replace(r'/\*\*', r'(/\w+)*').replace(r'/\*', r'/\w+')
    return bool(re.fullmatch(pattern, node))


def _sections(tree: Any, node: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key == 'ros__parameters' and isinstance(value, dict):
            yield node, dict(_flat(value, ''))
        else:
            yield from _sections(value, f'{node}/{key.strip("/")}')


def _flat(tree: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and prefix + key not in SPECS:
            yield from _flat(value, f'{prefix}{key}.')
        else:
            yield prefix + key, value


def _asks_something(values: Mapping[str, Any]) -> bool:
    marks = {'prompt', 'prompt_path', 'model_path', *GROUPS}
    return any(name.partition('.')[0] in marks for name in values)


def _is_known(name: str, path: str | Path, strict: bool) -> bool:
    try:
        spec_for(name)
    except InputError as error:
        if strict:
            raise InputError(f'{path}: {error}') from None
        # A wildcard section may hold the parameters of other nodes too.
        _log.warning('%s: %s', path, error)
        return False
    return True
