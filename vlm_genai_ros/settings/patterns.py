"""Users' regular expressions, compiled and matched within bounds."""

import re
from functools import lru_cache

import regex

MAX_PATTERN = 16384
# The regex library expands a counted repeat such as a{999}, so nested ones would fill the memory.
MAX_EXPANDED = 100_000
_TOKEN = re.compile(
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
        if _expanded_size(text) > MAX_EXPANDED:
            raise ValueError(f'its counted repeats come to over {MAX_EXPANDED} characters')
        return regex.compile(text)
    except (re.error, regex.error, OverflowError) as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError('it is nested too deeply') from None


def _expanded_size(text: str) -> int:
    sizes = [0]
    last = 0
    for token in _TOKEN.finditer(text):
        if token[0] == '(':
            sizes.append(0)
            continue
        # A repeat reaches across a comment, and across a space in a verbose pattern.
        if token[0].isspace() or token[0].startswith('(?#'):
            last = max(last, 1)
            continue
        if token[1]:
            sizes[-1] += last * max(int(token[1]) - 1, 0)
        else:
            last = sizes.pop() if token[0] == ')' and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)
