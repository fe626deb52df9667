"""A taught check: what it was taught for, and how it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.boxes import MOST_BOXES, Box
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import (
    NO,
    UNFAMILIAR,
    UNKNOWN,
    UNSURE,
    YES,
    Candidate,
    CheckAnswer,
    FoundBox,
    log_odds,
)
from vlm_genai_ros.scout.encoder import Encoder, view_of
from vlm_genai_ros.scout.head import Head, margins, probabilities
from vlm_genai_ros.scout.locator import LOCATOR_ID
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.thing_head import ThingHead
from vlm_genai_ros.settings.cameras_and_checks import Check

NO_STAMP = -1
THUMBNAIL_SIZE = (16, 10)
# Calibration puts the cut between yes and no at this probability.
TAUGHT_THRESHOLD = 0.5
# Logits. A place this far below the cut is no thing, but may be one that was seen before.
_FAINT = 2.0
# A probability is kept above this, since 0 has no logarithm.
_NEVER = 1e-30


@dataclass(frozen=True)
class Fingerprints:
    """Enough of some frames to know them again: each one's stamp, and a row of grey levels."""

    stamps: np.ndarray
    thumbnails: np.ndarray


@dataclass(frozen=True)
class Taught:
    """Taught without points or boxes, `head` answers about the whole view.

    With them, `thing_head` finds each thing. If those can have several answers, `head` tells them
    apart by a close look. `absent` is the answer for a picture without any, if there is one.
    """

    question: str
    answers: tuple[str, ...]
    region: tuple[float, ...]
    scout: str
    # Of the encoder that `head` was fitted on.
    fingerprint: str
    # About a whole view, a lead of the best answer below this many logits is doubt.
    sure_from: float
    head: Head | None = None
    # Whole pictures that span the teaching footage, and the likeness to one that is enough.
    landmarks: np.ndarray | None = None
    familiar_from: float = 0.0
    thing_head: ThingHead | None = None
    absent: str = ''
    locator: str = LOCATOR_ID
    # The frames that taught it, which no score may come from. Version 1 did not keep them.
    taught_on: Fingerprints | None = None
    # The start of its file's hash.
    id: str = ''

    def whole_view(self, embedding: np.ndarray, windows: np.ndarray, check: Check) -> CheckAnswer:
        """Return the answer of a check that was taught without points."""
        assert self.head and self.landmarks is not None
        logits = self.head.logits(view_of(embedding[None], windows, self.region))[0]
        is_strange = (self.landmarks @ embedding[0].astype(float)).max() < self.familiar_from
        shares = dict(zip(self.head.answers, probabilities(logits).tolist(), strict=True))
        entry = self._answer(shares, check)
        if check.second_opinion and (is_strange or (entry.lead or 0) < self.sure_from):
            return replace(entry, answer=UNKNOWN, doubt=UNFAMILIAR if is_strange else UNSURE)
        return entry

    def located(
        self,
        sightings: Sequence[Sighting],
        look_closely: Callable[[Sighting, Sequence[Box]], np.ndarray | None],
        check: Check,
    ) -> CheckAnswer:
        """Return the answer about the likeliest sighting, with a box for each that passes the cut.

        `look_closely` gives the embedding of one thing among others, where there is need for it.
        """
        best, *others = sightings
        cut = _cut(check)
        things = [best, *(x for x in others if round(x.probability, 4) >= cut)]
        # The places that points give may be parts of one thing, so none narrows another's look.
        neighbours = things if self.has_outlines else []
        shares = {}
        for thing in things[:MOST_BOXES]:
            close = look_closely(thing, [x.box for x in neighbours if x is not thing])
            shares[thing] = self._shares(thing, close)
        if self.absent or best.probability >= cut:
            entry = self._answer(shares[best], check)
        else:
            # No choice stands for a picture without the thing, so none is given.
            entry = CheckAnswer(UNKNOWN, taught=self.id, saw_nothing=True)
            shares = {}
        if entry.answer == self.absent:
            shares = {}
        followed = (x for x in sightings if x in shares or x.logit > log_odds(cut) - _FAINT)
        candidates = tuple(self._candidate(x, shares.get(x), check) for x in followed)
        entry = replace(entry, candidates=candidates[:MOST_BOXES], absent=self.absent)
        if not shares:
            return entry
        return replace(
            entry,
            box=best.box,
            count=len(shares) if len(shares) > 1 else None,
            boxes=tuple(each.found for each in candidates[: len(shares)]),
            boxes_truncated=len(things) > MOST_BOXES or None,
        )

    def check_fits(self, name: str, check: Check, encoder: Encoder) -> None:
        """Refuse a check or a scout other than the one that this was taught for."""
        taught = f'checks.{name}.taught, {check.taught}, was taught'
        again = f'Teach it again, or empty checks.{name}.taught first.'
        for what, own, given in (
            ('question', self.question.strip(), check.question.strip()),
            ('answers', sorted(self.answers), sorted(answers_of(check))),
            ('region', list(self.region), list(check.region)),
            ('locator', self.locator, LOCATOR_ID),
        ):
            if own != given:
                raise InputError(f'{taught} for the {what} {own!r}, not {given!r}. {again}')
        if self.head and self.fingerprint != encoder.fingerprint:
            raise InputError(
                f'{taught} on the scout {self.scout} ({self.fingerprint}), and scout_model is '
                f'{encoder.model} ({encoder.fingerprint}). {again}'
            )
        if self.thing_head:
            encoder.locator.check_prepared()

    @property
    def has_outlines(self) -> bool:
        """Whether its boxes hold whole things, and not just their most telling parts."""
        return bool(self.thing_head and self.thing_head.outlines is not None)

    def _shares(self, sighting: Sighting, close: np.ndarray | None) -> dict[str, float]:
        """Return the probability of each answer about one thing."""
        shares = {answer: 1.0 for answer in self.answers if answer != self.absent}
        if self.head and close is not None:
            logits = self.head.logits(close[None].astype(np.float32))[0]
            shares = dict(zip(self.head.answers, probabilities(logits).tolist(), strict=True))
        if not self.absent:
            return shares
        there = sighting.probability
        present = {a: there * share / sum(shares.values()) for a, share in shares.items()}
        return present | {self.absent: 1 - there}

    def _candidate(
        self, sighting: Sighting, shares: Mapping[str, float] | None, check: Check
    ) -> Candidate:
        """Return a thing with its `shares` of the answers, or without any, a faint place."""
        found = FoundBox(sighting.box, round(sighting.probability, 4))
        lead = sighting.logit - log_odds(_cut(check))
        if shares is None:
            lead = -abs(lead)
        elif check.choices:
            answer = max((a for a in shares if a != self.absent), key=shares.__getitem__)
            found = replace(found, answer=answer, probabilities=_rounded(shares))
            rival = max(share for other, share in shares.items() if other != answer)
            lead = float(np.log(max(shares[answer], _NEVER) / max(rival, _NEVER)))
        return Candidate(found, lead, self.has_outlines, sighting.appearance)

    def _answer(self, shares: Mapping[str, float], check: Check) -> CheckAnswer:
        if check.choices:
            answer = max(shares, key=shares.__getitem__)
            lead = margins(np.log(np.maximum(list(shares.values()), _NEVER)))
            entry = CheckAnswer(answer, probabilities=_rounded(shares))
        else:
            cut = _cut(check)
            entry = CheckAnswer(YES if round(shares[YES], 4) >= cut else NO, round(shares[YES], 4))
            lead = np.abs(log_odds(shares[YES]) - log_odds(cut))
        return replace(entry, taught=self.id or None, lead=float(lead))


def answers_of(check: Check) -> tuple[str, ...]:
    """Return a check's possible answers."""
    return check.choices or (NO, YES)


def _cut(check: Check) -> float:
    """Return the probability from which a thing is there. Choices take no threshold."""
    if check.choices or check.taught_threshold is None:
        return TAUGHT_THRESHOLD
    return check.taught_threshold


def _rounded(shares: Mapping[str, float]) -> dict[str, float]:
    return {answer: round(share, 6) for answer, share in shares.items()}
