"""What the scout makes of a frame now: by a check's taught file, and by the points so far."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import NO, UNKNOWN
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labels.reading import SCORE, Point
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.teaching.point_fitting import Example, PointFitter
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.scout.point_head import PointHead
from vlm_genai_ros.scout.scout import LocalScout, make_scout
from vlm_genai_ros.settings.fields import Settings

_FEWEST_POINTS, _MOST_OF_EACH = 2, 30
# A frame's features take 0.8 MB.
_MOST_KEPT = 320
# A place below this logit is not worth showing.
_UNLIKELY = -1.5


@dataclass(frozen=True)
class Guess:
    """`answer` is the taught file's. The smaller its `lead` in logits, the likelier a mistake."""

    lead: float
    box: tuple[float, ...] | None = None
    answer: str | None = None
    probability: float | None = None


class Guesses:
    """Any thread may call it. `problems` names the taught files that cannot be used."""

    def __init__(self, previews: Previews, settings: Settings, encoder: Encoder) -> None:
        self._previews, self._settings, self._encoder = previews, settings, encoder
        self.problems: list[str] = []
        self._taught = {name: own for name in settings.check_names if (own := self._open(name))}
        # Each check's head, with the examples that it was fitted on.
        self._heads: dict[str, tuple[PointHead, set[tuple[FrameKey, Point | None]]]] = {}
        self._features: dict[FrameKey, np.ndarray] = {}
        self._answers: dict[tuple[str, FrameKey], Guess] = {}
        self.known: dict[str, dict[FrameKey, Guess]] = {name: {} for name in settings.check_names}
        self._lock = threading.RLock()

    def can_guess(self, check: str) -> bool:
        """Say whether there is a taught file, or a head from the points."""
        return check in self._taught or check in self._heads

    def learn(self, check: str, progress: CheckProgress) -> None:
        """Fit the check's head again, if a fair share of its examples is new."""
        pointed, without = _examples(progress, bool(self._settings.checks[check].choices))
        wanted = {*spread(pointed, _MOST_OF_EACH), *spread(without, _MOST_OF_EACH)}
        known = self._heads[check][1] if check in self._heads else set()
        is_alone = bool(self._settings.checks[check].choices)
        if len(pointed) < _FEWEST_POINTS or not (without or is_alone):
            return
        if len(wanted ^ known) > len(known) // 6:
            examples = [
                Example(self._features_of(key), bool(at), at) for key, at in sorted(wanted)
            ]
            head = PointFitter(examples, self._settings.checks[check].region, is_alone).fit()
            with self._lock:
                self._heads[check], self.known[check] = (head, wanted), {}

    def about(self, check: str, key: FrameKey) -> Guess | None:
        """Return the guess about a frame. This takes a pass of the scout the first time."""
        with self._lock:
            if not self.can_guess(check) or key in self.known[check]:
                return self.known[check].get(key)
            guess = self._answer(check, key) if check in self._taught else None
            if check in self._heads:
                features = self._features_of(key).astype(np.float32)
                seen = self._heads[check][0].sight(features, self._settings.checks[check].region)
                box = seen.box if seen.logit > _UNLIKELY else None
                guess = replace(guess, box=box) if guess else Guess(abs(seen.logit), box)
                if guess.answer and (guess.answer == NO) == (seen.logit > 0):
                    # The points so far contradict the taught file.
                    guess = replace(guess, lead=-abs(seen.logit))
            assert guess
            self.known[check][key] = guess
            return guess

    def _open(self, name: str) -> LocalScout | None:
        if not (check := self._settings.checks[name]).taught:
            return None
        alone = {name: replace(check, second_opinion=False, cameras=())}
        settings = replace(self._settings, check_names=(name,), checks=alone)
        try:
            return make_scout(settings, encoder=self._encoder)
        except InputError as error:
            self.problems.append(str(error))
            return None

    def _answer(self, name: str, key: FrameKey) -> Guess:
        if (name, key) not in self._answers:
            stream = self._previews.all[key[0]]
            check = replace(self._settings.checks[name], second_opinion=False)
            camera = replace(
                stream.recording.cameras[stream.camera], rotation=0, checks={name: check}
            )
            said = (
                self._taught[name].look(Frame(self._previews.image(key), 0), camera).answers[name]
            )
            probability = (said.probabilities or {}).get(said.answer, said.probability)
            lead = np.inf if said.blind else 0 if said.answer == UNKNOWN else said.lead or 0
            self._answers[name, key] = Guess(lead, said.box, said.answer, probability)
        return self._answers[name, key]

    def _features_of(self, key: FrameKey) -> np.ndarray:
        with self._lock:
            if (features := self._features.pop(key, None)) is None:
                rgb = fitted(Picture(self._previews.image(key), 0, 0).rgb)
                features = self._encoder.locator.features(rgb).astype(np.float16)
            self._features[key] = features
            if len(self._features) > _MOST_KEPT:
                del self._features[next(iter(self._features))]
            return features


_Examples = list[tuple[FrameKey, Point | None]]


def _examples(progress: CheckProgress, has_choices: bool) -> tuple[_Examples, _Examples]:
    """Return the teaching frames with a point, and those that surely lack the thing."""
    pointed: _Examples = []
    without: _Examples = []
    for number, own in progress.streams.items():
        for label, frames in own.frames_of.items():
            if label.use != SCORE and label.point:
                pointed += [((number, index), label.point) for index in frames]
            elif label.use != SCORE and label.answer == NO and not has_choices:
                without += [((number, index), None) for index in frames]
    return pointed, without
