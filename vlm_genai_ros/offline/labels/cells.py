"""Reads a label's time, answer, point and box from the text of their cells."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

from vlm_genai_ros.core.boxes import Box, Point
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.box_rules import fitted
from vlm_genai_ros.offline.labels.table import SIDES, plain
from vlm_genai_ros.settings.values import BOOLEANS

# Characters. No time is this long, and Python refuses to convert a huge number.
_LONGEST_TIME = 100
_MEANS_YES = BOOLEANS | {'y': True, 'n': False, '1.0': True, '0.0': False}
# A number with a mark between its thousands, such as 1,234.5 or 1 234.
_GROUPED = re.compile(r"\d{1,3}([,. '])\d{3}(?:(?!\1)[.,]\d+|(?<=[ ']\d{3}))")
# 1,234 is a little over one second in some countries, and twenty minutes in others.
_AMBIGUOUS = re.compile(r'[1-9]\d{0,2},\d{3}')
_TIME = re.compile(r'(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?(?: ?s)?')
# A share of the picture. Tools round, so a box may be this far outside, and is then clipped.
ROUNDING_SHARE = 0.005
# A side this large is no share that is a little off, so it must be in pixels.
_LEAST_PIXELS = 2


def read_seconds(column: str, text: str, has_decimal_comma: bool) -> float:
    """Return a time that is written as 65.5 or as 1:05.5."""
    if len(text) > _LONGEST_TIME:
        raise InputError(f'{column} is too long for a time.')
    if not has_decimal_comma and _AMBIGUOUS.fullmatch(text):
        raise InputError(f'{column} {text!r} is ambiguous. Write it with a decimal point or none.')
    grouped = _GROUPED.fullmatch(text)
    digits = text.replace(grouped[1], '') if grouped else text
    if match := _TIME.fullmatch(digits.lower().lstrip("+'").replace(',', '.')):
        hours, minutes, seconds, exponent = match.groups('')
        overflows = (minutes and float(seconds) >= 60) or (hours and int(minutes) >= 60)
        if not overflows:
            return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds + exponent)
    raise InputError(f'{column} must be seconds such as 65.5, or 1:05.5, not {text!r}.')


def read_answer(text: str, choices: Sequence[str]) -> str:
    """Return the answer as the check spells it. A check without choices has yes and no."""
    if choices:
        known = {plain(choice).casefold(): choice for choice in choices}
    else:
        known = {word: YES if is_yes else NO for word, is_yes in _MEANS_YES.items()}
    if text.casefold() not in known:
        raise InputError(f'the answer must be {" or ".join(choices or (YES, NO))}, not {text!r}.')
    return known[text.casefold()]


def read_point(x: str, y: str) -> Point | None:
    """Return the point, unless both cells are empty."""
    if not x and not y:
        return None
    with suppress(ValueError):
        point = (_share(x), _share(y))
        if all(0 <= share <= 1 for share in point):
            return point
    raise InputError(
        'x and y must both be inside the picture, as shares of it from 0 to 1 and not in pixels. '
        f'They are {x!r} and {y!r}.'
    )


def read_box(texts: Sequence[str]) -> Box | None:
    """Return the box with these four sides, unless all their cells are empty."""
    if not any(texts):
        return None
    if empty := [side for side, text in zip(SIDES, texts, strict=True) if not text]:
        raise InputError(
            f'the box has no {" and no ".join(empty)}. Fill in all four sides, or empty them all.'
        )
    box = tuple(map(_side, SIDES, texts))
    written = f'({", ".join(f"{side:g}" for side in box)})'
    if max(box) >= _LEAST_PIXELS:
        raise InputError(
            f'the box {written} seems to be in pixels. Divide left and right by the width of the '
            'picture, and top and bottom by its height. If these columns are no box, rename them.'
        )
    return fitted(box, ROUNDING_SHARE, written)


def _side(column: str, text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(share := _share(text)):
            return share
    raise InputError(
        f'{column} must be a share of the picture such as 0.25 or 25%, not {text!r}. '
        'If this column is no side of a box, rename it.'
    )


def _share(text: str) -> float:
    number = float(text.rstrip('% ').replace(',', '.'))
    return number / 100 if text.endswith('%') else number
