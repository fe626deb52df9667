"""What is secret in a server's settings, and how it is kept out of all that is written."""

import json
import re
from collections.abc import Callable, Iterable
from html.entities import codepoint2name
from typing import Any
from urllib.parse import unquote

from vlm_genai_ros.settings.endpoint import HIDDEN_KEY

# Azure's version is the one query value that is known not to be a key.
_QUERY_VALUE = re.compile(
    r'(?<![^&])(?!api-version=[\w.-]*(?:&|$))([\w.%\[\]-]+=(?![=&]|$))?([^&]+)'
)
_SECRET_NAME = re.compile(
    r'key|token(?!s|iz)|secret|passw|pwd|auth|credential|signature|cookie|header|bearer|jwt', re.I
)
_SECRET_VALUE = re.compile(r'^(?:sk-|Bearer )|(?<![^\W_])(?=[^\W_]*\d)[^\W_]{16}|://[^/\s]*[@?]')
# A part of the path that follows a word such as `key`, starts as keys do, or is long and random.
_IN_PATH = re.compile(
    r'(?:(?<=key/)|(?<=token/)|(?<=secret/))(?!v\d|chat/)[^/]+'
    r'|(?<=[^/]/)(?:sk-|hf_|(?=[^/]*?(?=[^\W_]*\d)[^\W_]{16})|(?=[\da-f-]{36}))[^/]+',
    re.IGNORECASE,
)


def shown_url(url: str) -> str:
    """Return the address without its query's values, and what in its path looks like a key."""
    base, mark, query = url.partition('?')
    return _IN_PATH.sub(HIDDEN_KEY, base) + mark + _QUERY_VALUE.sub(rf'\1{HIDDEN_KEY}', query)


def shown_body(text: str) -> str:
    """Return `http_extra_body` without its secrets. One that has none stays as it was typed."""
    body = json.loads(text or '{}')
    shown = _replaced(body, lambda secret: HIDDEN_KEY)
    return text if shown == body else json.dumps(shown, ensure_ascii=False)


def secrets_of(url: str, extra_body: str) -> list[str]:
    """Return all that `shown_url` and `shown_body` hide."""
    values = [match[2] for match in _QUERY_VALUE.finditer(url.strip().partition('?')[2])]
    values += _IN_PATH.findall(url.strip().partition('?')[0])
    found = [*values, *map(unquote, values)]
    _replaced(json.loads(extra_body or '{}'), found.append)
    return found + [secret.removeprefix('Bearer ') for secret in found]


def without_secrets(text: str, secrets: Iterable[str], shortest: int) -> str:
    """Hide the secrets of that length or more, however a URL, JSON or HTML has escaped them."""
    wanted = sorted({secret for secret in secrets if len(secret) >= shortest}, key=len)
    for secret in reversed(wanted):
        text = re.sub(''.join(map(_spellings, secret)), HIDDEN_KEY, text)
    return text


def _spellings(character: str) -> str:
    code = ord(character)
    percent = ''.join(f'%(?:25)?{byte:02x}' for byte in character.encode(errors='replace'))
    forms = [percent, rf'\\u{code:04x}', f'&#0*{code};', f'&#x0*{code:x};']
    forms += [f'&{codepoint2name[code]};'] if code in codepoint2name else []
    forms += [r'[ +]|%20|%2b'] if character in ' +' else []
    escapes = '' if character.isalnum() else r'\\{0,3}'
    return f'(?:(?i:{"|".join(forms)})|{escapes}{re.escape(character)})'


def _replaced(value: Any, replace: Callable[[str], Any], named: bool = False) -> Any:
    """Replace the text that is under a name such as `api_key`, or that looks like a key."""
    if isinstance(value, dict):
        return {
            name: _replaced(item, replace, named or bool(_SECRET_NAME.search(name)))
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_replaced(item, replace, named) for item in value]
    is_secret = isinstance(value, str) and value and (named or _SECRET_VALUE.search(value))
    return replace(value) if is_secret else value
