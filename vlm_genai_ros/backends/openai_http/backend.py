"""The remote backend: any server with OpenAI's Chat Completions API."""

import json
import logging
import os
import threading
import time
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from vlm_genai_ros.backends.openai_http.connection import Connection
from vlm_genai_ros.backends.openai_http.failures import Refusal
from vlm_genai_ros.backends.openai_http.ollama import Sight
from vlm_genai_ros.backends.openai_http.reply import read_reply
from vlm_genai_ros.backends.openai_http.request import Dialect
from vlm_genai_ros.backends.openai_http.retries import RETRIES, Breaker, retry_delay
from vlm_genai_ros.backends.openai_http.thinking import Thinking
from vlm_genai_ros.core.errors import BackendError, ServerError
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.pipeline.answering.backend import EVEN, Reply, Request
from vlm_genai_ros.settings.endpoint import chat_url, check_key, origin
from vlm_genai_ros.settings.fields import HTTP, Settings
from vlm_genai_ros.settings.secrets import secrets_of, without_secrets

KEY_VARIABLE = 'VLM_HTTP_API_KEY'
# Stand-in keys such as "none" or "ollama" can be ordinary words of an answer.
_SHORTEST_SECRET_IN_ANSWERS, _SHORTEST_SECRET_IN_ERRORS = 12, 3
_log = logging.getLogger(__name__)


class HttpBackend:
    """One server. It raises `ServerError`, and pauses, only if the server itself is at fault."""

    name = HTTP
    verdict_tokens = 4
    threshold = EVEN

    def __init__(self, settings: Settings) -> None:
        self.model = settings.model_path
        self._url = chat_url(settings.http_server_url)
        self._origin = origin(self._url)
        self.identity = json.dumps([self._origin, urlsplit(self._url).path, self.model])
        self._key = _key_for(settings)
        self._dialect = Dialect(self.model, ThrottledLog(_log))
        self._thinking = Thinking(self.model)
        self._breaker = Breaker()
        self._open = False

    def load(self) -> None:
        """Set up the client. The server need not be up yet."""
        headers = _headers(self._url, self._key)
        self._connection = Connection(self._url, headers)
        self._sight = Sight(self._url, headers)
        self._open = True

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """Return None: the server resizes."""
        return None

    def concurrency(self, settings: Settings) -> int:
        """Return `http_concurrency`, or 1 while it is not known that the server is back."""
        return 1 if self._breaker.reason else settings.http_concurrency

    def pause(self) -> float:
        """Return the seconds until a failing server is tried again."""
        return self._breaker.remaining()

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer within `http_timeout`, retries included."""
        if self.pause():
            raise ServerError(f'{self._breaker.reason} It is being left alone for a moment.')
        started = time.monotonic()
        deadline = started + request.settings.http_timeout / 1000
        attempt = 0
        mended = None
        while True:
            body, presented_as = self._dialect.body(request)
            if mended and body == mended[0]:
                raise BackendError(str(mended[1]))
            if time.monotonic() + (held := self._breaker.held()) >= deadline and held:
                raise self._unavailable(f'{self._origin} asked us to wait {held:.0f} s.', held)
            cancel.wait(held)
            sent = time.monotonic()
            result = self._exchange(request, body, presented_as, started, deadline, cancel)
            if isinstance(result, Reply):
                self._breaker.succeed(sent)
                return self._dialect.stopped(request, self._thinking.tagged(result))
            if self._dialect.learn(body, result.status, result.words):
                mended = (body, result)
                continue
            if not result.is_the_servers:
                self._breaker.succeed(sent)
                raise BackendError(str(result))
            delay = retry_delay(attempt, result.delay)
            if not result.may_pass or attempt >= RETRIES or time.monotonic() + delay >= deadline:
                raise self._unavailable(str(result), result.delay)
            attempt += 1
            self._breaker.hold(result.delay)
            cancel.wait(delay)

    def close(self) -> None:
        """Close the connections."""
        if self._open:
            self._open = False
            self._connection.close()

    def _unavailable(self, failure: str, asked: float = 0.0) -> ServerError:
        self._breaker.fail(failure, asked)
        return ServerError(failure)

    def _exchange(
        self,
        request: Request,
        body: dict[str, Any],
        presented_as: str,
        started: float,
        deadline: float,
        cancel: threading.Event,
    ) -> Reply | Refusal:
        """Send once. Every reply passes through here, so this is where secrets are removed."""
        response = self._connection.send(json.dumps(body).encode(), deadline, cancel)
        via = self._connection.via
        if response is None:
            raise self._unavailable(
                f'Timeout: {self._origin}{via} gave no whole answer within http_timeout '
                f'({request.settings.http_timeout:g} ms).'
            )
        secrets = [self._key, *secrets_of(self._url, request.settings.http_extra_body)]
        seconds = time.monotonic() - started
        try:
            limit = body.get('max_tokens') or body.get('max_completion_tokens')
            result = read_reply(response.status, response.text, presented_as, seconds, limit)
        except BackendError as error:
            words = without_secrets(str(error), secrets, _SHORTEST_SECRET_IN_ERRORS)
            raise BackendError(words[:500]) from None
        if isinstance(result, Reply):
            if self._sight.was_blind(response.text, body.get('model', ''), deadline, cancel):
                raise self._unavailable(
                    'Ollama says that this model takes no pictures, so its answers are guesses. '
                    'Set model_path to a model with vision.'
                )
            text = without_secrets(result.text, secrets, _SHORTEST_SECRET_IN_ANSWERS)
            # Drop the tokens too, since the secret could be read from them.
            return result if text == result.text else replace(result, text=text, tokens=[])
        words = without_secrets(result.words, secrets, _SHORTEST_SECRET_IN_ERRORS)
        broke = 'insufficient_quota' in response.text
        return Refusal(result.status, words[:4000], response.asked_delay, broke, via)


def request_headers(settings: Settings) -> dict[str, str]:
    """Return the headers of a request to the server that the settings name."""
    return _headers(chat_url(settings.http_server_url), _key_for(settings))


def _headers(url: str, key: str) -> dict[str, str]:
    return {'Content-Type': 'application/json', **_credentials(url, key)}


def _key_for(settings: Settings) -> str:
    key = settings.http_api_key or os.environ.get(KEY_VARIABLE, '')
    if key and not settings.http_api_key:
        # Anyone on the ROS network can set the URL, and must not get the key that way.
        if origin(settings.http_server_url) != settings.startup_origin:
            _log.warning('%s is only sent to the server that was set at start-up.', KEY_VARIABLE)
            return ''
        check_key(key)
    return key.strip()


def _credentials(url: str, key: str) -> dict[str, str]:
    if not key:
        return {}
    parts = urlsplit(url)
    host = parts.hostname or ''
    azure = '.azure.' in host or '/openai/deployments/' in parts.path or 'api-version=' in url
    # Azure takes its keys in a header of its own, and Entra tokens, which are JWTs, as Bearer.
    if azure and not key.startswith('eyJ'):
        return {'api-key': key}
    return {'Authorization': f'Bearer {key}'}
