"""The scout at work: one pass of the encoder for all checks of a frame."""

from collections.abc import Collection, Mapping

import numpy as np

from vlm_genai_ros.answering.scout import ScoutResult
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.pictures import blindness_of, from_rgb
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.scout.encoder import Encoder, text_score, view_of
from vlm_genai_ros.scout.taught import Taught, read_taught
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings


class LocalScout:
    """The `Scout` for one snapshot of the settings. `make_scout` makes it."""

    def __init__(self, settings: Settings, encoder: Encoder, taught: Mapping[str, Taught]) -> None:
        self.model, self.encoder, self.taught = encoder.model, encoder, taught
        self._questions = [c.question for c in settings.scouted_checks().values() if not c.taught]

    def load(self) -> None:
        """Get ready to look at full speed."""
        self.encoder.embed_texts(self._questions)
        grey = Frame(from_rgb(np.full((32, 32, 3), 128, np.uint8)), 0)
        Encoder.embed(self.encoder, self.encoder.picture(grey, 0))

    def look(self, frame: Frame, camera: Camera) -> ScoutResult:
        """See `Scout`."""
        if cause := blindness_of(frame):
            scouted = (name for name, check in camera.checks.items() if check.scouted)
            return ScoutResult(dict.fromkeys(scouted, CheckAnswer.unseen(cause)))
        encoder, answers, scores = self.encoder, {}, {}
        texts = dict(zip(self._questions, encoder.embed_texts(self._questions), strict=True))
        embedding = encoder.embed(encoder.picture(frame, camera.rotation))
        for name, check in camera.checks.items():
            if check.scouted and check.taught:
                taught = self.taught[name]
                answers[name] = taught.answer(embedding, encoder.windows, check)
            elif check.scouted:
                view = view_of(embedding, encoder.windows, check.region)
                scores[name] = float(text_score(view, texts[check.question]))
        return ScoutResult(answers, scores)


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
    return LocalScout(settings, encoder, taught)
