"""How often the model agrees with the scout, on frames that the scout was sure of."""

from collections import deque
from dataclasses import dataclass

_KEPT, _ENOUGH, _LOW = 30, 8, 0.7


@dataclass(frozen=True)
class Agreement:
    """A check's latest audits."""

    audits: int
    share: float

    @property
    def is_low(self) -> bool:
        """Whether there are enough audits to tell, and too many of them disagree."""
        return self.audits >= _ENOUGH and self.share < _LOW


class Audits:
    """The latest audits of one camera's taught checks."""

    def __init__(self) -> None:
        self._agreed: dict[str, deque[bool]] = {}

    def add(self, check: str, agreed: bool) -> None:
        """Count an audit."""
        self._agreed.setdefault(check, deque(maxlen=_KEPT)).append(agreed)

    def agreements(self) -> dict[str, Agreement]:
        """Return the agreement of each check that has been audited."""
        return {name: Agreement(len(a), sum(a) / len(a)) for name, a in self._agreed.items()}
