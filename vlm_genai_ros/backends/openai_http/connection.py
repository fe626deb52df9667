"""Posts to one server, on an event loop of its own, where a deadline can cut off any stage."""

import asyncio
import concurrent.futures
import ipaddress
import logging
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from vlm_genai_ros.backends.openai_http.retries import asked_delay
from vlm_genai_ros.core.errors import BackendError, CancelledError, InputError
from vlm_genai_ros.settings.endpoint import origin
from vlm_genai_ros.settings.fields import MAX_CONCURRENCY
from vlm_genai_ros.settings.secrets import shown_url

MAX_REPLY_BYTES = 4 << 20


@dataclass(frozen=True)
class Response:
    """`status` is 0 if the connection failed, and then `text` says how."""

    status: int
    text: str
    asked_delay: float = 0.0


class Connection:
    """Open from the start. `via` names the proxy for a message, if there is one."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url = url
        variable, proxy = _proxy_for(url)
        shown = re.sub('://.*@', '://', proxy).rstrip('/')
        self.via = f' through the proxy {shown} ({variable})' if proxy else ''
        limits = httpx.Limits(max_keepalive_connections=MAX_CONCURRENCY, keepalive_expiry=60)
        try:
            # Given a transport, httpx leaves the environment's other proxies alone.
            transport = httpx.AsyncHTTPTransport(
                limits=limits, proxy=httpx.Proxy(proxy) if proxy else None
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            if not proxy:
                raise
            raise InputError(
                f'Cannot reach {origin(url)}{self.via}. A proxy must start with http://, https:// '
                "or, after pip install 'httpx[socks]', socks5://. NO_PROXY exempts a server."
            ) from None
        logging.getLogger('httpx').addFilter(_hide_query)
        self._client = httpx.AsyncClient(headers=headers, timeout=None, transport=transport)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name='http', daemon=True)
        self._thread.start()

    def send(
        self, content: bytes | None, deadline: float, cancel: threading.Event
    ) -> Response | None:
        """POST the content, or else GET. At the deadline, close the connection and return None."""
        if not cancel.is_set():
            future = asyncio.run_coroutine_threadsafe(self._exchange(content), self._loop)
            while not cancel.is_set() and (left := deadline - time.monotonic()) > 0:
                if concurrent.futures.wait([future], min(left, 0.05)).done:
                    return future.result()
            future.cancel()
        if cancel.is_set():
            raise CancelledError('The request was cancelled.')
        return None

    def close(self) -> None:
        """Close the sockets, and end the loop."""
        # Ubuntu 22.04's httpx closes all, and then complains of a request that was cancelled.
        with suppress(RuntimeError):
            asyncio.run_coroutine_threadsafe(self._client.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _exchange(self, content: bytes | None) -> Response:
        data = bytearray()
        method = 'GET' if content is None else 'POST'
        try:
            async with self._client.stream(method, self._url, content=content) as response:
                async for piece in response.aiter_bytes():
                    data += piece
                    if len(data) > MAX_REPLY_BYTES:
                        raise BackendError(
                            f'The reply is too large: over {MAX_REPLY_BYTES} bytes.'
                        )
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = str(error).rstrip('.') or type(error).__name__
            server = origin(self._url) + self.via
            return Response(0, f'The connection to the server {server} failed: {cause}.')
        text = data.decode(errors='replace')
        return Response(response.status_code, text, asked_delay(response.headers))


def _proxy_for(url: str) -> tuple[str, str]:
    """Return the variable that sets a proxy for this address, and that proxy, or nothing."""
    parts = urlsplit(url)
    proxies = getproxies()
    host = parts.hostname or ''
    scheme = next((scheme for scheme in (parts.scheme, 'all') if proxies.get(scheme)), None)
    if not scheme or _is_this_machine(host) or proxy_bypass(parts.netloc) or proxy_bypass(host):
        return '', ''
    proxy = proxies[scheme]
    return f'{scheme.upper()}_PROXY', proxy if '://' in proxy else f'http://{proxy}'


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix('::ffff:'))
    except ValueError:
        return f'.{host}'.rstrip('.').endswith('.localhost')
    return address.is_loopback or address.is_unspecified


def _hide_query(record: logging.LogRecord) -> bool:
    """Keep keys out of the line that httpx logs for each request."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            shown_url(str(each)) if isinstance(each, httpx.URL) else each for each in record.args
        )
    return True
