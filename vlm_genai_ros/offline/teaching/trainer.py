"""Teaches a check on whole pictures, where nobody has pointed at the thing."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.teaching import quality
from vlm_genai_ros.offline.teaching.fitting import Fitter
from vlm_genai_ros.offline.teaching.result import Trained, counted
from vlm_genai_ros.scout.head import margins
from vlm_genai_ros.scout.taught import Taught
from vlm_genai_ros.settings.cameras_and_checks import Check

# The most of the teaching footage that all checks together send to the model as doubt.
_DOUBTED = 0.12
_LANDMARKS = 32
# A picture is unfamiliar if it is this much further from every landmark than held-out ones are.
_STRANGENESS, _ALWAYS_FAMILIAR = 1.5, 0.8


class Trainer:
    """One check that is being taught. `background` holds embeddings from all over its footage."""

    def __init__(
        self, name: str, check: Check, embeddings: Embeddings, background: np.ndarray
    ) -> None:
        self.name, self.check, self.embeddings = name, check, embeddings
        self.fitter = Fitter(check, embeddings.encoder, background)
        self._encoder, self._background = embeddings.encoder, background

    def usable(self, labels: Mapping[IndexedFrame, str]) -> dict[IndexedFrame, str]:
        """Embed the labelled frames, and return those that could be decoded."""
        return {frame: labels[frame] for frame in self.embeddings.embed(labels)}

    def views(self, frames: Collection[IndexedFrame]) -> np.ndarray:
        """Return frames as this check sees them."""
        return self.fitter.views(self.embeddings.of(list(frames)))

    def learn(self, labels: Mapping[IndexedFrame, str], among: int, hold_out: bool) -> Trained:
        """Fit the head to labels in recorded order, as one among so many checks."""
        fitter, answers = self.fitter, list(labels.values())
        views = self.views(labels)
        prior = fitter.best_prior(views, answers)
        head = fitter.fit(views, answers, prior)
        leads = margins(head.logits(fitter.views(self._background)))
        # A check alone doubts from 0.27 to 0.73. Any check's doubt costs the model a look, so each
        # of several gets a narrower band.
        sure_from = min(among**-0.5, float(np.quantile(leads, _DOUBTED / among)))
        pictures = self._background[:, 0]
        taught = Taught(
            self.check.question,
            fitter.answers,
            self.check.region,
            self._encoder.model,
            self._encoder.fingerprint,
            sure_from,
            head,
            _landmarks(pictures),
            _familiar_from(pictures),
        )
        notes = [f'Taught on {len(labels)} frames: {counted(answers, self.check)}.']
        if hold_out:
            notes.append(quality.held_out(fitter, labels, views, prior))
        return Trained(self.name, taught, labels, notes)


def _landmarks(pictures: np.ndarray) -> np.ndarray:
    """Return the most typical picture, and then each time the one least like those so far."""
    chosen: Sequence[int] = [int((pictures @ pictures.mean(0)).argmax())]
    while len(chosen) < min(_LANDMARKS, len(pictures)):
        chosen = [*chosen, int((pictures @ pictures[chosen].T).max(1).argmin())]
    return pictures[chosen]


def _familiar_from(pictures: np.ndarray) -> float:
    if len(pictures) < 2:
        return _ALWAYS_FAMILIAR
    first, second = np.array_split(pictures, 2)
    likeness = [(a @ _landmarks(b).T).max(1) for a, b in ((first, second), (second, first))]
    distance = 1 - float(np.quantile(np.concatenate(likeness), 0.01))
    return min(1 - _STRANGENESS * distance, _ALWAYS_FAMILIAR)
