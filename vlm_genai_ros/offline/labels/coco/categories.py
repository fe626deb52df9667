"""Finds the checks and answers that a COCO file's categories stand for."""

import re
from collections import defaultdict

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.coco.document import Annotation, Document
from vlm_genai_ros.offline.labels.reading import Choices
from vlm_genai_ros.offline.labels.table import plain

# The answer of a category that is called as a check with choices. An attribute gives the choice.
_BY_ATTRIBUTE = ''


class Categories:
    """What one file says about the checks."""

    def __init__(self, document: Document, checks: Choices) -> None:
        self._checks = checks
        self._meanings = {name: _meanings(name, checks) for name in document.categories}
        answers: dict[str, set[str]] = defaultdict(set)
        for meanings in self._meanings.values():
            for check, answer in meanings.items():
                answers[check].add(answer)
        for image in document.images:
            for annotation in image.annotations:
                for check, answer in self.answers(annotation).items():
                    answers[check].add(answer)
        # Each check that the file is about, with its answer where it has no thing, if it has one.
        self.absent = {check: self._absent(check, given) for check, given in answers.items()}

    def answers(self, annotation: Annotation) -> dict[str, str]:
        """Return a thing's answer for each check that it is about."""
        return {
            check: answer or self._choice(annotation, check)
            for check, answer in self._meanings[annotation.category].items()
        }

    def is_unknown(self, annotation: Annotation) -> bool:
        """Say whether its category means no check."""
        return not self._meanings[annotation.category]

    def _choice(self, annotation: Annotation, check: str) -> str:
        values = {_folded(x) for x in annotation.attributes.values() if isinstance(x, str)}
        found = [choice for choice in self._checks[check] if _folded(choice) in values]
        if len(found) != 1:
            raise InputError(
                f'{annotation.title} does not say which choice of {check} it is. Call its '
                f'category {" or ".join(self._checks[check])}, or give it one such attribute.'
            )
        return found[0]

    def _absent(self, check: str, given: set[str]) -> str | None:
        others = [choice for choice in self._checks[check] or (YES, NO) if choice not in given]
        return others[0] if len(others) == 1 else None


def _meanings(category: str, checks: Choices) -> dict[str, str]:
    """Return the answer that a category gives to each check that it names."""
    name = _folded(category)
    chosen = {
        check: choice
        for check, choices in checks.items()
        for choice in choices
        if name in map(_folded, (choice, f'{check} {choice}', f'{choice} {check}'))
    }
    if len(chosen) > 1:
        check, choice = next(iter(chosen.items()))
        raise InputError(
            f'the category {category!r} is a choice of {" and of ".join(chosen)}. '
            f'Add its check to its name, as in "{check} {choice}".'
        )
    named = [check for check in checks if _folded(check) == name]
    return {check: _BY_ATTRIBUTE if checks[check] else YES for check in named} | chosen


def _folded(name: str) -> str:
    return re.sub(r'[\s_-]+', '_', plain(name).casefold())
