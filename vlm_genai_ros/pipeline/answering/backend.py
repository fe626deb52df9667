"""The interface of a model, wherever it runs."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Settings

# The ways in which a generation ends well, under the names that servers give them.
_GOOD_ENDINGS = {
    **dict.fromkeys(('stop', 'eos', 'eos_token', 'end_turn', 'stop_sequence', 'complete'), 'stop'),
    **dict.fromkeys(('length', 'max_tokens', 'model_length'), 'length'),
}
# The threshold of a model that was never measured.
EVEN = 0.5


@dataclass(frozen=True)
class Request:
    """One text about some pictures. `times` are seconds from the first picture."""

    pictures: Sequence[Picture]
    times: Sequence[float]
    prompt: str
    generation: Mapping[str, Any]
    settings: Settings
    constraint: Constraint | None = None
    # Whether to fill in `Reply.tokens`.
    alternatives: bool = False
    # How many answers the prompt offers, so that `Reply.tokens` can have them all.
    candidates: int = 2

    @property
    def fps(self) -> float:
        """The mean rate of the pictures, or 0 if they span no time."""
        return (len(self.times) - 1) / self.times[-1] if self.times[-1] > 0 else 0.0


@dataclass(frozen=True)
class Reply:
    """A model's answer. What is not known is None or empty."""

    text: str
    presented_as: str = 'images'
    finish_reason: str | None = None
    confidence: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    # For each position, the probabilities of the likeliest tokens, the chosen one first.
    tokens: Sequence[Mapping[str, float]] = ()
    # Whether the server kept reasoning apart from the text.
    reasoned: bool = False


class Backend(Protocol):
    """A model. Making one is cheap and checks the settings; `load` does the slow part."""

    name: str
    model: str

    @property
    def identity(self) -> str:
        """A text that changes whenever the same request could get another answer."""

    @property
    def verdict_tokens(self) -> int:
        """The fewest tokens that show whether an answer is yes or no."""

    @property
    def threshold(self) -> float:
        """The probability that counts as yes, for a check that sets no `threshold`."""

    def load(self) -> None:
        """Get ready to answer at full speed."""

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """Return the width and height that pictures need so that none of them is cropped."""

    def concurrency(self, settings: Settings) -> int:
        """Return how many calls of `generate` may run at once."""

    def pause(self) -> float:
        """Return the seconds for which a failing server should be left alone.

        After a failure it is above 0 if the server failed, and 0 if only that request did.
        """

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer, or raise `BackendError`; soon after `cancel` is set, `CancelledError`."""

    def close(self) -> None:
        """Free the model. No call of `generate` is running."""


class HandOverError(BackendError):
    """A backend cannot answer now, and `fallback` is to answer the whole job in its place.

    It is an exception so that a cache around the backend stores nothing under the wrong model.
    """

    def __init__(self, reason: str, fallback: Backend) -> None:
        super().__init__(reason)
        self.fallback = fallback


def fallback_reason(backend: Backend | None) -> str:
    """Return the server's failure while the local model answers in its place, or else nothing."""
    return getattr(backend, 'fallback_reason', '')


def check_ending(reason: object) -> str | None:
    """Return `stop` or `length`, or None where no reason is given. Any other is a failure."""
    if reason in (None, ''):
        return None
    if ending := _GOOD_ENDINGS.get(str(reason).lower()):
        return ending
    raise BackendError(f'The generation did not end properly: its finish_reason is {reason!r}.')
