"""Log lines that would otherwise come with every frame."""

import logging

_PERIOD = 10.0


class ThrottledLog:
    """Lets each kind of warning through once, or once in a while."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._said: dict[str, float] = {}

    def once(self, message: str) -> None:
        """Warn, unless these words were said before."""
        self.throttled(message, message, 0.0)

    def throttled(self, kind: str, message: str, now: float) -> None:
        """Warn, unless a warning of this kind was given in the last ten seconds."""
        if now - self._said.get(kind, now - 2 * _PERIOD) >= _PERIOD:
            self._said[kind] = now
            self._log.warning('%s', message)
