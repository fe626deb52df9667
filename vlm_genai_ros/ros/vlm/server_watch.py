"""Looks whether the server is up, while the node asks it nothing by itself."""

import threading

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.settings.configuration import missing_for_backend
from vlm_genai_ros.settings.fields import HTTP, Settings

_PERIOD_SECONDS = 2.0


class ServerWatch:
    """Call `failure` now and then. It never waits, and gives what the latest look found."""

    def __init__(self) -> None:
        self._failure = ''
        self._timer: threading.Timer | None = None

    def failure(self, settings: Settings) -> str:
        """Return why the next question would fail, or nothing."""
        if settings.periodic or settings.backend != HTTP or missing_for_backend(settings):
            self._failure = ''
        elif not (self._timer and self._timer.is_alive()):
            self._timer = threading.Timer(
                _PERIOD_SECONDS * bool(self._timer), self._look, [settings]
            )
            self._timer.daemon = True
            self._timer.start()
        return self._failure

    def _look(self, settings: Settings) -> None:
        from vlm_genai_ros.backends.openai_http.model_list import why_unreachable

        try:
            self._failure = why_unreachable(settings)
        except Exception as error:
            self._failure = describe(error)
