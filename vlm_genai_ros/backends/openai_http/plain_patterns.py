"""Spells a schema's patterns in the few forms that Ollama and llama.cpp can compile.

Given another form, such as a shorthand for digits, Ollama crashes and llama.cpp drops the schema.
"""

import re
import string

# In JSON Schema, the shorthands for digits and for words cover only ASCII.
_SHORTHANDS = {'d': '0-9', 'w': 'A-Za-z0-9_', 's': r' \t\n\r'}
# Outside brackets, only these signs need their backslash.
_SPECIAL = '\\^$.|?*+()[]{}'
_SIGNS = string.punctuation + ' '
_PLAIN_GROUP = '(?:'
_ESCAPE = re.compile(r'\\(.)', re.DOTALL)
_PIECE = re.compile(r'\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?:', re.DOTALL)
_BACKREFERENCE = re.compile(r'\\[1-9]')


def spelled_out(pattern: str) -> str:
    """Return the pattern without shorthands and needless escapes, as far as it has such a form."""
    # One more numbered group would change what a backreference means.
    group = _PLAIN_GROUP if _BACKREFERENCE.search(pattern) else '('

    def plain(piece: re.Match[str]) -> str:
        if piece[0] == _PLAIN_GROUP:
            return group
        return _ESCAPE.sub(_in_brackets if piece[0].startswith('[') else _alone, piece[0])

    return _PIECE.sub(plain, pattern)


def _in_brackets(escape: re.Match[str]) -> str:
    sign = escape[1]
    if sign in _SIGNS:
        return f'\\x{ord(sign):02x}'
    return _SHORTHANDS.get(sign, escape[0])


def _alone(escape: re.Match[str]) -> str:
    sign = escape[1]
    if members := _SHORTHANDS.get(sign.lower()):
        return f'[^{members}]' if sign.isupper() else f'[{members}]'
    return sign if sign in _SIGNS and sign not in _SPECIAL else escape[0]
