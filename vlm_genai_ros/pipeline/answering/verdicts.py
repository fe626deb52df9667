"""Words a check for the model, and reads yes or no from the reply."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer, log_odds
from vlm_genai_ros.pipeline.answering.backend import EVEN, Reply
from vlm_genai_ros.pipeline.answering.prompt import answer_text, shows_reasoning
from vlm_genai_ros.settings.cameras_and_checks import Check

# "No." and "No, it is shut" are verdicts. "No idea" and "No one can tell" are not.
_OPENING = re.compile(r'(yes|no)(?=\s*$|\s*[.,!;:\n\u2013\u2014]| - | (?:there|it|the)\b)')
_CLOSING = re.compile(r'(?:[.!?\n]\s*|\banswer(?: is)?\s*:?\s*|\b(?:so|therefore),? )(yes|no)\W*$')
_LABEL = re.compile(r'^(?:the |final )*answer(?: is)?\s*:?\s*')
_EVASION = re.compile(
    r"yes\W*(?:or|and|/)\W*no\b|no\W*(?:or|and|/)\W*yes\b|\bi(?: am|'m) (?:unable|not sure)"
    r"|\bi (?:cannot|can't|can not|don't|do not) (?:tell|know|say|determine|answer|help|be sure)"
    r"|\bi(?: am|'m) (?:not able|sorry|afraid i can)|\bsorry\b|\bi apologi[sz]e|\bas an ai\b"
    r"|\bi (?:cannot|can't|can not|won't|will not) (?:assist|comply|provide|make (?:it )?out)"
    r"|(?:not|n't|unable to) (?:see|make out) anything"
    r'(?: at all| in (?:the|this) (?:image|picture))?\s*(?:$|[.,;!])'
    r'|\b(?:image|picture|photo|frame|view) (?:is|appears|seems)(?: to be)? '
    r'(?:too \w+|(?:completely |entirely |all |just )?(?:black|blank|unclear))\b(?! and white)'
    r'|\bwait[,.!]|\blet me (?:(?:look|check|think) again|re)|\bon second (?:look|thought)'
    r"|(?:not|n't|unable to) (?:see|view|access|process|analy[sz]e) (?:\w+ )?(?:image|picture)"
    r'|\b(?:too \w+|impossible|not possible|unable|hard|no way) to (?:tell|say|know|determine)'
    r'|\bcannot be determined'
)
# What a model says when the server has dropped the picture, or cannot take one.
_PICTURE = r'(?:image|picture|photo)s?'
_NO_PICTURE = re.compile(
    rf"(?:not|n't|never) (?:\w+ )?(?:shared?|provided?|attach(?:ed)?|upload(?:ed)?|sen[dt]|"
    rf'given?|included?|received?|get|got) (?:me )?(?:an? |any |the )?{_PICTURE}\b'
    rf"|(?:not|n't) (?:support|accept|handle|take) (?:{_PICTURE}|vision|visual|multimodal)"
    rf'|\bno {_PICTURE} (?:\w+ ){{0,2}}(?:provided|attached|shared|uploaded|sent|given|included)'
    rf"|(?:\bno|(?:not|n't) (?:see|have|find) (?:an?|any)) {_PICTURE}"
    r'(?: here| yet| for me\b| to (?:look|analy)| in (?:your|the|this|our) (?:mes|con|chat|pro))'
    rf"|\b{_PICTURE}(?: inputs?)? (?:was|were|is|are|has|have)(?: not|n't) (?:been )?"
    r'(?:provided|attached|shared|uploaded|sent|supported)\b'
    rf"|(?:not|n't) (?:see|view|open|access|find) \w+ (?:attached|uploaded) {_PICTURE}"
    rf'|\b(?:ability|capability) to (?:see|view|process|analy[sz]e) {_PICTURE}'
    r"|(?:\bthere(?: is|'s) no|n't (?:see|have) (?:an|any)) images?\s*(?:$|[.,;!])"
    r'|\btext[- ](?:only|based) (?:\w+ )?(?:model|assistant|ai)\b'
    rf'|\bplease (?:share|provide|attach|upload|send) (?:me )?(?:an? |the |your )?{_PICTURE}'
)
# Where a server does not say whether it cut the reply, an ending like this shows that it did.
_LOOSE_END = re.compile(r"(?:,|\b(?:i|am|i'm|can|cannot|can't|the|a|an|is|to|too|do|don't))$")


def worded(question: str) -> str:
    """Ask for a bare yes or no. Small models otherwise start a sentence, or just agree."""
    question = question.strip()
    if 'yes or no' in question.lower():
        return question
    return f'{question}{"?" if question[-1].isalnum() else ""} Answer yes or no.'


def plain(text: str) -> str:
    """Return the answer in lower case, without reasoning, markup or a leading "Answer:"."""
    text = re.sub(r'[*_`"\u201c\u201d#]|</?answer>', '', answer_text(text)).strip().lower()
    # Long runs of spaces or signs would take the patterns here quadratic time.
    text = re.sub(r'(\W{8})\W+(\W{8})', r'\1\2', text)
    return _LABEL.sub('', text.replace('\u2019', "'")).strip("'")


def is_evasive(text: str) -> bool:
    """Say whether `plain` text says that there is no telling."""
    return bool(_EVASION.search(text) or _NO_PICTURE.search(text))


def read_verdict(text: str, whole: bool = True) -> str:
    """Return yes or no if the text opens, or is `whole` and closes, with one of them alone."""
    text = plain(text)
    matches = (_OPENING.match(text), _CLOSING.search(text) if whole else None)
    found = {match[1] for match in matches if match}
    return found.pop() if len(found) == 1 and not is_evasive(text) else UNKNOWN


def is_settled(reply: Reply) -> bool:
    """Say whether more tokens would add nothing. "No, I" may go on to be a refusal."""
    if reply.finish_reason == 'stop':
        return True
    verdict = _verdict_of(reply)
    if verdict == NO and (reply.finish_reason == 'length' or _is_unfinished(reply)):
        return bare_token(answer_text(reply.text)) == NO
    return verdict != UNKNOWN


def judge(reply: Reply, threshold: float) -> CheckAnswer:
    """Return a check's `answer`, with the `probability` of yes where the reply shows it."""
    verdict = _verdict_of(reply)
    if verdict == UNKNOWN:
        return CheckAnswer(UNKNOWN)
    tokens = telling_place(reply, lambda word: word == verdict)
    yes, no = (sum(p for t, p in tokens.items() if bare_token(t) == word) for word in (YES, NO))
    if yes and no:
        probability = round(yes / (yes + no), 4)
        lead = abs(log_odds(yes / (yes + no)) - log_odds(threshold))
        return CheckAnswer(YES if probability >= threshold else NO, probability, lead=lead)
    if not yes and not no:
        return CheckAnswer(verdict)
    # Only one of yes and no is among the tokens. The other's probability is at most what the
    # tokens leave of 1, and at most that of the least likely token.
    other = min(max(1 - sum(tokens.values()), 0), *tokens.values())
    bound = round((yes or other) / (yes + no + other), 4)
    shown = None if other == yes + no else bound
    if verdict == NO:
        return CheckAnswer(NO, shown if bound < threshold else None)
    return CheckAnswer(YES, shown) if bound >= threshold else CheckAnswer(UNKNOWN)


def judge_by_default(reply: Reply, threshold: float) -> CheckAnswer:
    """Like `judge`, under a threshold that the user did not choose. A yes never becomes a no."""
    entry = judge(reply, threshold)
    leans_to_yes = _verdict_of(reply) == YES or (entry.probability or 0) >= EVEN
    if entry.answer == NO and leans_to_yes:
        return replace(entry, answer=UNKNOWN, is_faint=True)
    return entry


def idle_threshold(name: str, check: Check, entry: CheckAnswer) -> str:
    """Return a warning if the check's threshold could not be applied to this answer."""
    decided = entry.answer in (YES, NO) and not check.choices
    if not decided or entry.probability is not None or check.threshold in (None, EVEN):
        return ''
    return (
        f'checks.{name}.threshold has no effect where the model gives no probabilities of yes '
        'and no. Its word is taken as it is.'
    )


def telling_place(reply: Reply, is_answer: Callable[[str], bool]) -> Mapping[str, float]:
    """Return the likeliest tokens at the place of the answer's own, or none."""
    places = [
        place for place in reply.tokens if place and is_answer(bare_token(next(iter(place))))
    ]
    if not places:
        return {}
    # After reasoning, the answer is the last such token.
    opens = plain(reply.text).lstrip('(').startswith(bare_token(next(iter(places[0]))))
    return places[0 if opens and not shows_reasoning(reply) else -1]


def bare_token(token: str) -> str:
    """Return a token's word. Some servers give tokens with their tokenizer's mark for a space."""
    return token.strip(' \n\t.,!*"\u0120\u2581').lower()


def _verdict_of(reply: Reply) -> str:
    verdict = read_verdict(reply.text, whole=reply.finish_reason != 'length')
    return UNKNOWN if verdict == NO and _is_unfinished(reply) else verdict


def _is_unfinished(reply: Reply) -> bool:
    """Say whether it stops within its first sentence, which might have gone on to refuse."""
    text = plain(reply.text)
    if reply.finish_reason == 'stop' or bare_token(text) == NO or re.search(r'[.!\n]', text):
        return False
    return reply.finish_reason == 'length' or bool(_LOOSE_END.search(text))
