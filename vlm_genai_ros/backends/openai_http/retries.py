"""When to try a server again: within one request, and after requests have failed."""

import math
import random
import threading
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

RETRIES = 2
_FIRST_DELAY = 0.25
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_LONGEST_ASKED = 120.0


def asked_delay(headers: Mapping[str, str]) -> float:
    """Return the seconds that the server asks us to wait, or 0."""
    for name, unit in (('retry-after-ms', 0.001), ('retry-after', 1.0)):
        try:
            text = headers[name]
            is_date = text[:1].isalpha()
            delay = (
                parsedate_to_datetime(text).timestamp() - time.time() if is_date else float(text)
            )
        except (KeyError, ValueError, TypeError, OverflowError):
            continue
        return min(delay * unit, _LONGEST_ASKED) if delay > 0 else 0.0
    return 0.0


def retry_delay(attempt: int, asked: float) -> float:
    """Return the wait after a failed attempt. Jitter keeps a fleet from retrying in step."""
    return asked + _FIRST_DELAY * 2.0**attempt * random.uniform(0.5, 1)


class Breaker:
    """Leaves a failing server alone, for longer each time."""

    def __init__(self) -> None:
        self.reason = ''
        self._length = self._until = self._held_until = 0.0
        self._failed_at = -math.inf
        self._lock = threading.Lock()

    def remaining(self) -> float:
        """Return the seconds until the next request may go out."""
        return max(self._until - time.monotonic(), 0.0)

    def hold(self, asked: float) -> None:
        """Have all requests wait as long as the server asked of one. Nothing has failed yet."""
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + asked)

    def held(self) -> float:
        """Return the seconds that a request under way must wait before it is sent."""
        return max(self._held_until - time.monotonic(), 0.0)

    def fail(self, reason: str, asked: float = 0.0) -> None:
        """Start a pause. Requests that were in flight together count as one failure."""
        self.hold(asked)
        with self._lock:
            if not self.remaining():
                self._length = min(self._length * 2 or _FIRST_PAUSE, _LONGEST_PAUSE)
            self.reason = reason
            self._failed_at = time.monotonic()
            pause = max(self._length * random.uniform(0.75, 1), asked)
            self._until = max(self._until, self._failed_at + pause)

    def succeed(self, sent: float) -> None:
        """Start over with short pauses, if a request from after the last failure got through."""
        with self._lock:
            if sent > self._failed_at and not self.remaining():
                self.reason = ''
                self._length = 0.0
