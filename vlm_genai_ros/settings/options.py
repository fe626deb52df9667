"""The KEY=VALUE,KEY=VALUE syntax of `generation_config`, `scheduler_config`, `pipeline_config`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.values import Rule, did_you_mean

# A quote counts only at the start of an item, so an apostrophe inside a word stays text.
_ITEM = re.compile(
    r"""\s*(?:"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)'|(?P<bare>(?![\s"'])[^,;]*))"""
    r'\s*(?P<end>[,;]|\Z)',
    re.DOTALL,
)
_KEY = re.compile(r'[\s,]*([^=,]*)(=?)')
_ESCAPES = {'n': '\n', 't': '\t', '"': '"', '\\': '\\'}


@dataclass(frozen=True)
class ListOf:
    """Values separated by semicolons."""

    item: Rule


def split_options(name: str, text: str) -> dict[str, list[str]]:
    """Return each key with the `;`-separated items of its value. A key's last use wins."""
    options: dict[str, list[str]] = {}
    position = 0
    while (start := _KEY.match(text, position)) and (start[1] or start[2]):
        key = start[1].strip()
        if not key or not start[2]:
            raise InputError(
                f'{name}: {start[0].strip(", ")!r} is not KEY=VALUE. '
                'Put a value that holds a comma in quotes.'
            )
        options[key] = []
        position = start.end()
        end = ';'
        while end == ';':
            item = _ITEM.match(text, position)
            if item is None:
                raise InputError(f'{name}: a quote in {key} is left open, or text follows it.')
            options[key].append(_unquoted(item))
            position = item.end()
            end = item['end']
    return options


def read_options(name: str, text: str, rules: Mapping[str, Rule | ListOf]) -> dict[str, Any]:
    """Return the typed options in `text`, whose keys must all be in `rules`."""
    options: dict[str, Any] = {}
    for key, items in split_options(name, text).items():
        rule = rules.get(key)
        if rule is None:
            raise InputError(f'{name} has no key {key!r}.{did_you_mean(key, rules)}')
        if isinstance(rule, ListOf):
            values = (rule.item.read(f'{name}: {key}', item) for item in items if item)
            options[key] = list(dict.fromkeys(values))
        else:
            options[key] = rule.read(f'{name}: {key}', ';'.join(items))
    return options


def _unquoted(item: re.Match[str]) -> str:
    if item['double'] is not None:
        return re.sub(r'\\(.)', lambda m: _ESCAPES.get(m[1], m[0]), item['double'])
    return item['bare'].strip() if item['single'] is None else item['single']
