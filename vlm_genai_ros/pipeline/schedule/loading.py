"""Keeps one model answering while the next one loads."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.configuration import missing_for_backend
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.specs import Cost

_log = logging.getLogger(__name__)


class ModelHost:
    """Owns the backends. A replaced one is closed once no task uses it."""

    def __init__(self, make_backend: Callable[[Settings], Backend]) -> None:
        self.backend: Backend | None = None
        self.loading = False
        # Why the model that the settings ask for is not the one that answers.
        self.problem = ''
        self._make_backend = make_backend
        self._lock = threading.Lock()
        self._loader = threading.Lock()
        self._loaded: tuple[Any, ...] | None = None
        self._failed: tuple[Any, ...] | None = None
        self._wanted: Settings | None = None
        self._pending = False
        self._users: Counter[Backend] = Counter()
        self._retired: set[Backend] = set()

    @classmethod
    def holding(cls, backend: Backend) -> 'ModelHost':
        """Return a host for a model that the caller loads and closes."""
        host = cls(lambda settings: backend)
        host.backend = backend
        return host

    def want(self, settings: Settings) -> None:
        """Note the model to load. Wanting one that failed to load tries it again."""
        with self._lock:
            self._wanted = settings
            self.problem = ' '.join(missing_for_backend(settings))
            # A model that is loaded stays, when nothing needs it any more.
            is_there = self._loaded in (_key(settings), (*_key(settings)[:-1], False))
            self._pending = not self.problem and not is_there
            self.loading = self._pending

    def load(self) -> None:
        """Load the wanted model. This blocks, and sets `problem` if it fails."""
        with self._loader:
            with self._lock:
                settings = self._wanted
                pending = self._pending
                self._pending = False
            if settings and pending:
                self._load(settings)

    def load_first(self, original: Settings) -> None:
        """Block until a model is loaded, or none can be.

        If the settings were changed meanwhile to a model that fails, load that of `original`.
        """
        while self.loading:
            self.load()
        with self._loader:
            is_needed = self._wanted and not self.backend and not missing_for_backend(original)
            if is_needed and self._failed != _key(original):
                self._load(original)

    def unload(self) -> None:
        """Free the model, and want none."""
        with self._lock:
            self._wanted = None
            self._loaded = None
            self._failed = None
            self.problem = ''
            self._pending = self.loading = False
            self._replace(None)
        self._close_unused()

    @contextmanager
    def borrowed(self) -> Iterator[Backend | None]:
        """Lend the model, which stays open meanwhile."""
        with self._lock:
            backend = self.backend
            lent = Counter([backend] if backend else [])
            self._users += lent
        try:
            yield backend
        finally:
            with self._lock:
                self._users -= lent
            self._close_unused()

    def _load(self, settings: Settings) -> None:
        backend = None
        problem = ''
        try:
            backend = self._make_backend(settings)
            if not settings.defers_model:
                _log.info('Loading %s on %s.', backend.model, backend.name)
            backend.load()
        except Exception as error:
            problem = describe(error)
        with self._lock:
            is_wanted = self._wanted is not None and _key(self._wanted) == _key(settings)
            if is_wanted:
                self.problem = problem
                self._pending = False
                self.loading = False
            if problem:
                self._failed = _key(settings)
                kept = f' {self.backend.model} goes on answering.' if self.backend else ''
                _log.error('The model did not load. %s%s', problem, kept)
            # The first model is kept even if another is wanted by now, since that one may fail.
            elif backend and (is_wanted or (self._wanted and not self.backend)):
                waits = 'will be loaded if something needs it' if settings.defers_model else ''
                _log.info('%s %s.', backend.model, waits or 'is ready')
                self._replace(backend)
                self._loaded = _key(settings)
            if backend and backend is not self.backend:
                self._retired.add(backend)
        self._close_unused()

    def _replace(self, backend: Backend | None) -> None:
        if self.backend:
            self._retired.add(self.backend)
        self.backend = backend

    def _close_unused(self) -> None:
        with self._lock:
            unused = self._retired - self._users.keys()
            self._retired -= unused
        for backend in unused:
            backend.close()


def _key(settings: Settings) -> tuple[Any, ...]:
    return (*settings.values_costing(Cost.RELOAD), settings.defers_model)
