"""The failures that users read about. Each message names the cause and, if known, the fix."""


class InputError(ValueError):
    """A setting, file or argument cannot be used."""


class FrameError(ValueError):
    """A frame cannot be decoded."""


class BackendError(RuntimeError):
    """A model or server did not load, or did not answer."""


class ServerError(BackendError):
    """A server failed in a way that any other request would have met too."""


class CancelledError(BackendError):
    """An inference was stopped on purpose."""


def describe(error: BaseException) -> str:
    """Return our own errors as they are worded, and others with their type."""
    if isinstance(error, (InputError, FrameError, BackendError)):
        return str(error)
    return f'{type(error).__name__}: {error}'
