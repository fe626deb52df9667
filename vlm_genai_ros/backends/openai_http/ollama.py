"""Finds out whether Ollama drops the pictures, which it does silently for a text-only model."""

import json
import re
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit, urlunsplit

from vlm_genai_ros.backends.openai_http.connection import Connection

_SIGNATURE = re.compile(r'"system_fingerprint":\s*"fp_ollama"')
_CHAT_PATH = 'v1/chat/completions'
# Ollama only reads the header of the model's file for this.
_TIMEOUT_SECONDS = 3.0


class Sight:
    """Asks Ollama's own API about the model, until that no longer calls it text-only."""

    def __init__(self, chat_url: str, headers: dict[str, str]) -> None:
        parts = urlsplit(chat_url)
        path = parts.path.removesuffix(_CHAT_PATH) + 'api/show'
        self._url = urlunsplit(parts._replace(path=path))
        self._headers = headers
        # Under any other path, a gateway has passed Ollama's reply on.
        self._may_be_blind = parts.path.endswith(_CHAT_PATH)

    def was_blind(self, reply: str, model: str, deadline: float, cancel: threading.Event) -> bool:
        """Say whether this is a reply of Ollama, from a model that it gives no pictures."""
        if not (self._may_be_blind and _SIGNATURE.search(reply)):
            return False
        question = json.dumps({'model': model}).encode()
        deadline = min(deadline, time.monotonic() + _TIMEOUT_SECONDS)
        with closing(Connection(self._url, self._headers)) as connection:
            response = connection.send(question, deadline, cancel)
        if response is None or not response.status:
            return False
        self._may_be_blind = _is_text_only(response.text)
        return self._may_be_blind


def _is_text_only(description: str) -> bool:
    try:
        return 'vision' not in json.loads(description)['capabilities']
    except (ValueError, LookupError, TypeError, RecursionError):
        # A proxy may hide this part of the API.
        return False
