"""Server addresses as people paste them."""

import re
from urllib.parse import urlsplit, urlunsplit

from vlm_genai_ros.core.errors import InputError

# What a parameter shows in place of a key, so that neither a dump nor a bag holds one.
HIDDEN_KEY = '<hidden>'
_PATH = '/chat/completions'


def chat_url(base: str) -> str:
    """Return the Chat Completions address for a base URL, keeping its query string."""
    # Messages never repeat the address, which may hold a secret.
    try:
        parts = urlsplit(base.strip())
        usable = parts.scheme in ('http', 'https') and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r'[\s\x00-\x1f]', base.strip()):
        raise InputError('http_server_url must look like http://localhost:8000/v1.')
    if parts.username is not None:
        raise InputError('http_server_url must not hold a password. Use VLM_HTTP_API_KEY.')
    path = parts.path.rstrip('/') or '/v1'
    path = path if path.endswith(_PATH) else path + _PATH
    return urlunsplit((parts.scheme, parts.netloc, path, parts.query, ''))


def origin(url: str) -> str:
    """Return the scheme, host and port: the party that a key is given to."""
    parts = urlsplit(url.strip())
    return f'{parts.scheme}://{parts.netloc}'.lower()


def check_key(key: str) -> None:
    """Refuse a key that cannot go into a header, without showing it."""
    if not re.fullmatch(r'[!-~]*', key.strip()):
        raise InputError('The API key holds a space, a line break or a non-ASCII character.')
