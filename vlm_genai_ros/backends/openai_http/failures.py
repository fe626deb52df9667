"""What a server's refusal says, and whether it is about the server or about one request."""

import json
import re
from dataclasses import dataclass
from typing import Any

_LONGEST = 500
_WRONG_MODEL = (
    r'not a valid model|(invalid|unknown) model|model\b.{0,100}(not found|does not exist)'
)
_HINTS = {
    'at most \\d+ image': "Lower chunk_size, or raise the server's --limit-mm-per-prompt.",
    'could not finish the message': 'Raise max_new_tokens in generation_config.',
    '^HTTP 40[13](?!.*(flagged|moderation))': 'Check VLM_HTTP_API_KEY or http_api_key.',
    _WRONG_MODEL: 'Set model_path to a name that the server lists.',
    '^HTTP 404': 'Check model_path and http_server_url; most servers want /v1, and OVMS /v3.',
    '^HTTP 413': 'Lower max_image_size or chunk_size.',
    '^HTTP 3': 'Redirects are not followed: set http_server_url to the final address.',
    'context (length|size|window)': (
        "Lower chunk_size or max_image_size, or raise the server's context."
    ),
    'failed to parse input': 'If json_schema is set, check its patterns.',
    'grammar': 'Check the parameter grammar, or empty it.',
    'regex': 'Check the parameter regex, or empty it.',
    'response_format|json.schema': 'Check the parameter json_schema, or empty it.',
    r'\bstop(_?sequences)?\b': 'Check stop_strings in generation_config.',
}
_ABOUT_A_REQUEST = (400, 413, 415, 422)
# Some servers send the wrong status, so these words show whether the request or the server failed.
_REQUEST_WORDS = re.compile(
    r'flagged|moderation|context (length|size|window)|too long|grammar|schema|regex'
    r'|(load|decode|process|identify) (the )?image|failed to parse input',
    re.IGNORECASE,
)
_SERVER_WORDS = re.compile(
    f'api.?key|no models? (is |are )?loaded|{_WRONG_MODEL}',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Refusal:
    """A response that is no answer. `status` is 0 if none came, and 200 for a stray page."""

    status: int
    words: str
    # The seconds that the server asks us to wait.
    delay: float = 0.0
    out_of_credit: bool = False
    # The proxy, if there is one. The response may be its own.
    via: str = ''

    @property
    def is_the_servers(self) -> bool:
        """Whether any other request would have failed too."""
        if self.status in _ABOUT_A_REQUEST:
            return bool(_SERVER_WORDS.search(self.words[:_LONGEST]))
        return not (self.status in (403, 500) and _REQUEST_WORDS.search(self.words[:_LONGEST]))

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed in a moment."""
        passing = self.status in (0, 408, 409, 429) or (self.status >= 500 and self.status != 501)
        return passing and self.is_the_servers and not self.out_of_credit

    def __str__(self) -> str:
        """Return the server's words, with the fix where we know it."""
        words = self.words[:_LONGEST]
        if not self.status:
            return words
        if self.status // 100 == 2:
            return f'The reply{self.via} is not a chat completion: {words}'
        message = f'HTTP {self.status} from the server{self.via}: {words.rstrip(".")}.'
        hints = (hint for form, hint in _HINTS.items() if re.search(form, message, re.IGNORECASE))
        return f'{message} {next(hints, "")}'.strip()


def hidden_error(data: Any) -> tuple[int, str] | None:
    """Return the true status and the words of an error that a gateway put in a 200's body."""
    if not isinstance(data, dict):
        return None
    choices = data.get('choices')
    first = choices[0] if choices and isinstance(choices, list) else None
    error = data.get('error') or (first.get('error') if isinstance(first, dict) else None)
    if not error and choices:
        return None
    parts: list[Any] = [error, data]
    for part in parts:
        for key in ('code', 'status', 'status_code') if isinstance(part, dict) else ():
            if re.fullmatch('[45][0-9][0-9]', str(part.get(key))):
                return int(part[key]), _words(error or data)
    if not error:
        return None
    return 429 if re.search('rate.?limit', str(error), re.IGNORECASE) else 500, _words(error)


def server_words(text: str) -> str:
    """Return the message in an error body, whether that is JSON, HTML or plain text."""
    try:
        return _words(json.loads(text))
    except (ValueError, RecursionError):
        if title := re.search(r'<title[^<>]*>([^<]*)', text, re.IGNORECASE):
            return f'an HTML page titled {" ".join(title[1].split())!r}'
        return _words(re.sub(r'<[^<>]*>', ' ', text))


def _words(found: Any) -> str:
    found = found[0] if isinstance(found, list) and found else found
    cause = ''
    for key in ('error', 'message', 'detail'):
        # A gateway says only that its provider failed, and passes the reason on here.
        metadata = found.get('metadata') if isinstance(found, dict) else None
        if isinstance(metadata, dict) and (raw := metadata.get('raw')):
            cause = f': {server_words(raw) if isinstance(raw, str) else _words(raw)}'
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return (' '.join(str(found).split()) or 'no message') + cause
