"""Spells a schema's patterns in the few forms that Ollama and llama.cpp can compile.

Given another form, such as a shorthand for digits, Ollama crashes and llama.cpp drops the schema.
"""

import re
import string

# In JSON Schema, the shorthands for digits and for words cover only ASCII.
_FORBIDDEN = {'d': '0-9', 'w': 'A-Za-z0-9_', 's': r' \t\n\r'}
# These servers would put a tab or a line break into the string unescaped, which is no JSON.
_ALLOWED = _FORBIDDEN | {'s': ' '}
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
        return _brackets(piece[0]) if piece[0].startswith('[') else _escape(piece[0])

    return _PIECE.sub(plain, pattern)


def _brackets(text: str) -> str:
    shorthands = _FORBIDDEN if text.startswith('[^') else _ALLOWED

    def plain(escape: re.Match[str]) -> str:
        sign = escape[1]
        return f'\\x{ord(sign):02x}' if sign in _SIGNS else shorthands.get(sign, escape[0])

    has_no_plain_form = any(sign in 'DWS' for sign in _ESCAPE.findall(text))
    return text if has_no_plain_form else _ESCAPE.sub(plain, text)


def _escape(text: str) -> str:
    sign = text[1]
    if sign in _ALLOWED:
        return f'[{_ALLOWED[sign]}]'
    if sign in 'DWS':
        return f'[^{_FORBIDDEN[sign.lower()]}]'
    return sign if sign in _SIGNS and sign not in _SPECIAL else text
