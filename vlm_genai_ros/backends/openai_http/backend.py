"""The remote backend: any server with OpenAI's Chat Completions API."""

import asyncio
import concurrent.futures
import json
import logging
import os
import threading
import time
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlsplit

import httpx

from vlm_genai_ros.answering.backend import Reply, Request
from vlm_genai_ros.backends.openai_http.reply import http_failure, read_reply, server_words
from vlm_genai_ros.backends.openai_http.request import Dialect
from vlm_genai_ros.backends.openai_http.retries import (
    RETRIES,
    Breaker,
    asked_delay,
    is_transient,
    retry_delay,
)
from vlm_genai_ros.core.errors import BackendError, CancelledError
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.settings.endpoint import HIDDEN_KEY, chat_url, check_key, origin
from vlm_genai_ros.settings.fields import HTTP, MAX_CONCURRENCY, Settings

KEY_VARIABLE = 'VLM_HTTP_API_KEY'
MAX_REPLY_BYTES = 4 << 20
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Response:
    # 0 if the connection failed, and then `text` says how.
    status: int
    text: str
    asked_delay: float = 0.0


class HttpBackend:
    """Requests run on an event loop of their own, where a deadline can cut off any stage."""

    name = HTTP
    verdict_tokens = 4

    def __init__(self, settings: Settings) -> None:
        self.model = settings.model_path
        self._url = chat_url(settings.http_server_url)
        self._origin = origin(self._url)
        self.identity = json.dumps([self._origin, urlsplit(self._url).path, self.model])
        self._key = _key_for(settings)
        self._dialect = Dialect(self.model, ThrottledLog(_log))
        self._breaker = Breaker()
        self._thread: threading.Thread | None = None

    def load(self) -> None:
        """Set up the client. The server need not be up yet."""
        self._client = httpx.AsyncClient(
            headers={'Content-Type': 'application/json', **_credentials(self._url, self._key)},
            timeout=None,
            limits=httpx.Limits(max_keepalive_connections=MAX_CONCURRENCY, keepalive_expiry=60),
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name='http', daemon=True)
        self._thread.start()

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
            raise BackendError(f'{self._breaker.reason} It is being left alone for a moment.')
        started = time.monotonic()
        deadline = started + request.settings.http_timeout / 1000
        attempt, refused = 0, None
        while True:
            body, presented_as = self._dialect.body(request)
            if refused and body == refused[0]:
                raise BackendError(refused[1])
            response = self._post(json.dumps(body).encode(), deadline, cancel)
            if response is None:
                raise self._unavailable(
                    f'Timeout: {self._origin} gave no whole answer within http_timeout '
                    f'({request.settings.http_timeout:g} ms).'
                )
            if response.status // 100 == 2:
                self._breaker.succeed()
                return read_reply(response.text, presented_as, time.monotonic() - started)
            words = server_words(response.text)
            failure = http_failure(response.status, words) if response.status else response.text
            if self._dialect.learn(body, response.status, words):
                refused = (body, failure)
            elif response.status and not is_transient(response.status):
                # A wrong key or model fails every time, and is no better for being sent faster.
                lasting = response.status in (401, 403, 404)
                raise self._unavailable(failure) if lasting else BackendError(failure)
            else:
                delay = retry_delay(attempt, response.asked_delay)
                hopeless = 'insufficient_quota' in response.text
                if hopeless or attempt >= RETRIES or time.monotonic() + delay >= deadline:
                    raise self._unavailable(failure, response.asked_delay)
                attempt += 1
                cancel.wait(delay)

    def close(self) -> None:
        """Close the connections."""
        if self._thread:
            asyncio.run_coroutine_threadsafe(self._client.aclose(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._thread = None

    def _unavailable(self, failure: str, asked: float = 0.0) -> BackendError:
        self._breaker.fail(failure, asked)
        return BackendError(failure)

    def _post(self, content: bytes, deadline: float, cancel: threading.Event) -> _Response | None:
        """Return None at the deadline, with the connection closed."""
        if not cancel.is_set():
            future = asyncio.run_coroutine_threadsafe(self._exchange(content), self._loop)
            while not cancel.is_set() and (left := deadline - time.monotonic()) > 0:
                if concurrent.futures.wait([future], min(left, 0.05)).done:
                    response = future.result()
                    return replace(response, text=self._without_secrets(response))
            future.cancel()
        if cancel.is_set():
            raise CancelledError('The request was cancelled.')
        return None

    async def _exchange(self, content: bytes) -> _Response:
        data = bytearray()
        try:
            async with self._client.stream('POST', self._url, content=content) as response:
                async for piece in response.aiter_bytes():
                    data += piece
                    if len(data) > MAX_REPLY_BYTES:
                        raise BackendError(
                            f'The reply is too large: over {MAX_REPLY_BYTES} bytes.'
                        )
        except (httpx.HTTPError, OSError) as error:
            cause = str(error).rstrip('.') or type(error).__name__
            return _Response(0, f'The connection to the server {self._origin} failed: {cause}.')
        text = data.decode(errors='replace')
        return _Response(response.status_code, text, asked_delay(response.headers))

    def _without_secrets(self, response: _Response) -> str:
        """Remove the key from the server's words. Some repeat it when they refuse it."""
        query = parse_qsl(urlsplit(self._url).query)
        secrets = [self._key, *(value for name, value in query if name != 'api-version')]
        # Stand-in keys such as "none" or "ollama" can be ordinary words of an answer.
        shortest = 12 if response.status // 100 == 2 else 3
        text = response.text
        for secret in (secret for secret in secrets if len(secret) >= shortest):
            escaped = json.dumps(secret)[1:-1]
            for form in (secret, escaped, escaped.replace('/', '\\/')):
                text = text.replace(form, HIDDEN_KEY)
        return text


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
