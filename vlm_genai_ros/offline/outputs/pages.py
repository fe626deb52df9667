"""Renders a page as one file, with no script and nothing to fetch."""

import base64
import itertools
from collections.abc import Iterable
from typing import Any

import jinja2

_NAMED = {
    'red': '#e0322b', 'yellow': '#f2c200', 'amber': '#ffa000', 'orange': '#f57c00',
    'green': '#22a05a', 'blue': '#2b7de0', 'purple': '#9a55b5', 'pink': '#e07ba6',
    'brown': '#8a5a30', 'grey': '#8a93a0', 'gray': '#8a93a0', 'black': '#444444',
    'white': '#e8e8e8', 'yes': '#2b7de0', 'no': '#aeb9c8',
}  # fmt: skip
_OTHERS = ('#2b7de0', '#f57c00', '#16a3a3', '#9a55b5', '#8a5a30', '#e07ba6', '#7f9b1e', '#56b4e9')


def render_page(package: str, template: str, **values: Any) -> str:
    """Return a page. Every value is escaped, so a model's text and file names stay text."""
    loaders = [jinja2.PackageLoader(name, 'templates') for name in (package, __package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        'base64': lambda data: base64.b64encode(data).decode(),
        'percent': lambda x: 'n/a' if x is None else f'{100 * x:.1f}%',
        'figure': lambda x, unit='': 'n/a' if x is None else f'{x:.2f}{unit}',
        'signed': signed,
        'duration': duration,
    }
    environment.filters.update(filters)
    return environment.get_template(template).render(**values)


def colours_of(words: Iterable[str]) -> dict[str, str]:
    """Return a CSS colour for each word. One that names a colour gets that."""
    named = {word: _NAMED.get(word.casefold()) for word in words}
    spare = itertools.cycle([each for each in _OTHERS if each not in named.values()] or _OTHERS)
    return {word: colour or next(spare) for word, colour in named.items()}


def signed(difference: float) -> str:
    """Write a difference with its sign. Zero has none."""
    return f'{difference:+.2f}' if round(difference, 2) else '0.00'


def duration(seconds: float) -> str:
    """Write a length of time in the unit that suits it."""
    if seconds < 120:
        return f'{seconds:.3g} s'
    return f'{seconds / 60:.3g} min' if seconds < 7200 else f'{seconds / 3600:.1f} h'
