"""How long jobs tell their caller of their progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# From a step's title and its number of frames, to a context that gives what to call on each.
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], object]]]


def silently(title: str, frames: int | None) -> AbstractContextManager[Callable[[], object]]:
    """Show no progress."""
    return nullcontext(lambda: None)
