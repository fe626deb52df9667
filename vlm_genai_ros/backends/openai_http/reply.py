"""Reads Chat Completions replies and errors, in the forms that real servers give them."""

import json
import math
import re
from typing import Any

from vlm_genai_ros.answering.backend import Reply
from vlm_genai_ros.core.errors import BackendError

# Servers send -9999 in place of a log-probability that they do not have.
_NO_LOGPROB = -9000
_HINTS = {
    'at most \\d+ image': "Lower chunk_size, or raise the server's --limit-mm-per-prompt.",
    '^HTTP 40[13]': 'Check VLM_HTTP_API_KEY or http_api_key.',
    '^HTTP 404': 'Check model_path and http_server_url; most servers want /v1, and OVMS /v3.',
    '^HTTP 413': 'Lower max_image_size or chunk_size.',
    '^HTTP 3': 'Redirects are not followed: set http_server_url to the final address.',
}


def server_words(text: str) -> str:
    """Return the message in an error body, whether that is JSON, HTML or plain text."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        if title := re.search(r'<title[^>]*>([^<]*)', text, re.IGNORECASE):
            return f'an HTML page titled {" ".join(title[1].split())[:200]!r}'
        found = re.sub(r'<[^<>]*>', ' ', text)
    for key in ('error', 'message', 'detail'):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return ' '.join(str(found).split())[:500] or 'no message'


def http_failure(status: int, words: str) -> str:
    """Return the server's refusal, with the fix where we know it."""
    message = f'HTTP {status} from the server: {words.rstrip(".")}.'
    hints = (hint for form, hint in _HINTS.items() if re.search(form, message, re.IGNORECASE))
    return f'{message} {next(hints, "")}'.strip()


def read_reply(text: str, presented_as: str, seconds: float) -> Reply:
    """Return the first choice of a successful response."""
    try:
        data = json.loads(text)
        choice = data['choices'][0]
        message = choice['message']
        refusal, content = message.get('refusal'), message.get('content') or ''
        if isinstance(content, list):
            content = ''.join(part['text'] for part in content if part.get('type') == 'text')
        if not isinstance(content, str):
            raise TypeError(content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BackendError(f'The reply is not a chat completion: {server_words(text)}') from None
    reason = choice.get('finish_reason')
    if refusal or reason == 'content_filter':
        raise BackendError(f'The server refused to answer: {str(refusal or reason)[:500]}')
    confidence, tokens = _probabilities(choice)
    return Reply(
        content,
        presented_as,
        reason if isinstance(reason, str) else None,
        confidence,
        _metrics(data.get('usage'), seconds),
        tokens,
        bool(message.get('reasoning') or message.get('reasoning_content')),
    )


def _probabilities(choice: Any) -> tuple[float | None, list[dict[str, float]]]:
    try:
        places = choice['logprobs']['content']
        chosen = [min(float(place['logprob']), 0) for place in places]
        tokens = [
            {
                str(option['token']): math.exp(min(option['logprob'], 0))
                for option in (place, *(place.get('top_logprobs') or ()))
                if math.isfinite(option['logprob'])
            }
            for place in places
        ]
    except (LookupError, TypeError, ValueError):
        return None, []
    if not chosen or not all(value > _NO_LOGPROB for value in chosen):
        return None, []
    return math.exp(sum(chosen) / len(chosen)), tokens


def _metrics(usage: Any, seconds: float) -> dict[str, float]:
    usage = usage if isinstance(usage, dict) else {}
    names = {'num_generated_tokens': 'completion_tokens', 'num_input_tokens': 'prompt_tokens'}
    metrics = {ours: usage[its] for ours, its in names.items() if isinstance(usage.get(its), int)}
    return metrics | {'generate_duration_mean': seconds * 1000, 'generate_duration_std': 0.0}
