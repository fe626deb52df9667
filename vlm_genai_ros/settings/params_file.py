"""ROS 2 parameter files, read and written without ROS."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import SIM_TIME, flatten, spec_for, typed_value
from vlm_genai_ros.settings.fields import GROUPS, LOCAL, SPECS, Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.sections import matches, read_sections

_log = logging.getLogger(__name__)
_OF_ROS = ('use_sim_time', 'qos_overrides', 'start_type_description_service')
_PATHS = ('prompt_path', 'model_path', 'local_model_path', 'scout_model', 'known_things')
_USUAL_NAME = '/vlm'
_ASKING = {'prompt', 'prompt_path', 'check_names', 'checks', 'cameras'}


def belongs_to_ros(name: str) -> bool:
    """Say whether a parameter is one that ROS gives to every node."""
    return name.partition('.')[0] in _OF_ROS


class NoSectionError(InputError):
    """A parameter file has nothing for this node."""


def read_params(path: str | Path, node: str = '') -> dict[str, Any]:
    """Return the flat parameters that the file gives to the node, whose full name may be known.

    Of those that ROS gives to every node, it has only `use_sim_time`.
    """
    values = {
        name: value
        for values, is_own in _sections_for(path, node)
        for name, value in values.items()
        if name == SIM_TIME or (not belongs_to_ros(name) and _is_known(name, path, strict=is_own))
    }
    return beside(path, values)


def beside(file: str | Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values, with each relative path that is found beside the file made absolute."""
    folder = typed_path(file).absolute().parent
    found = {}
    for name, value in values.items():
        # A server's name for its model is no path.
        is_remote = name == 'model_path' and values.get('backend', LOCAL) != LOCAL
        is_path = (name in _PATHS and not is_remote) or name.endswith('.taught')
        if is_path and isinstance(value, str) and value and os.path.exists(folder / value):  # noqa: PTH110
            found[name] = str(folder / value)
    return {**values, **found}


def write_params(path: Path, settings: Settings, comment: str = '', prefix: str = '') -> None:
    """Write a file that starts a node with these settings. It holds no key, and no default.

    Each taught file is copied beside it as `<prefix><check>.taught`, so that the folder can move.
    """
    values = flatten(settings) | {'http_api_key': '', 'prompt_path': ''}
    values['prompt'] = settings.prompt or settings.prompt_from_file
    for name in settings.check_names:
        if taught := settings.checks[name].taught:
            copy = path.with_name(f'{prefix}{name}.taught')
            copy.write_bytes(typed_path(taught).read_bytes())
            values[f'checks.{name}.taught'] = copy.name
    for name in _PATHS:
        is_local = name != 'model_path' or settings.backend == LOCAL
        if is_local and values[name] and Path(values[name]).is_dir():
            values[name] = str(Path(values[name]).resolve())
    kept = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if typed_value(name, value) != spec_for(name).default or name == 'config_version'
    }
    kept |= {SIM_TIME: True} if settings.use_sim_time else {}
    text = yaml.dump({'/**': {'ros__parameters': kept}}, Dumper=_Quoting, sort_keys=False)
    path.write_text(f'{comment}\n{text}'.lstrip(), encoding='utf-8')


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
    """Return the node's sections, later over earlier, each with whether it is for it alone."""
    sections = read_sections(path)
    keys = [key for key in sections if matches(key, node or _USUAL_NAME)]
    if not any(_names_vlm(key) for key in keys):
        given = {name for key in keys for name in sections[key]}
        others = [key for key in sections if key not in keys]
        own = [key for key in others if _is_this_node(key, node, len(sections), given)] or [
            key for key in others if _is_renamed(key, sections, given, node)
        ]
        if len(own) > 1 and not (node and keys):
            raise InputError(f'{path} has parameters for {" and ".join(own)}. Keep one of them.')
        if len(own) == 1 and node:
            keys += own
        elif len(own) == 1:
            # The command line has no name of its own, so it is the node that the file is for.
            name = re.sub(r'\*+', 'vlm', own[0])
            keys = [key for key in sections if matches(key, name)]
    if not keys:
        raise NoSectionError(f'{path} has no "ros__parameters:" under "/**:" or "vlm:".')
    return [(sections[key], not key.endswith('*')) for key in keys]


def _is_this_node(key: str, node: str, sections: int, given: Collection[str]) -> bool:
    """Say whether a section that ROS would not apply is for this node in another namespace."""
    if not _names_vlm(key):
        return False
    # Launch gives a namespace to a plain `vlm:`. Another robot's values must not fill in.
    is_dump = node == _USUAL_NAME and not _groups(given) & _ASKING
    return not node or sections == 1 or key.lstrip('/') == 'vlm' or is_dump


def _is_renamed(
    key: str, sections: Mapping[str, Mapping[str, Any]], given: Collection[str], node: str
) -> bool:
    """Say whether a section is plainly this node's under another name, and no detector's."""
    is_wildcard = key.endswith('*')
    if any(_names_vlm(other) for other in sections) or (is_wildcard and node):
        return False
    groups = _groups(sections[key])
    if len(sections) == 1:
        return is_wildcard or bool(groups & {*_ASKING, *GROUPS, 'model_path'})
    fits = is_wildcard or groups <= {*SPECS, *GROUPS, *_OF_ROS}
    return fits and ('checks' in groups or bool(groups & _ASKING and not _groups(given) & _ASKING))


def _names_vlm(key: str) -> bool:
    return key.rpartition('/')[2] == 'vlm'


def _groups(names: Iterable[str]) -> set[str]:
    return {name.partition('.')[0] for name in names}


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
