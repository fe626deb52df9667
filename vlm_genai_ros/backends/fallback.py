"""A server with a local model that stands in while the server does not answer."""

import logging
import math
import threading
import time

from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.core.errors import (
    BackendError,
    CancelledError,
    InputError,
    ServerError,
    describe,
)
from vlm_genai_ros.pipeline.answering.backend import Backend, HandOverError, Reply, Request
from vlm_genai_ros.settings.fields import Settings

# The server gets its work back after so many answers in a row, this many seconds apart.
_PROBES, _FIRST_GAP = 3, 1.0
# A server that fails again within so many seconds is tried half as often.
_RELAPSE, _LONGEST_GAP = 60.0, 32.0
_log = logging.getLogger(__name__)


class FallbackBackend:
    """Has the server's name. While the server is down, `generate` raises `HandOverError`.

    A background thread then retries the server, so that later jobs need not wait for a timeout.
    """

    def __init__(self, server: Backend, local: Backend) -> None:
        self.name = server.name
        self.model = server.model
        self.identity = server.identity
        self.verdict_tokens = server.verdict_tokens
        self.threshold = server.threshold
        # The server's last failure, while the local model stands in.
        self.fallback_reason = ''
        self._server = server
        self._local = _OneAtATime(local)
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._prober: threading.Thread | None = None
        self._gap = _FIRST_GAP
        self._handed_back = -math.inf

    def load(self) -> None:
        """Load both now, since a load would take longer than a timeout."""
        self._server.load()
        try:
            self._local.load()
        except Exception as error:
            raise fallback_error(error) from None

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """Return the server's."""
        return self._server.input_size(settings)

    def concurrency(self, settings: Settings) -> int:
        """Return that of the model that answers now."""
        return (self._local if self.fallback_reason else self._server).concurrency(settings)

    def pause(self) -> float:
        """Return 0: one of the two can always be asked."""
        return 0.0

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Return the server's answer. Hand the job over if the server fails, not the request."""
        if not (reason := self.fallback_reason):
            try:
                return self._server.generate(request, cancel)
            except ServerError as error:
                reason = str(error)
        with self._lock:
            self._latest = request
            if not self.fallback_reason:
                self._take_over(reason)
        raise HandOverError(reason, self._local)

    def close(self) -> None:
        """Stop trying the server, and free both."""
        self._closing.set()
        if self._prober:
            self._prober.join()
        self._server.close()
        self._local.close()

    def _take_over(self, reason: str) -> None:
        relapsed = time.monotonic() - self._handed_back < _RELAPSE
        self._gap = min(self._gap * 2, _LONGEST_GAP) if relapsed else _FIRST_GAP
        self.fallback_reason = reason
        _log.warning('%s %s answers until the server does.', reason, self._local.model)
        self._prober = threading.Thread(target=self._probe, name='probe', daemon=True)
        self._prober.start()

    def _probe(self) -> None:
        answers = 0
        while answers < _PROBES:
            if self._closing.wait(max(self._gap, self._server.pause())):
                return
            try:
                # Repeat a real request. An overloaded server might still answer a small test.
                self._server.generate(self._latest, self._closing)
            except CancelledError:
                return
            except ServerError as error:
                self.fallback_reason = str(error)
                answers = 0
                continue
            except BackendError as error:
                _log.debug('The server is there, and refuses only this request: %s', error)
            except Exception as error:
                _log.debug('The server could not be tried: %s', describe(error))
                continue
            answers += 1
        with self._lock:
            self.fallback_reason = ''
            self._handed_back = time.monotonic()
        _log.info('The server answers again.')


def fallback_error(error: Exception) -> InputError:
    """Return a failure of the local model, worded so that nobody looks for it in the server."""
    return InputError(f'local_fallback cannot use local_model_path: {describe(error)}')


class _OneAtATime(Wrapper):
    """Queues calls to the local model, since several jobs can fail at the server at once."""

    def __init__(self, inner: Backend) -> None:
        super().__init__(inner)
        self._busy = threading.Lock()

    def concurrency(self, settings: Settings) -> int:
        return 1

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        while not self._busy.acquire(timeout=0.05):
            if cancel.is_set():
                raise CancelledError('The inference was cancelled.')
        try:
            return self.inner.generate(request, cancel)
        finally:
            self._busy.release()
