"""The backends by name. Each is imported only when it is used."""

from collections.abc import Callable

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.settings.fields import HTTP, LOCAL, Settings


def _local(settings: Settings) -> Backend:
    from vlm_genai_ros.backends.openvino_genai.backend import OpenVinoBackend

    return OpenVinoBackend(settings)


def _http(settings: Settings) -> Backend:
    from vlm_genai_ros.backends.openai_http.backend import HttpBackend

    return HttpBackend(settings)


BACKENDS: dict[str, Callable[[Settings], Backend]] = {LOCAL: _local, HTTP: _http}


def make_backend(settings: Settings) -> Backend:
    """Return the backend that the settings name, not yet loaded."""
    return BACKENDS[settings.backend](settings)
