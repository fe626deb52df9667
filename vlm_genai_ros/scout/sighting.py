"""One place in a picture at which a head may have found its thing."""

import math
from dataclasses import dataclass

from vlm_genai_ros.core.boxes import Box


@dataclass(frozen=True)
class Sighting:
    """From a `logit` of 0 on, it is likelier there than not. A close look must hold `extent`."""

    logit: float
    box: Box
    extent: Box
    # What it looks like, with unit length. An unlikely place has none.
    appearance: tuple[float, ...] = ()

    @property
    def probability(self) -> float:
        """The probability that it is the thing."""
        return (1 + math.tanh(self.logit / 2)) / 2
