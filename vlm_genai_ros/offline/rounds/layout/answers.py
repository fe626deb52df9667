"""The model's answers about one thing, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.offline.rounds.layout.words import sentence, share
from vlm_genai_ros.offline.rounds.report import Card


@dataclass(frozen=True)
class Answer:
    """`remark` says how likely it is or, if it is unknown, why."""

    check: str
    answer: str
    remark: str

    @property
    def is_unknown(self) -> bool:
        """Whether the model gave neither a yes, a no nor a choice."""
        return self.answer == UNKNOWN


def answers_of(card: Card) -> list[Answer]:
    """Return the answers of the checks that are about a card's thing."""
    earlier = (card.earlier_fields or {}).get('answers') or {}
    answers = []
    for check, entry in card.fields.get('answers', {}).items():
        if entry['answer'] != UNKNOWN:
            answers.append(Answer(check, entry['answer'], _likelihood(entry)))
            continue
        remark = _why_unknown(entry)
        before = earlier.get(check, {}).get('answer', UNKNOWN)
        if before != UNKNOWN:
            remark += f' In the earlier round, the answer was “{before}”.'
        answers.append(Answer(check, UNKNOWN, remark))
    return answers


def _likelihood(entry: Mapping[str, Any]) -> str:
    if (own := entry.get('probabilities', {}).get(entry['answer'])) is not None:
        return f'{share(own)} likely'
    if (of_yes := entry.get('probability')) is None:
        return ''
    return f'{share(1 - of_yes if entry["answer"] == NO else of_yes)} likely'


def _why_unknown(entry: Mapping[str, Any]) -> str:
    if entry.get('error'):
        return f'There is no answer. {sentence(entry["error"])}'
    if entry.get('pending'):
        return 'The answer had not come yet when this was saved.'
    if entry.get('text'):
        return f'The model gave no clear verdict. It said: “{entry["text"]}”'
    return 'The model gave no clear verdict.'
