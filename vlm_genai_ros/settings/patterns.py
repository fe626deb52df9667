"""Users' regular expressions, compiled and matched within bounds."""

import re
from functools import lru_cache

import regex

MAX_PATTERN = 16384
# The library writes each counted repeat out in full.
MAX_WRITTEN_OUT = 100_000
_PIECE = re.compile(
    r'\\.|\(\?#[^)]*\)|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\s*(\d+)[\d,\s]*\}|.', re.DOTALL
)


@lru_cache(maxsize=64)
def compiled(text: str) -> 'regex.Pattern[str]':
    """Return a pattern whose methods take a `timeout`. Every fault is a `ValueError`."""
    if len(text) > MAX_PATTERN:
        raise ValueError(f'it has over {MAX_PATTERN} characters')
    try:
        # Python's own syntax is the documented one, and what servers share.
        re.compile(text)
        if _written_out(text) > MAX_WRITTEN_OUT:
            raise ValueError(f'its counted repeats come to over {MAX_WRITTEN_OUT} characters')
        return regex.compile(text)
    except (re.error, regex.error, OverflowError) as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError('it is nested too deeply') from None


def _written_out(text: str) -> int:
    sizes, last = [0], 0
    for piece in _PIECE.finditer(text):
        if piece[0] == '(':
            sizes.append(0)
            continue
        # A repeat reaches across a comment, and across a space in a verbose pattern.
        if piece[0].isspace() or piece[0].startswith('(?#'):
            last = max(last, 1)
            continue
        if piece[1]:
            sizes[-1] += last * max(int(piece[1]) - 1, 0)
        else:
            last = sizes.pop() if piece[0] == ')' and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)
