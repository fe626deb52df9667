"""Words a question with choices for the model, and reads the choice from its replies.

The model answers with a letter, so choices that begin alike do not compete for one token. It is
asked once with each choice in each place, so its liking for a place or a letter cancels out.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase

from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.prompt import answer_text
from vlm_genai_ros.pipeline.answering.verdicts import bare_token, is_evasive, plain, telling_place

_OPENING = re.compile(r'(?:option )?\(?([a-z])(?:\s*$|\s*[.):,\n-]+\s*(.*))', re.DOTALL)
_CLOSING = re.compile(r'(?:\n|\banswer(?: is)?:?)\s*\(?([a-z])\W*$')
# A reply may open with one of these tokens before its letter.
_LEAD_INS = ('answer', '(', '')
# The letters among the alternatives to that token then decide, if they have this much probability.
_ENOUGH = 0.01
_DECIMALS = 4

# Each choice by its letter, in the order of one listing.
Listing = Mapping[str, str]
# Gives the reply to a text, with more tokens if the first reply does not satisfy the function.
Ask = Callable[[str, Callable[[Reply], bool]], Reply]


@dataclass(frozen=True)
class Vote:
    """The choice in one reply, with each choice's share if the reply shows them."""

    choice: str
    shares: Mapping[str, float] | None = None


def choose(question: str, choices: Sequence[str], ask: Ask) -> CheckAnswer:
    """Return the likeliest choice, or `unknown` with a `text` that says why there is none."""
    votes: list[Vote] = []
    for listing in listings(choices):
        reply = ask(worded(question, listing), partial(_is_settled, listing))
        if (vote := read_vote(reply, listing)) is None:
            return CheckAnswer(UNKNOWN, text=answer_text(reply.text).strip())
        votes.append(vote)
        leader, count = Counter(vote.choice for vote in votes).most_common(1)[0]
        if count > len(choices) / 2 and not all(vote.shares for vote in votes):
            return CheckAnswer(leader)
    undecided = ' / '.join(vote.choice for vote in votes)
    if not all(vote.shares for vote in votes):
        return CheckAnswer(UNKNOWN, text=undecided)
    means = {
        choice: round(sum(v.shares[choice] for v in votes if v.shares) / len(votes), _DECIMALS)
        for choice in choices
    }
    second, best = sorted(sorted(choices), key=means.__getitem__)[-2:]
    tied = means[best] == means[second]
    means[best] = round(means[best] + 1 - sum(means.values()), _DECIMALS)
    if tied:
        return CheckAnswer(UNKNOWN, None, means, text=undecided)
    return CheckAnswer(best, None, means, lead=math.log(means[best] / max(means[second], 1e-6)))


def listings(choices: Sequence[str]) -> list[Listing]:
    """Return each rotation of the sorted choices. The order that they came in is not used."""
    ordered = sorted(choices, key=str.casefold)
    return [lettered(ordered[turn:] + ordered[:turn]) for turn in range(len(ordered))]


def lettered(choices: Sequence[str]) -> Listing:
    """Give each choice a letter. One that is itself a letter keeps it, or "B" could mean two."""
    own = {choice: choice.upper() for choice in choices if re.fullmatch('[A-Za-z]', choice)}
    free = (letter for letter in ascii_uppercase if letter not in own.values())
    return {own.get(choice) or next(free): choice for choice in choices}


def worded(question: str, listing: Listing) -> str:
    """Ask for a bare letter. Told "Answer with the letter", SmolVLM starts with "Answer:"."""
    lines = (f'{letter}. {choice}' for letter, choice in listing.items())
    return '\n'.join([question.strip(), *lines, 'Answer with one letter only.'])


def read_vote(reply: Reply, listing: Listing) -> Vote | None:
    """Return the choice that the reply names by its letter or in full, if it names just one."""
    text = plain(reply.text)
    if choice := _named(text, listing, whole=reply.finish_reason != 'length'):
        letter = next(letter for letter in listing if listing[letter] == choice).lower()
        place = telling_place(reply, lambda word: word == letter) or telling_place(
            reply, lambda word: bool(word) and choice.lower().startswith(word)
        )
        # The choices' probabilities need alternatives to the chosen token.
        return Vote(choice, _shares(place, listing) if len(place) > 1 else None)
    # The local model shows its runners-up only when it stops after one token.
    if len(reply.tokens) == 1 and bare_token(reply.text) in _LEAD_INS and not reply.reasoned:
        letters = {t: p for t, p in reply.tokens[0].items() if bare_token(t).upper() in listing}
        if sum(letters.values()) >= _ENOUGH and (shares := _shares(letters, listing)):
            return Vote(max(shares, key=shares.__getitem__), shares)
    return None


def _is_settled(listing: Listing, reply: Reply) -> bool:
    return reply.finish_reason == 'stop' or read_vote(reply, listing) is not None


def _named(text: str, listing: Listing, whole: bool) -> str | None:
    def in_full(words: str) -> list[str]:
        words = words.strip(' .!')
        return [c for c in listing.values() if words and plain(c).strip(' .!') == words]

    found = in_full(text)
    if found and not whole and sum(plain(c).startswith(text) for c in listing.values()) > 1:
        return None
    if not found:
        opening = _OPENING.match(text)
        closing = _CLOSING.search(text) if whole else None
        found = [listing.get(match[1].upper(), '') for match in (opening, closing) if match]
        rest = (opening[2] or '') if opening else text
        if opening and in_full(rest):
            found += in_full(rest)
        elif is_evasive(rest) or re.match(r'(?:or |and )?[a-z]\s*(?:[.,)]|$)', rest):
            return None
    return found[0] or None if len(set(found)) == 1 else None


def _shares(tokens: Mapping[str, float], listing: Listing) -> dict[str, float] | None:
    """Return each choice's probability from its tokens, unless that would be a guess."""
    mass = dict.fromkeys(listing.values(), 0.0)
    by_letter = bare_token(next(iter(tokens), '')).upper() in listing
    for token, probability in tokens.items():
        word = bare_token(token)
        if word.upper() in listing:
            mass[listing[word.upper()]] += probability
        elif word and not by_letter:
            begun = [choice for choice in mass if choice.lower().startswith(word)]
            if len(begun) > 1:
                return None
            if begun:
                mass[begun[0]] += probability
    total = sum(mass.values())
    return {c: p / total for c, p in mass.items()} if total else None
