"""Looks whether the server is up, while the node asks it nothing by itself."""

import threading

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.settings.configuration import missing_for_backend
from vlm_genai_ros.settings.fields import HTTP, Settings

# Between two looks. An outage then shows within a few rounds of diagnostics.
_PERIOD_SECONDS = 2.0


class ServerWatch:
    """Call `failure` now and then. It never waits, and gives what the latest look found."""

    def __init__(self) -> None:
        self._server: _Server | None = None

    def failure(self, settings: Settings, answers: int) -> str:
        """Return why the next question would fail, or nothing. `answers` counts the good ones."""
        if settings.periodic or settings.backend != HTTP or missing_for_backend(settings):
            self._server = None
            return ''
        access = (settings.http_server_url, settings.http_api_key)
        if self._server is None or self._server.access != access:
            self._server = _Server(access)
        return self._server.failure(settings, answers)


class _Server:
    """What the looks at one address with one key have found."""

    def __init__(self, access: tuple[str, str]) -> None:
        self.access = access
        self._timer: threading.Timer | None = None
        self._answers = 0
        self._has_listed = False
        # The latest failure, whether it is a refusal, and the answers that had come before it.
        self._found = ('', False, 0)

    def failure(self, settings: Settings, answers: int) -> str:
        self._answers = answers
        if not (self._timer and self._timer.is_alive()):
            delay = _PERIOD_SECONDS if self._timer else 0.0
            self._timer = threading.Timer(delay, self._look, [settings])
            self._timer.daemon = True
            self._timer.start()
        failure, is_refusal, answers_before = self._found
        if answers > answers_before:
            return ''
        # A key may be allowed to chat and not to list. Such refusals then say nothing.
        if is_refusal and answers and not self._has_listed:
            return ''
        return failure

    def _look(self, settings: Settings) -> None:
        from vlm_genai_ros.backends.openai_http.model_list import Probe, probe

        answers_before = self._answers
        try:
            found = probe(settings)
        except Exception as error:
            found = Probe(describe(error))
        self._has_listed |= not found.failure
        self._found = (found.failure, found.is_refusal, answers_before)
