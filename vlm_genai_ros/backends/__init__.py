"""One folder a backend, named as the `backend` setting names it. Each is imported when used."""

import importlib

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.settings.fields import Settings


def make_backend(settings: Settings) -> Backend:
    """Return the backend that the settings name, not yet loaded."""
    folder = importlib.import_module(f'{__name__}.{settings.backend.replace("-", "_")}')
    return folder.make(settings)
