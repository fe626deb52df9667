"""A backend that is made and loaded only when something asks it."""

import threading
from collections.abc import Callable

from vlm_genai_ros.pipeline.answering.backend import EVEN, Backend, Reply, Request, fallback_reason
from vlm_genai_ros.settings.fields import DEFAULT_MODEL, Settings


class Deferred:
    """Stands in while only taught checks run. A question loads the model, and waits for it."""

    def __init__(self, settings: Settings, make: Callable[[Settings], Backend]) -> None:
        self.name = settings.backend
        self.model = settings.model_path or DEFAULT_MODEL
        self.identity = self.model
        self.verdict_tokens = 1
        self.threshold = EVEN
        self._settings = settings
        self._make = make
        self._inner: Backend | None = None
        self._lock = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        """Whether something has asked it."""
        return self._inner is not None

    @property
    def fallback_reason(self) -> str:
        """See `fallback_reason`."""
        return fallback_reason(self._inner)

    def load(self) -> None:
        """Do nothing yet."""

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """See `Backend`."""
        return self._loaded().input_size(settings)

    def concurrency(self, settings: Settings) -> int:
        """See `Backend`."""
        return self._inner.concurrency(settings) if self._inner else 1

    def pause(self) -> float:
        """See `Backend`."""
        return self._inner.pause() if self._inner else 0.0

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """See `Backend`."""
        return self._loaded().generate(request, cancel)

    def close(self) -> None:
        """See `Backend`."""
        if self._inner:
            self._inner.close()

    def _loaded(self) -> Backend:
        with self._lock:
            if self._inner is None:
                inner = self._make(self._settings)
                inner.load()
                self.identity = inner.identity
                self.threshold = inner.threshold
                self.verdict_tokens = inner.verdict_tokens
                self._inner = inner
            return self._inner
