"""Removes secrets from all text that leaves the process: log, records, diagnostics, refusals."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.ros.messages import sendable
from vlm_genai_ros.settings.endpoint import HIDDEN_KEY
from vlm_genai_ros.settings.secrets import secrets_of, without_secrets

# Stand-in keys such as "none" are ordinary words. The backend hides those in a server's errors.
_SHORTEST, _SHORTEST_IN_ANSWERS = 8, 12
_KEPT = 256
# Earlier secrets stay in the list, since a backend that uses them may still be answering.
_secrets: tuple[str, ...] = (os.environ.get('VLM_HTTP_API_KEY', '').strip(),)


def learn_secrets(values: Mapping[str, Any]) -> None:
    """Hide the secrets in these parameters from now on, even if the values are then refused."""
    global _secrets
    names = ('http_api_key', 'http_server_url', 'http_extra_body')
    key, url, body = (str(values.get(name) or '') for name in names)
    found = [key.strip(), *secrets_of(url, '')]
    with suppress(ValueError, RecursionError):
        found += secrets_of('', body)
    known = dict.fromkeys(secret for secret in (*found, *_secrets) if secret != HIDDEN_KEY)
    _secrets = tuple(secret for secret in known if len(secret) >= _SHORTEST)[:_KEPT]


def shown(text: str) -> str:
    """Return a message without secrets, as a ROS string can hold it."""
    return sendable(_hidden(text, _SHORTEST) or '')


def shown_record(record: Record) -> Record:
    """Return the record without secrets in any of its free text."""
    if not any(_secrets):
        return record
    checks = {
        name: replace(entry, text=_hidden(entry.text), error=_hidden(entry.error, _SHORTEST))
        for name, entry in record.answers.items()
    }
    return replace(
        record,
        result=_hidden(record.result),
        prompt=_hidden(record.prompt),
        error=_hidden(record.error, _SHORTEST),
        checks=checks or None,
    )


def shown_json(record: Record) -> str:
    """Return the record's JSON, without secrets."""
    return shown_record(record).to_json()


def _hidden(text: str | None, shortest: int = _SHORTEST_IN_ANSWERS) -> str | None:
    return text and without_secrets(text, (s for s in _secrets if len(s) <= len(text)), shortest)
