"""What the core asks of a model, wherever it runs."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from vlm_genai_ros.core.pictures import Picture
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Settings


@dataclass(frozen=True)
class Request:
    """One text about some pictures. `times` are seconds from the first picture."""

    pictures: Sequence[Picture]
    times: Sequence[float]
    prompt: str
    generation: Mapping[str, Any]
    settings: Settings
    constraint: Constraint | None = None
    # Asks for `Reply.tokens`.
    alternatives: bool = False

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
    # Changes whenever the same request could get another answer.
    identity: str
    # The fewest tokens that show whether an answer is yes or no.
    verdict_tokens: int

    def load(self) -> None:
        """Get ready to answer at full speed."""

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """Return the width and height that pictures need so that none of them is cropped."""

    def concurrency(self, settings: Settings) -> int:
        """Return how many calls of `generate` may run at once."""

    def pause(self) -> float:
        """Return the seconds for which a failing server should be left alone."""

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer, or raise `BackendError`; soon after `cancel` is set, `CancelledError`."""

    def close(self) -> None:
        """Free the model. No call of `generate` is running."""
