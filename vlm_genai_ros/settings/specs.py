"""What a setting is, and the limits that several of them share."""

import enum
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.settings.values import Rule

MAX_CHOICES = 8
_TOKEN = r'(?!\w*__)[A-Za-z][A-Za-z0-9_]*'


class Cost(enum.Enum):
    """What a change sets off."""

    NEXT = 'next inference'
    CHUNK = 'restarts the chunk'
    SUBSCRIBE = 'resubscribes'
    RELOAD = 'reloads'
    START = 'next start'


@dataclass(frozen=True)
class Spec:
    """One setting. With `is_list`, the rule is for each item."""

    default: Any
    help: str
    rule: Rule
    cost: Cost = Cost.NEXT
    check: Callable[[Any], object] | None = None
    is_list: bool = False
    # For a list: what it is in words, and a check of the whole.
    list_of: str = 'names'
    check_list: Callable[[Any], object] | None = None


def check_name(name: str) -> None:
    """Refuse a camera's or check's name that cannot be part of a topic."""
    if not re.fullmatch(_TOKEN, name):
        raise InputError(
            f'{name!r} is not a usable name. Start with a letter, and use only letters, digits '
            'and single underscores.'
        )


def check_choices(choices: Sequence[str]) -> None:
    """Refuse a list of answers that a state could not tell apart."""
    words = {choice.casefold() for choice in choices}
    if not 2 <= len(choices) <= MAX_CHOICES or len(words) < len(choices):
        raise InputError(f'choices must be 2 to {MAX_CHOICES} different answers, or empty.')
    if UNKNOWN in words:
        raise InputError(f'{UNKNOWN} cannot be one of the choices: it stands for no answer.')
    if not all(0 < len(choice) <= 100 and choice.isprintable() for choice in choices):
        raise InputError('Each of the choices must be one line of 1 to 100 characters.')


def check_region(region: Sequence[float]) -> None:
    """Refuse anything but a rectangle inside the picture."""
    left, top, right, bottom = region if len(region) == 4 else (0,) * 4
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise InputError(
            'region must be [left, top, right, bottom] as shares of the picture, from 0.0 to 1.0, '
            f'with left below right and top below bottom, not {list(region)}.'
        )


def check_topic(topic: str) -> None:
    """Refuse what ROS would not take as a topic's name."""
    token = r'(?!\w*__)[A-Za-z_][A-Za-z0-9_]*'
    if len(topic) > 200 or not re.fullmatch(rf'(~?/)?{token}(/{token})*', topic):
        raise InputError(f'{topic!r} is not a topic name, such as /front/image_raw.')


def setting(default: Any, text: str, rule: Rule | None = None, **more: Any) -> Any:
    """Return a dataclass field that is a parameter."""
    is_list = isinstance(default, tuple)
    rule = rule or Rule(str if is_list else type(default))
    spec = Spec(default, text, rule, is_list=is_list, **more)
    return field(default=default, metadata={'spec': spec}, repr=False)


RATE = Rule(float, low=0)
TRANSPORT = Rule(str, choices=('raw', 'compressed', 'ffmpeg', 'foxglove'))
ROTATION = Rule(int, choices=(0, 90, 180, 270))


def specs_of(group: type) -> dict[str, Spec]:
    """Return the parameters of one of the settings classes."""
    return {f.name: f.metadata['spec'] for f in fields(group) if 'spec' in f.metadata}
