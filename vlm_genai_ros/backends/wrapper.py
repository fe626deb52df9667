"""The base of a backend that wraps another."""

import threading

from vlm_genai_ros.pipeline.answering.backend import Backend, Reply, Request, fallback_reason
from vlm_genai_ros.settings.fields import Settings


class Wrapper:
    """Passes everything on."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner
        self.name = inner.name
        self.model = inner.model

    # A model that is loaded on first use knows these three only from then on.

    @property
    def identity(self) -> str:
        """See `Backend`."""
        return self.inner.identity

    @property
    def verdict_tokens(self) -> int:
        """See `Backend`."""
        return self.inner.verdict_tokens

    @property
    def threshold(self) -> float:
        """See `Backend`."""
        return self.inner.threshold

    @property
    def fallback_reason(self) -> str:
        """See `fallback_reason`."""
        return fallback_reason(self.inner)

    def load(self) -> None:
        """See `Backend`."""
        self.inner.load()

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """See `Backend`."""
        return self.inner.input_size(settings)

    def concurrency(self, settings: Settings) -> int:
        """See `Backend`."""
        return self.inner.concurrency(settings)

    def pause(self) -> float:
        """See `Backend`."""
        return self.inner.pause()

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """See `Backend`."""
        return self.inner.generate(request, cancel)

    def close(self) -> None:
        """See `Backend`."""
        self.inner.close()
