"""One folder a backend, named as the `backend` setting names it. Each is imported when used."""

import importlib
from dataclasses import replace

from vlm_genai_ros.backends.deferred import Deferred
from vlm_genai_ros.backends.fallback import FallbackBackend, fallback_error
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.fields import LOCAL, Settings


def make_backend(settings: Settings) -> Backend:
    """Return the backend that the settings name, not yet loaded."""
    return Deferred(settings, make_now) if settings.defers_model else make_now(settings)


def make_now(settings: Settings) -> Backend:
    """Return that backend, or refuse a model that is not there, even if nothing needs it yet."""
    folder = importlib.import_module(f'{__name__}.{settings.backend.replace("-", "_")}')
    backend: Backend = folder.make(settings)
    if not settings.local_fallback or settings.backend == LOCAL:
        return backend
    try:
        local = make_now(fallback_settings(settings))
    except InputError as error:
        raise fallback_error(error) from None
    return FallbackBackend(backend, local)


def fallback_settings(settings: Settings) -> Settings:
    """Return the settings of the local model that stands in for the server."""
    return replace(settings, backend=LOCAL, model_path=settings.local_model_path)
