"""Turns flat parameter values into checked `Settings`, at start-up and on every change."""

import logging
import re
from array import array
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings import constraints
from vlm_genai_ros.settings.about import about_problem, boxes_problem, lineage
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.endpoint import HIDDEN_KEY, origin
from vlm_genai_ros.settings.fields import GROUPS, HTTP, SPECS, Settings
from vlm_genai_ros.settings.placeholders import place_frames
from vlm_genai_ros.settings.secrets import shown_body, shown_url
from vlm_genai_ros.settings.specs import Spec, check_name, specs_of
from vlm_genai_ros.settings.text_files import read_text
from vlm_genai_ros.settings.unused import unused_settings
from vlm_genai_ros.settings.values import Rule, did_you_mean

_log = logging.getLogger(__name__)
SIM_TIME = 'use_sim_time'


def shown_name(name: str) -> str:
    """Return a mistyped name without the value that has run into it, which may be a key."""
    secret = re.match(r'\s*(http_api_key|http_server_url|http_extra_body)(?![a-z_]{0,3}$)', name)
    return secret[1] if secret else re.split(r'[:=]', name)[0]


def spec_for(name: str) -> Spec:
    """Return the spec of a flat name, such as `frame_rate` or `checks.door.timeout`."""
    if (plain := shown_name(name)) != name:
        raise InputError(
            f'There is no parameter that starts with {plain!r}. A colon and a space must follow '
            'its name in a file, and := on a command line.'
        )
    known = SPECS
    group, _, rest = name.partition('.')
    if group in GROUPS and '.' in rest:
        entry = rest.rpartition('.')[0]
        check_name(entry)
        known = {f'{group}.{entry}.{k}': spec for k, spec in specs_of(GROUPS[group]).items()}
    if name not in known:
        raise InputError(f'There is no parameter {name!r}.{did_you_mean(name, known)}')
    return known[name]


def typed_value(name: str, given: Any) -> Any:
    """Return a value, typed or as text, in the parameter's type. Nothing means the default."""
    spec = spec_for(name)
    if given is None or (given == '' and name != 'model_cache_path'):
        return spec.default
    if spec.is_list:
        return _typed_list(name, spec, given)
    if spec.rule.kind is str and not isinstance(given, str):
        raise InputError(
            f'{name} must be text, but YAML read it as {type(given).__name__}. Put it in quotes; '
            'in a shell, double quotes inside single ones: \'"yes"\'.'
        )
    return spec.rule.read(name, given)


def changed(settings: Settings, updates: Mapping[str, Any]) -> Settings:
    """Return the settings after a change while running. A bad change raises `InputError`."""
    result = _applied(settings, updates)
    emptied = any(getattr(settings, n) for n in ('prompt', 'prompt_path') if n in updates)
    if emptied and _has_nothing_to_ask(result):
        raise InputError(
            'That would leave nothing to ask. Set another prompt, add a check, or set periodic '
            'to false first.'
        )
    _refuse_new_abouts(settings, result)
    return result


def at_startup(values: Mapping[str, Any], needs_work: bool = True) -> Settings:
    """Return the settings to start with, which must be complete."""
    if values.get('http_api_key') == HIDDEN_KEY:
        _log.warning('A parameter dump holds no API key. Give it in VLM_HTTP_API_KEY.')
    values = dict(values)
    simulated = Rule(bool).read(SIM_TIME, values.pop(SIM_TIME, None) or False)
    settings = _applied(Settings(use_sim_time=simulated), values)
    for name in ('http_server_url', 'http_extra_body'):
        if HIDDEN_KEY in getattr(settings, name):
            _log.warning('A parameter dump holds no API key. Put it back into %s.', name)
    # A check that has no boxes yet may be on its way to being labelled and taught.
    problems = check_problems(settings, needs_boxes=needs_work)
    if problems := [*missing_for_backend(settings), *problems]:
        raise InputError(' '.join(problems))
    if needs_work and _has_nothing_to_ask(settings):
        raise InputError(
            'There is nothing to ask. Set prompt, prompt_path or check_names, for example '
            '-p prompt:="Describe the scene."'
        )
    for unused in unused_settings(settings):
        _log.warning('%s', unused.text)
    return replace(settings, startup_origin=origin(settings.http_server_url))


def overlaid(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two layers of start-up values. A prompt on top replaces either kind below."""
    replaced = top.get('prompt') or top.get('prompt_path')
    return {**base, **({'prompt': '', 'prompt_path': ''} if replaced else {}), **top}


def flatten(settings: Settings) -> dict[str, Any]:
    """Return every parameter by its flat name, in a form that is safe to show and store."""
    values = {name: getattr(settings, name) for name in SPECS}
    values |= _shown(settings)
    for group, listed in (('cameras', settings.camera_names), ('checks', settings.check_names)):
        entries = {name: GROUPS[group]() for name in listed} | dict(getattr(settings, group))
        for name, entry in entries.items():
            for key in specs_of(GROUPS[group]):
                value = getattr(entry, key)
                values[f'{group}.{name}.{key}'] = '' if value is None else value
    return values


def missing_for_backend(settings: Settings) -> list[str]:
    """Say what the backend still needs. Parameters are set one at a time, so that can happen."""
    needed = ('http_server_url', 'model_path') if settings.backend == HTTP else ()
    return [f'The backend {HTTP} needs {name}.' for name in needed if not getattr(settings, name)]


def check_problems(settings: Settings, needs_boxes: bool = True) -> list[str]:
    """Say which of the listed checks cannot run, and why."""
    problems = []
    for name in settings.check_names:
        check = settings.checks.get(name, Check())
        is_detected = check.is_detected and not (check.taught or check.choices)
        if not (check.question or is_detected):
            problems.append(f'The check {name} needs checks.{name}.question.')
        elif check.cameras and not set(check.cameras) & set(settings.camera_names):
            hint = did_you_mean(check.cameras[0], settings.camera_names)
            problems.append(f'checks.{name}.cameras names no camera in camera_names.{hint}')
        elif problem := about_problem(name, settings.check_names, settings.checks):
            problems.append(problem)
        elif needs_boxes:
            problems += filter(None, [boxes_problem(name, settings.checks)])
    return problems


def remarks_on_change(before: Settings, after: Settings) -> list[str]:
    """Say which checks a change leaves unable to run, and which of its names have no effect."""
    known = {*check_problems(before), *(unused.text for unused in unused_settings(before))}
    idle = [unused.text for unused in unused_settings(after) if not unused.is_staged]
    return [text for text in (*check_problems(after), *idle) if text not in known]


def _refuse_new_abouts(before: Settings, after: Settings) -> None:
    """Refuse an `about` that is being set, or whose check is being listed, if it cannot work."""
    for name, check in after.checks.items():
        is_listed = name in after.check_names
        is_set = check.about != before.checks.get(name, Check()).about
        if is_set or (is_listed and name not in before.check_names):
            # Both checks may be set up first, and listed later.
            known = after.check_names if is_listed else (*after.check_names, *after.checks)
            problem = about_problem(name, known, after.checks)
            if problem := problem or boxes_problem(name, after.checks):
                raise InputError(problem)


def _shown(settings: Settings) -> dict[str, str]:
    return {
        'http_api_key': HIDDEN_KEY if settings.http_api_key else '',
        'http_server_url': shown_url(settings.http_server_url),
        'http_extra_body': shown_body(settings.http_extra_body),
    }


def _typed_list(name: str, spec: Spec, given: Any) -> tuple[Any, ...]:
    items = _items_of(given) if isinstance(given, str) else given
    # ROS gives a list of numbers as an array.
    is_list = isinstance(items, (list, tuple, array))
    if is_list and spec.rule.kind is float:
        return tuple(spec.rule.read(name, item) for item in items if item != '')
    if is_list and name.endswith('.when_classes'):
        # Many detectors number their classes.
        items = [str(item) for item in items]
    if not is_list or not all(isinstance(item, str) for item in items):
        if spec.list_of == 'names':
            raise InputError(f'{name} must be a list of names, such as [front, rear].')
        raise InputError(f'{name} must be a list of {spec.list_of}. Put yes and no in quotes.')
    return tuple(dict.fromkeys(filter(None, (item.strip(' \'"') for item in items))))


def _items_of(text: str) -> list[Any]:
    """Read `[a, b]`. Where each item is in double quotes, one may hold a comma."""
    with suppress(ValueError):
        items = constraints.parse_json(text)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return items
    return text.strip('[] ').split(',')


def _has_nothing_to_ask(settings: Settings) -> bool:
    cameras = settings.active_cameras().values()
    return settings.periodic and not any(camera.prompt or camera.checks for camera in cameras)


def _applied(settings: Settings, updates: Mapping[str, Any]) -> Settings:
    top: dict[str, Any] = {}
    groups = {group: dict(getattr(settings, group)) for group in GROUPS}
    # Loading a dump of the running node must not replace its secrets by their masked form.
    shown = [('http_api_key', HIDDEN_KEY), *_shown(settings).items()]
    for name, given in updates.items():
        value = _checked(name, given)
        if '.' in name:
            group, entry, key = name.split('.')
            before = groups[group].get(entry) or GROUPS[group]()
            groups[group][entry] = replace(before, **{key: value})
            if groups[group][entry] == GROUPS[group]():
                del groups[group][entry]
        elif (name, value) not in shown:
            top[name] = value
    result = replace(settings, **{**top, **_prompt_fields(top), **groups})
    _check_combination(result)
    return result


def _checked(name: str, given: Any) -> Any:
    spec = spec_for(name)
    value = typed_value(name, given)
    if isinstance(value, str):
        if value.encode(errors='replace').decode() != value or '\0' in value:
            raise InputError(f'{name} is not valid UTF-8 text.')
        value = value if value.strip() else typed_value(name, '')
    if spec.check and value:
        for item in value if spec.is_list else [value]:
            spec.check(item)
    if spec.check_list and value:
        try:
            spec.check_list(value)
        except InputError as error:
            raise InputError(f'{name}: {error}') from None
    return value


def _prompt_fields(top: Mapping[str, Any]) -> dict[str, str]:
    if top.get('prompt') and top.get('prompt_path'):
        raise InputError('Set prompt or prompt_path, not both.')
    if top.get('prompt'):
        return {'prompt_path': '', 'prompt_from_file': ''}
    if path := top.get('prompt_path'):
        if not (text := read_text(path).strip()):
            raise InputError(f'The prompt file {path} is empty.')
        return {'prompt': '', 'prompt_from_file': text}
    return {'prompt_from_file': ''} if 'prompt_path' in top else {}


def _check_combination(settings: Settings) -> None:
    if settings.chunk_overlap >= settings.chunk_size:
        raise InputError(
            f'chunk_overlap ({settings.chunk_overlap}) must be below chunk_size '
            f'({settings.chunk_size}).'
        )
    if len(kinds := [kind for kind in constraints.KINDS if getattr(settings, kind)]) > 1:
        raise InputError(f'Only one of {" and ".join(kinds)} can be set. Empty the other first.')
    for name in settings.checks:
        lineage(name, settings.checks)
    for camera in settings.active_cameras().values():
        place_frames(camera.prompt, settings.chunk_size)
        for check in camera.checks.values():
            is_single = check.scouted or check.is_dependent
            place_frames(check.question, 1 if is_single else settings.chunk_size)
            place_frames(check.describe, 1)
