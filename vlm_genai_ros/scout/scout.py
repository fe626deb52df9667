"""The scout at work: one pass of an encoder for all checks of a frame."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.close_ups import close_up
from vlm_genai_ros.imaging.pictures import Picture, blindness_of, from_rgb
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.scout.crops import crop_for_encoder
from vlm_genai_ros.scout.encoder import Encoder, RegionHead, text_score, view_of
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.stillness import Still
from vlm_genai_ros.scout.taught import Taught
from vlm_genai_ros.scout.taught_file import read_taught
from vlm_genai_ros.settings.about import NEEDS_BOXES
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.assignment import assign

# Below this logit, the thing is too surely absent to be worth a close look.
_NOT_THERE = -2.0


class LocalScout:
    """The `Scout` for one snapshot of the settings. `make_scout` makes it."""

    def __init__(self, settings: Settings, encoder: Encoder, taught: Mapping[str, Taught]) -> None:
        self.model = encoder.model
        self.encoder = encoder
        self.taught = taught
        self._questions = [c.question for c in settings.scouted_checks().values() if not c.taught]
        # For each camera, the last frame that was judged.
        self._last: dict[str, tuple[Camera, Still, ScoutResult]] = {}

    def load(self) -> None:
        """Get ready to look at full speed."""
        self.encoder.embed_texts(self._questions)
        grey = np.full((90, 160, 3), 128, np.uint8)
        if self._questions or any(taught.head for taught in self.taught.values()):
            Encoder.embed(self.encoder, self.encoder.picture(Frame(from_rgb(grey), 0), 0))
        for patches in {x.thing_head.patches for x in self.taught.values() if x.thing_head}:
            self.encoder.locator.warm_up(fitted(grey, patches))
            # The first pairing imports SciPy, which would hold up the first things for a second.
            assign(np.zeros((1, 1)), most=1)

    def look(self, frame: Frame, camera: Camera) -> ScoutResult:
        """See `Scout`."""
        checks = {n: c for n, c in camera.checks.items() if c.scouted}
        self.encoder.seconds = 0.0
        if cause := blindness_of(frame):
            return ScoutResult(dict.fromkeys(checks, CheckAnswer.unseen(cause)))
        rgb = Picture(frame.image, camera.rotation, 0).rgb
        still = Still.of(rgb, frame.time)
        last = self._last.get(camera.name)
        if not (last and last[0] == camera and last[1].stands_for(still)):
            self._last[camera.name] = last = camera, still, self._judge(rgb, checks)
        return last[2]

    def _judge(self, rgb: np.ndarray, checks: Mapping[str, Check]) -> ScoutResult:
        encoder = self.encoder
        texts = dict(zip(self._questions, encoder.embed_texts(self._questions), strict=True))
        answers = {}
        size = rgb.shape[1::-1]
        crops = {}
        scores = {}
        for name, sightings in self._sight(rgb, checks).items():
            answers[name] = located(self.taught[name], checks[name], sightings, rgb, encoder)
            crops[name] = close_up(sightings[0].box, size, self.taught[name].has_outlines)
        if rest := {name: check for name, check in checks.items() if name not in answers}:
            embedding = encoder.embed(encoder.picture(Frame(from_rgb(rgb), 0), 0))
        for name, check in rest.items():
            if check.taught:
                answers[name] = self.taught[name].whole_view(embedding, encoder.windows, check)
            else:
                view = view_of(embedding, encoder.windows, check.region)
                scores[name] = float(text_score(view, texts[check.question]))
        answers = {name: answers[name] for name in checks if name in answers}
        return ScoutResult(answers, scores, crops=crops)

    def _sight(self, rgb: np.ndarray, checks: Mapping[str, Check]) -> dict[str, list[Sighting]]:
        """Return what each head finds. Those that look equally finely share a pass."""
        by_patches: dict[int, dict[str, RegionHead]] = defaultdict(dict)
        for name, check in checks.items():
            if check.taught and (head := self.taught[name].thing_head):
                by_patches[head.patches][name] = (head, check.region)
        found: dict[str, list[Sighting]] = {}
        for patches, heads in by_patches.items():
            sightings = self.encoder.locate(fitted(rgb, patches), list(heads.values()))
            found |= zip(heads, sightings, strict=True)
        return found


def located(
    taught: Taught, check: Check, sightings: Sequence[Sighting], rgb: np.ndarray, encoder: Encoder
) -> CheckAnswer:
    """Return the answer about a frame's sightings. With choices, each thing gets a close look."""

    def look_closely(sighting: Sighting, others: Sequence[Box]) -> np.ndarray | None:
        if not taught.head or sighting.logit <= _NOT_THERE:
            return None
        return encoder.embed(close_picture(encoder, rgb, sighting.extent, others))

    return taught.located(sightings, look_closely, check)


def close_picture(
    encoder: Encoder, rgb: np.ndarray, box: Box, others: Sequence[Box] = ()
) -> Picture:
    """Return the surroundings of a box, from the frame's own pixels, at the encoder's size."""
    region = crop_for_encoder(rgb, box, others, aspect=encoder.size[0] / encoder.size[1])
    return Picture(from_rgb(rgb), 0, 0, encoder.size, region)


def make_scout(
    settings: Settings,
    before: LocalScout | None = None,
    touched: Collection[str] = (),
    encoder: Encoder | None = None,
) -> LocalScout | None:
    """Return the scout that the checks need, if any. This is quick, and loads no model.

    From the scout `before`, it keeps the encoder, and each file whose parameter is not `touched`.
    """
    if not (checks := settings.scouted_checks()):
        return None
    wanted = (find_scout(settings.scout_model), settings.cpu_threads)
    if before and (before.encoder.folder, before.encoder.threads) == wanted:
        encoder = before.encoder
    encoder = encoder or Encoder(settings)
    taught = {}
    for name, check in checks.items():
        if check.taught:
            kept = before and f'checks.{name}.taught' not in touched and before.taught.get(name)
            taught[name] = kept or read_taught(check.taught)
            taught[name].check_fits(name, check, encoder)
    for name in settings.check_names:
        about = settings.checks.get(name, Check()).about
        if about in taught and not taught[about].thing_head:
            raise InputError(
                f'checks.{name}.about names {about}, which was taught without boxes. {NEEDS_BOXES}'
            )
    return LocalScout(settings, encoder, taught)
