"""A taught check: what it was taught for, and how it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer, log_odds
from vlm_genai_ros.scout.encoder import Encoder, view_of
from vlm_genai_ros.scout.head import Head, margins, probabilities
from vlm_genai_ros.scout.locator import LOCATOR_ID
from vlm_genai_ros.scout.point_head import PointHead, Sighting
from vlm_genai_ros.settings.cameras_and_checks import Check

UNSURE, UNFAMILIAR = 'unsure', 'unfamiliar'
NO_STAMP, THUMBNAIL_SIZE = -1, (16, 10)
# Calibration puts the cut between yes and no at this probability.
TAUGHT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Fingerprints:
    """Enough of some frames to know them again: each one's stamp, and a row of grey levels."""

    stamps: np.ndarray
    thumbnails: np.ndarray


@dataclass(frozen=True)
class Taught:
    """Taught without points, `head` answers about the whole view.

    With points, `point_head` finds the thing. If it is there and can have several answers, `head`
    tells them apart by a close look. `absent` is the answer if it is not there, if there is one.
    """

    question: str
    answers: tuple[str, ...]
    region: tuple[float, ...]
    scout: str
    # Of the encoder that `head` was fitted on.
    fingerprint: str
    # A lead of the best answer below this, in logits, is doubt.
    sure_from: float
    head: Head | None = None
    # Whole pictures that span the teaching footage, and the likeness to one that is enough.
    landmarks: np.ndarray | None = None
    familiar_from: float = 0.0
    point_head: PointHead | None = None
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
        return self._answer(shares, check, UNFAMILIAR if is_strange else None)

    def located(self, sighting: Sighting, close: np.ndarray | None, check: Check) -> CheckAnswer:
        """Return the answer about a sighting. `close` is the embedding of the close look."""
        there = float(probabilities(np.array([0, sighting.logit]))[1])
        shares = {answer: 1.0 for answer in self.answers if answer != self.absent}
        if self.head and close is not None:
            logits = self.head.logits(close[None].astype(np.float32))[0]
            shares = dict(zip(self.head.answers, probabilities(logits).tolist(), strict=True))
        if self.absent:
            shares = {
                answer: there * share / sum(shares.values()) for answer, share in shares.items()
            }
            shares[self.absent] = 1 - there
        elif there < TAUGHT_THRESHOLD:
            # No choice stands for a picture without the thing, so none is given.
            return CheckAnswer(
                UNKNOWN, doubt=UNSURE if check.second_opinion else None, taught=self.id
            )
        entry = self._answer(shares, check, None)
        if entry.answer == self.absent:
            return entry
        return replace(
            entry, box=sighting.box, count=sighting.count if sighting.count > 1 else None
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
        if self.point_head:
            encoder.locator.check_prepared()

    def _answer(self, shares: Mapping[str, float], check: Check, doubt: str | None) -> CheckAnswer:
        if check.choices:
            answer = max(shares, key=shares.__getitem__)
            lead = margins(np.log(np.maximum(list(shares.values()), 1e-30)))
            entry = CheckAnswer(answer, probabilities={a: round(p, 6) for a, p in shares.items()})
        else:
            cut = TAUGHT_THRESHOLD if check.taught_threshold is None else check.taught_threshold
            entry = CheckAnswer(YES if round(shares[YES], 4) >= cut else NO, round(shares[YES], 4))
            lead = np.abs(log_odds(shares[YES]) - log_odds(cut))
        doubt = doubt or (UNSURE if lead < self.sure_from else None)
        if doubt and check.second_opinion:
            entry = replace(entry, answer=UNKNOWN, doubt=doubt)
        return replace(entry, taught=self.id or None, lead=float(lead))


def answers_of(check: Check) -> tuple[str, ...]:
    """Return a check's possible answers."""
    return check.choices or (NO, YES)
