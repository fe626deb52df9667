"""What the scout makes of a frame now: by a check's taught file, and by the points so far."""

import math
import threading
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.boxes import Point
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.teaching.point_fitting import Example, PointFitter
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.scout.point_head import PointHead, Sighting
from vlm_genai_ros.scout.scout import LocalScout, make_scout
from vlm_genai_ros.settings.fields import Settings

# Points. A box after the second click saves the most clicks, and a wrong one costs nothing.
_FEWEST_POINTS = 2
# Frames with the thing, and frames without. More would make each fit too slow to wait for.
_MOST_OF_EACH = 30
# The head is fitted again once this share of its frames is new, and not after every answer.
_NEW_SHARE = 1 / 6
# Frames whose features are kept, at up to 0.8 MB each: those that are ranked, and the examples.
_MOST_KEPT = 320
# A logit, or a chance of 18%. A less likely place is not worth showing.
_UNLIKELY = -1.5
# A frame, and the point on its thing if it has one.
_Shown = tuple[FrameKey, Point | None]


@dataclass(frozen=True)
class Guess:
    """`answer` is the taught file's. The smaller its `lead` in logits, the likelier a mistake."""

    lead: float
    box: tuple[float, ...] | None = None
    answer: str | None = None
    probability: float | None = None
    # Every thing that it would find, the likeliest first.
    boxes: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class _Fitted:
    """A head from the points so far, what it was fitted on, and the answer without the thing."""

    head: PointHead
    shown: set[_Shown]
    absent: str


class Guesses:
    """Any thread may call it. `problems` names the taught files that cannot be used."""

    def __init__(self, previews: Previews, settings: Settings, encoder: Encoder) -> None:
        self._previews = previews
        self._settings = settings
        self._encoder = encoder
        self.problems: list[str] = []
        self._scouts = {name: own for name in settings.check_names if (own := self._open(name))}
        self._fitted: dict[str, _Fitted] = {}
        self._features: dict[FrameKey, np.ndarray] = {}
        self._answers: dict[tuple[str, FrameKey], CheckAnswer] = {}
        # By check, the guesses that were made since its head last changed.
        self.known: dict[str, dict[FrameKey, Guess]] = {name: {} for name in settings.check_names}
        self._lock = threading.RLock()

    def can_guess(self, check: str) -> bool:
        """Say whether there is a taught file, or a head from the points."""
        return check in self._scouts or check in self._fitted

    def learn(self, progress: CheckProgress) -> None:
        """Fit the check's head again, if a fair share of its examples is new."""
        split = progress.split
        pointed: list[_Shown] = [(progress.keys[f], point) for f, point in split.points.items()]
        without: list[_Shown] = [
            (progress.keys[frame], None)
            for frame, answer in split.teaching.items()
            if answer == progress.absent and frame not in split.points
        ]
        # With choices a picture has one thing, so the rest of it shows what the thing is not.
        is_alone = bool(progress.check.choices)
        if len(pointed) < _FEWEST_POINTS or not (without or is_alone):
            return
        shown = {*spread(pointed, _MOST_OF_EACH), *spread(without, _MOST_OF_EACH)}
        before = self._fitted[progress.name].shown if progress.name in self._fitted else set()
        if len(shown ^ before) <= _NEW_SHARE * len(before):
            return
        examples = [
            Example(features=self._features_of(key), is_there=bool(point), point=point)
            for key, point in sorted(shown)
        ]
        head = PointFitter(examples, progress.check.region, is_alone).fit()
        with self._lock:
            self._fitted[progress.name] = _Fitted(head=head, shown=shown, absent=progress.absent)
            self.known[progress.name] = {}

    def about(self, check: str, key: FrameKey) -> Guess | None:
        """Return the guess about a frame. This takes a pass of the scout the first time."""
        with self._lock:
            if self.can_guess(check) and key not in self.known[check]:
                self.known[check][key] = self._guess(check, key)
            return self.known[check].get(key)

    def _guess(self, check: str, key: FrameKey) -> Guess:
        said = self._answer(check, key) if check in self._scouts else None
        seen = None
        box = said.box if said else None
        absent = ''
        if own := self._fitted.get(check):
            features = self._features_of(key).astype(np.float32)
            seen = own.head.sight(features, self._settings.checks[check].region)
            box = seen.box if seen.logit > _UNLIKELY else None
            absent = own.absent
        if said is None:
            return Guess(lead=lead_of(None, seen, absent), box=box)
        return Guess(
            lead=lead_of(said, seen, self._scouts[check].taught[check].absent or absent),
            box=box,
            answer=said.answer,
            probability=(said.probabilities or {}).get(said.answer, said.probability),
        )

    def _open(self, name: str) -> LocalScout | None:
        check = self._settings.checks[name]
        if not check.taught:
            return None
        alone = {name: replace(check, second_opinion=False, cameras=())}
        settings = replace(self._settings, check_names=(name,), checks=alone)
        try:
            return make_scout(settings, encoder=self._encoder)
        except InputError as error:
            self.problems.append(str(error))
            return None

    def _answer(self, name: str, key: FrameKey) -> CheckAnswer:
        if (name, key) not in self._answers:
            stream = self._previews.all[key[0]]
            check = replace(self._settings.checks[name], second_opinion=False)
            # A preview is turned already.
            camera = replace(
                stream.recording.cameras[stream.camera], rotation=0, checks={name: check}
            )
            result = self._scouts[name].look(Frame(self._previews.image(key), 0), camera)
            self._answers[name, key] = result.answers[name]
        return self._answers[name, key]

    def _features_of(self, key: FrameKey) -> np.ndarray:
        with self._lock:
            # Taking a frame out and putting it back keeps the least recently used one first.
            features = self._features.pop(key, None)
            if features is None:
                rgb = fitted(Picture(self._previews.image(key), 0, 0).rgb)
                features = self._encoder.locator.features(rgb).astype(np.float16)
            self._features[key] = features
            if len(self._features) > _MOST_KEPT:
                del self._features[next(iter(self._features))]
            return features


def lead_of(said: CheckAnswer | None, seen: Sighting | None, absent: str) -> float:
    """Return how little a frame's label would teach, in logits.

    `said` is the taught file's answer, and `seen` is what the points so far find. The frames on
    which the two disagree come first, and then those near the cut.
    """
    if said and said.blind:
        return math.inf
    if said is None or said.answer == UNKNOWN:
        return abs(seen.logit) if seen else 0.0
    if seen and absent:
        says_there = said.answer != absent
        is_found = seen.logit > 0
        if says_there != is_found:
            return -abs(seen.logit)
    return said.lead or 0.0
