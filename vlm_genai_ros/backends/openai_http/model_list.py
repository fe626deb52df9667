"""What a server's list of models tells at no cost: whether it is up, and its model's version."""

import hashlib
import json
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from vlm_genai_ros.backends.openai_http.backend import request_headers
from vlm_genai_ros.backends.openai_http.connection import Connection
from vlm_genai_ros.backends.openai_http.failures import Refusal
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.settings.endpoint import chat_url, origin
from vlm_genai_ros.settings.fields import Settings

_TIMEOUT_SECONDS, _DAY = 3.0, 86400
# vLLM makes up new permissions for each reply, and llama.cpp tells whether the model is loaded.
_ALWAYS_CHANGING = ('permission', 'status')


@dataclass(frozen=True)
class Probe:
    """Why a request to the server would fail now, or nothing."""

    failure: str = ''
    # The server is there, and may refuse only its list.
    is_refusal: bool = False


def probe(settings: Settings) -> Probe:
    """Ask for the list, to see whether the server is up. It need not have one."""
    with closing(_connect(settings)) as connection:
        response = connection.send(None, time.monotonic() + _TIMEOUT_SECONDS, threading.Event())
    if response is None:
        return Probe(f'{origin(settings.http_server_url)} does not respond.')
    if response.status in (401, 502, 503, 504):
        refusal = Refusal(response.status, HTTPStatus(response.status).phrase)
        return Probe(str(refusal), is_refusal=True)
    if response.status == HTTPStatus.OK and _is_ollamas_empty_list(response.text):
        failure = f'{origin(settings.http_server_url)} has no models. Pull or create one there.'
        return Probe(failure, is_refusal=True)
    return Probe() if response.status else Probe(response.text)


def model_revision(settings: Settings) -> str:
    """Return a hash of the model's entry in the list, or nothing if the server gives none."""
    with closing(_connect(settings)) as connection:
        entry = _entry(connection, settings.model_path)
        created = entry.get('created')
        # Some servers give the time of the request here, and others that of the model.
        if isinstance(created, int | float) and abs(created - time.time()) < _DAY:
            time.sleep(1.1)
            if _entry(connection, settings.model_path).get('created') != created:
                del entry['created']
    return hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest() * bool(entry)


def _is_ollamas_empty_list(text: str) -> bool:
    """Ollama's has null for its data. With `[]`, a server may still load a model on demand."""
    try:
        return json.loads(text)['data'] is None
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _connect(settings: Settings) -> Connection:
    url = urlsplit(chat_url(settings.http_server_url))
    path = url.path.removesuffix('chat/completions') + 'models'
    return Connection(urlunsplit((*url[:2], path, *url[3:])), request_headers(settings))


def _entry(connection: Connection, model: str) -> dict[str, Any]:
    try:
        response = connection.send(None, time.monotonic() + _TIMEOUT_SECONDS, threading.Event())
        listed = json.loads(response.text)['data'] if response else []
        own = [each for each in listed if each['id'] in (model, f'{model}:latest')]
        # A server with one model answers with it under any name.
        (entry,) = own[:1] or listed
        return {name: value for name, value in entry.items() if name not in _ALWAYS_CHANGING}
    except (BackendError, ValueError, LookupError, TypeError):
        return {}
