"""What the offline verbs need of a backend, and the live node does not."""

import threading

from vlm_genai_ros.backends import make_backend, make_now
from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.core.errors import BackendError, InputError, describe
from vlm_genai_ros.pipeline.answering.backend import Backend, Reply, Request
from vlm_genai_ros.settings.fields import Settings

_FAILURES_WORTH_WAITING = 6


class OfflineBackend(Wrapper):
    """Loads on first use. Callers wait for their turn, and for a server that asks for a pause."""

    def __init__(self, settings: Settings, is_needed: bool = False) -> None:
        super().__init__(make_now(settings) if is_needed else make_backend(settings))
        self.load_error = ''
        self._loaded = False
        self._lock = threading.Lock()
        self._room = threading.Semaphore(self.inner.concurrency(settings))
        self._failures = 0

    def load(self) -> None:
        """Load once. A failure is bad input, and is raised on every call."""
        with self._lock:
            if not self._loaded and not self.load_error:
                try:
                    self.inner.load()
                    self._loaded = True
                except Exception as error:
                    self.load_error = describe(error)
        if self.load_error:
            raise InputError(self.load_error)

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer. A server that keeps failing is no longer waited for."""
        self.load()
        worth = _FAILURES_WORTH_WAITING * request.settings.http_concurrency
        with self._room:
            while self._failures < worth and self.pause() and not cancel.wait(self.pause()):
                continue
            try:
                reply = self.inner.generate(request, cancel)
            except BackendError:
                self._failures += self.pause() > 0
                raise
        self._failures = 0
        return reply


class TaskBackend(Wrapper):
    """Notes what one task asked. To the schedule, it always has room for so many tasks."""

    def __init__(self, inner: Backend, room: int = 1) -> None:
        super().__init__(inner)
        self.requests: list[Request] = []
        self._replies: list[Reply] = []
        self._room = room

    def concurrency(self, settings: Settings) -> int:
        """See `Backend`."""
        return self._room

    def pause(self) -> float:
        """See `Backend`."""
        return 0.0

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer, and take note."""
        self.requests.append(request)
        self._replies.append(self.inner.generate(request, cancel))
        return self._replies[-1]

    @property
    def model_seconds(self) -> float | None:
        """The model's time for the task, cached or not. None if a call failed or was not timed."""
        whole = [reply.metrics.get('generate_duration_mean', -1) for reply in self._replies]
        if len(self._replies) < len(self.requests) or min(whole, default=0) < 0:
            return None
        # Replies cached in different runs each paid for the vision pass that a task shares.
        vision = [reply.metrics.get('vision_encoding_duration_mean', 0) for reply in self._replies]
        return (sum(whole) - sum(vision) + max(vision, default=0)) / 1000
