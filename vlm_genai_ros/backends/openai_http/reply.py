"""Reads Chat Completions replies, in the forms that real servers give them."""

import json
import math
from typing import Any

from vlm_genai_ros.backends.openai_http.failures import Refusal, hidden_error, server_words
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.pipeline.answering.backend import Reply, check_ending

# Servers send -9999 in place of a log-probability that they do not have.
_NO_LOGPROB = -9000
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def read_reply(
    status: int, text: str, presented_as: str, seconds: float, token_limit: int | None
) -> Reply | Refusal:
    """Return the first choice, or why there is none. One that is no answer is a `BackendError`."""
    if status // 100 != 2:
        return Refusal(status, server_words(text) if status else text)
    try:
        data = json.loads(text)
        if error := hidden_error(data):
            return Refusal(*error)
        if data['choices'] == []:
            # OpenVINO Model Server sends this for an empty text.
            raise BackendError('The model gave no text.')
        choice = data['choices'][0]
        message = choice['message']
        refusal = message.get('refusal')
        content = message.get('content') or ''
        if isinstance(content, list):
            content = ''.join(part['text'] for part in content if part.get('type') == 'text')
        if not isinstance(content, str):
            raise TypeError(content)
    except _MALFORMED:
        return Refusal(status, server_words(text))
    reason = choice.get('finish_reason')
    if refusal or reason == 'content_filter':
        raise BackendError(f'The server refused to answer: {refusal or reason}')
    confidence, tokens = _probabilities(choice)
    metrics = _metrics(data.get('usage'), seconds)
    if (
        not reason
        and token_limit
        and metrics.get('num_generated_tokens', len(tokens)) >= token_limit
    ):
        reason = 'length'
    return Reply(
        content,
        presented_as,
        check_ending(reason),
        confidence,
        metrics,
        tokens,
        bool(message.get('reasoning') or message.get('reasoning_content')),
    )


def _probabilities(choice: Any) -> tuple[float | None, list[dict[str, float]]]:
    try:
        places = choice['logprobs']['content']
        chosen = [float(place['logprob']) for place in places]
        tokens = [_likeliest(place) for place in places]
    except _MALFORMED:
        return None, []
    if not chosen or not all(_NO_LOGPROB < value < math.inf for value in chosen):
        return None, []
    return math.exp(sum(min(value, 0) for value in chosen) / len(chosen)), tokens


def _likeliest(place: Any) -> dict[str, float]:
    """Return each text's probability, the chosen one first. Several tokens can have one text."""
    options = list(place.get('top_logprobs') or ())
    # Most servers list the chosen token again, and it must count once.
    is_listed = any(
        each['token'] == place['token'] and abs(each['logprob'] - place['logprob']) < 0.01
        for each in options
    )
    found = {str(place['token']): 0.0}
    for each in options if is_listed else (place, *options):
        if math.isfinite(each['logprob']):
            text = str(each['token'])
            found[text] = min(found.get(text, 0.0) + math.exp(min(each['logprob'], 0)), 1.0)
    return found


def _metrics(usage: Any, seconds: float) -> dict[str, float]:
    usage = usage if isinstance(usage, dict) else {}
    names = {'num_generated_tokens': 'completion_tokens', 'num_input_tokens': 'prompt_tokens'}
    counts: dict[str, Any] = {ours: usage.get(its) for ours, its in names.items()}
    metrics = {name: n for name, n in counts.items() if type(n) is int and n >= 0}
    return metrics | {'generate_duration_mean': seconds * 1000, 'generate_duration_std': 0.0}
