"""Words a check for the model, and reads yes or no from the reply."""

import re
from collections.abc import Mapping

from vlm_genai_ros.answering.backend import Reply
from vlm_genai_ros.answering.prompt import without_reasoning
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer

# "No." and "No, it is shut" are verdicts. "No idea" and "No one can tell" are not.
_OPENING = re.compile(r'(yes|no)(?=\s*$|\s*[.,!;:\n\u2013\u2014]| - | (?:there|it|the)\b)')
_CLOSING = re.compile(r'(?:[.!?\n]\s*|\banswer(?: is)?\s*:?\s*|\b(?:so|therefore),? )(yes|no)\W*$')
_LABEL = re.compile(r'^(?:the |final )*answer(?: is)?\s*:?\s*')
_EVASION = re.compile(
    r"yes\W*(?:or|and|/)\W*no\b|no\W*(?:or|and|/)\W*yes\b|\bi(?: am|'m) (?:unable|not sure)"
    r"|\bi (?:cannot|can't|can not|don't|do not) (?:tell|know|say|determine|answer|help|be sure)"
    r"|(?:not|n't|unable to) (?:see|view|access|process|analy[sz]e) (?:\w+ )?(?:image|picture)"
    r'|\b(?:too \w+|impossible|not possible|unable|hard|no way) to (?:tell|say|know|determine)'
    r'|\bcannot be determined|\bno (?:image|picture) (?:was |is )?(?:provided|attached)'
)


def worded(question: str) -> str:
    """Ask for a bare yes or no. Small models otherwise start a sentence, or just agree."""
    question = question.strip()
    if 'yes or no' in question.lower():
        return question
    return f'{question}{"?" if question[-1].isalnum() else ""} Answer yes or no.'


def read_verdict(text: str, whole: bool = True) -> str:
    """Return yes or no if the text opens, or is `whole` and closes, with one of them alone."""
    text = re.sub(r'[*_`"\u201c\u201d#]', '', without_reasoning(text)).strip().lower()
    text = _LABEL.sub('', text.replace('\u2019', "'")).strip("'")
    matches = (_OPENING.match(text), _CLOSING.search(text) if whole else None)
    found = {match[1] for match in matches if match}
    return found.pop() if len(found) == 1 and not _EVASION.search(text) else UNKNOWN


def is_settled(reply: Reply) -> bool:
    """Say whether more tokens would add nothing. "No, I" may go on to be a refusal."""
    if reply.finish_reason == 'stop':
        return True
    verdict = _verdict_of(reply)
    if verdict == NO and reply.finish_reason == 'length':
        return _word(without_reasoning(reply.text)) == NO
    return verdict != UNKNOWN


def judge(reply: Reply, threshold: float) -> CheckAnswer:
    """Return a check's `answer`, with the `probability` of yes where the reply shows it."""
    verdict = _verdict_of(reply)
    if verdict == UNKNOWN:
        return CheckAnswer(UNKNOWN)
    places = [place for place in reply.tokens if _word(next(iter(place))) == verdict]
    # After reasoning, the verdict is the last such token.
    opens = _word(reply.text).startswith(verdict) and not reply.reasoned
    probability = _probability_of_yes(places[0 if opens else -1]) if places else None
    if probability is None:
        return CheckAnswer(verdict)
    return CheckAnswer(YES if probability >= threshold else NO, probability)


def _verdict_of(reply: Reply) -> str:
    return read_verdict(reply.text, whole=reply.finish_reason != 'length')


def _word(token: str) -> str:
    # Some servers give tokens with their tokenizer's mark for a space.
    return token.strip(' \n\t.,!*"\u0120\u2581').lower()


def _probability_of_yes(tokens: Mapping[str, float]) -> float | None:
    yes, no = (sum(p for t, p in tokens.items() if _word(t) == word) for word in (YES, NO))
    if yes and no:
        return round(yes / (yes + no), 4)
    # With one word in view, the other has at most what is left over.
    rest = max(1 - sum(tokens.values()), 0)
    if len(tokens) > 1:
        rest = min(rest, *tokens.values())
    if max(yes, no) <= rest:
        return None
    return round((yes or rest) / (yes + no + rest), 4)
