"""What the scout makes of a frame now: by a check's taught file, and by the marks so far."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labels.marks import Mark, are_all
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.teaching.box_fitting import BoxFitter
from vlm_genai_ros.offline.teaching.cut import USUAL_CUT, USUAL_SLOPE
from vlm_genai_ros.offline.teaching.examples import Example
from vlm_genai_ros.offline.teaching.patch_labels import patches_for
from vlm_genai_ros.offline.teaching.point_fitting import PointFitter
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import USUAL_PATCHES, fitted
from vlm_genai_ros.scout.scout import LocalScout, make_scout
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.thing_head import ThingHead
from vlm_genai_ros.settings.fields import Settings

# Points. A box after the second click saves the most clicks, and a wrong one costs nothing.
_FEWEST_POINTS = 2
# Frames with the thing, and frames without. More would make each fit too slow to wait for.
_MOST_OF_EACH = 30
# With points, the head is fitted again once this share of its frames is new.
_NEW_SHARE = 1 / 6
# Frames whose features are kept, at up to 0.8 MB each: those that are ranked, and the examples.
_MOST_KEPT = 320
# A logit, or a chance of 18%. A less likely place is not worth showing.
_UNLIKELY = -1.5
# A head that knows one frame scores new things low, so its cut is this much lower, and less so
# with each further frame. A wrong proposal is quicker to delete than a missing one is to draw.
_BOLDER = 0.15
# A frame, and the things in it.
_Shown = tuple[FrameKey, tuple[Mark, ...]]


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
    """A head from the marks so far, and the answer without the thing."""

    head: ThingHead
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
        # By check, the frames that its head was last fitted on.
        self._shown: dict[str, set[_Shown]] = {}
        self._features: dict[tuple[FrameKey, int], np.ndarray] = {}
        self._answers: dict[tuple[str, FrameKey], CheckAnswer] = {}
        # By check, the guesses that were made since its head last changed.
        self.known: dict[str, dict[FrameKey, Guess]] = {name: {} for name in settings.check_names}
        self._lock = threading.RLock()

    def can_guess(self, check: str) -> bool:
        """Say whether there is a taught file, or a head from the marks."""
        return check in self._scouts or check in self._fitted

    def is_behind(self, progress: CheckProgress) -> bool:
        """Say whether the check's head is still to be fitted on these labels."""
        return bool(self._to_learn(progress))

    def learn(self, progress: CheckProgress) -> None:
        """Fit the check's head again, after new boxes or once a fair share of points is new."""
        shown = self._to_learn(progress)
        if not shown:
            return
        boxed = [marks for _, marks in shown if marks and are_all(marks)]
        patches = patches_for(x for marks in boxed for x in marks) if boxed else USUAL_PATCHES
        examples = [
            Example(self._features_of(key, patches), is_there=bool(marks), marks=marks)
            for key, marks in sorted(shown, key=lambda each: each[0])
        ]
        region = progress.check.region
        # Boxes that leave no background yet give no head, and the next frame may mend that.
        with suppress(InputError):
            if boxed:
                cut = USUAL_CUT - _BOLDER / len(boxed)
                head = BoxFitter(examples, region, patches).fit((USUAL_SLOPE, cut))
            else:
                head = PointFitter(examples, region, _is_alone(progress)).fit()
            with self._lock:
                self._fitted[progress.name] = _Fitted(head=head, absent=progress.absent)
                self.known[progress.name] = {}
        # This comes last, so that the head counts as behind until it is in place.
        self._shown[progress.name] = shown

    def about(self, check: str, key: FrameKey) -> Guess | None:
        """Return the guess about a frame. This takes a pass of the scout the first time."""
        with self._lock:
            if self.can_guess(check) and key not in self.known[check]:
                self.known[check][key] = self._guess(check, key)
            return self.known[check].get(key)

    def _to_learn(self, progress: CheckProgress) -> set[_Shown]:
        """Return the frames to fit the head on, or none if no fit is due."""
        shown, has_boxes = _examples_in(progress)
        before = self._shown.get(progress.name, set())
        is_due = len(shown ^ before) > (0 if has_boxes else _NEW_SHARE * len(before))
        return shown if is_due else set()

    def _guess(self, check: str, key: FrameKey) -> Guess:
        said = self._answer(check, key) if check in self._scouts else None
        seen = None
        box = said.box if said else None
        boxes = tuple(found.box for found in said.boxes or ()) if said else ()
        absent = ''
        if own := self._fitted.get(check):
            features = self._features_of(key, own.head.patches).astype(np.float32)
            sightings = own.head.sight(features, self._settings.checks[check].region)
            seen = sightings[0]
            boxes = tuple(each.box for each in sightings if each.logit >= 0)
            box = seen.box if seen.logit > _UNLIKELY else None
            absent = own.absent
        if said is None:
            return Guess(lead=lead_of(None, seen, absent), box=box, boxes=boxes)
        return Guess(
            lead=lead_of(said, seen, self._scouts[check].taught[check].absent or absent),
            box=box,
            boxes=boxes,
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

    def _features_of(self, key: FrameKey, patches: int) -> np.ndarray:
        with self._lock:
            # Taking a frame out and putting it back keeps the least recently used one first.
            features = self._features.pop((key, patches), None)
            if features is None:
                rgb = fitted(Picture(self._previews.image(key), 0, 0).rgb, patches)
                features = self._encoder.locator.features(rgb).astype(np.float16)
            self._features[key, patches] = features
            while sum(count for _, count in self._features) > _MOST_KEPT * USUAL_PATCHES:
                del self._features[next(iter(self._features))]
            return features


def _examples_in(progress: CheckProgress) -> tuple[set[_Shown], bool]:
    """Return the frames that a head can learn from, and whether they have boxes."""
    split = progress.split
    with_things = []
    without: list[_Shown] = []
    for frame, answer in split.teaching.items():
        if frame in split.marks:
            with_things.append((progress.keys[frame], split.marks[frame]))
        elif answer == progress.absent:
            without.append((progress.keys[frame], ()))
    boxed = [(key, marks) for key, marks in with_things if are_all(marks)]
    if not boxed and (len(with_things) < _FEWEST_POINTS or not (without or _is_alone(progress))):
        return set(), False
    shown = {*spread(boxed or with_things, _MOST_OF_EACH), *spread(without, _MOST_OF_EACH)}
    return shown, bool(boxed)


def _is_alone(progress: CheckProgress) -> bool:
    """With choices a picture has one thing, so the rest of it shows what the thing is not."""
    return bool(progress.check.choices)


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
