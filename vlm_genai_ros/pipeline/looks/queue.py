"""The one queue for the model, and its one rule of priority.

Questions go first, but at most three in a row while anything else waits. Everything else takes
turns: a source that has had its look goes to the back of the line. No caption starts while any
camera's checks are catching up after the last one.

Only `Schedule._next_look` ever departs from this: a caught yes goes just before a trigger.
"""

from collections.abc import Callable, Iterable

from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.looks.source import LookSource

# A program that asks without a pause leaves the checks one inference in four.
_QUESTIONS_IN_A_ROW = 3


class LookQueue:
    """A source holds its place in the line also while it has nothing to ask."""

    def __init__(self, questions: LookSource) -> None:
        self._questions = questions
        self._questions_in_a_row = 0
        self._line: list[LookSource] = []

    @property
    def has_look(self) -> bool:
        """Whether anything waits for the model."""
        return any(source.next_look() for source in (self._questions, *self._line))

    def join(self, sources: Iterable[LookSource]) -> None:
        """Put new sources at the back of the line."""
        self._line += sources

    def leave(self, sources: Iterable[LookSource]) -> None:
        """Take sources out of the line."""
        for source in sources:
            self._line.remove(source)

    def whose_turn(self, may_start: Callable[[Look], bool]) -> LookSource | None:
        """Return the source that is next. One in the line is passed over unless it `may_start`."""
        question = self._questions.next_look()
        if question and self._questions_in_a_row < _QUESTIONS_IN_A_ROW:
            return self._questions
        looks = {source: look for source in self._line if (look := source.next_look())}
        is_behind = any(look.reason is Reason.CATCH_UP for look in looks.values())
        for source, look in looks.items():
            if may_start(look) and not (is_behind and look.is_caption):
                return source
        return self._questions if question else None

    def take(self, source: LookSource) -> Look:
        """Give a source its turn, and return its look. It must have one."""
        look = source.next_look()
        assert look
        source.started(look)
        if source is not self._questions:
            self._questions_in_a_row = 0
            self._line.remove(source)
            self._line.append(source)
        elif any(other.next_look() for other in self._line):
            self._questions_in_a_row += 1
        return look
