"""Chooses the frames whose labels teach most, without seeing any other label."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.offline.labels.split import TEACHING_MARGIN, near
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.teaching.fitting import Fitter
from vlm_genai_ros.scout.head import margins

# More candidates than this cost memory and teach no better: thin them with `spread`.
MAX_CANDIDATES = 2000
# So many frames are spread over the text score before the head's doubt takes over.
OPENING = 12
_GOLDEN = (5**0.5 - 1) / 2


class Chooser:
    """Chooses among `frames`, which are in recorded order and have these `embeddings`."""

    def __init__(
        self, fitter: Fitter, frames: Sequence[IndexedFrame], embeddings: np.ndarray, seed: int = 0
    ) -> None:
        self._fitter, self._frames, self._views = fitter, frames, fitter.views(embeddings)
        self._index = {frame: index for index, frame in enumerate(frames)}
        self._ranked = np.argsort(-fitter.text_scores(self._views), 0).T
        self._phase = np.random.default_rng(seed).random()

    def choose(
        self,
        labels: Mapping[IndexedFrame, str],
        count: int = 1,
        avoid: Collection[IndexedFrame] = (),
        taken: Collection[IndexedFrame] = (),
    ) -> list[IndexedFrame]:
        """Return up to `count` more frames to label. `labels` are about some of its own frames.

        It keeps clear of `avoid` (skipped frames, a scoring sample) and of their neighbours.
        The frames in `taken` count as labelled, though their labels are not known.
        """
        closed, crowded = self._near(avoid), self._near([*labels, *taken])
        closed[[self._index[frame] for frame in (*labels, *taken)]] = True
        opening = len(labels) < OPENING or set(labels.values()) != set(self._fitter.answers)
        doubtful = None if opening else self._by_doubt(labels)
        chosen: list[IndexedFrame] = []
        while len(chosen) < count and not closed.all():
            turn = len(labels) + len(avoid) + len(taken) + len(chosen)
            order = self._by_text(turn) if doubtful is None else doubtful
            # A neighbour is taken only when nothing else is left.
            free = order[~(closed | crowded)[order]]
            index = int((free if free.size else order[~closed[order]])[0])
            chosen.append(self._frames[index])
            closed[index] = True
            crowded |= self._near(chosen[-1:])
        return chosen

    def _by_text(self, turn: int) -> np.ndarray:
        """Return the frames from some rank on. The ranks cover all, and the top most densely."""
        ranked = self._ranked[turn % len(self._ranked)]
        share = 0 if turn < len(self._ranked) else (self._phase + turn * _GOLDEN) % 1
        return np.roll(ranked, -int(share**2 * len(ranked)))

    def _by_doubt(self, labels: Mapping[IndexedFrame, str]) -> np.ndarray:
        indices = sorted(self._index[frame] for frame in labels)
        views, answers = self._views[indices], [labels[self._frames[i]] for i in indices]
        head = self._fitter.fit(views, answers, self._fitter.best_prior(views, answers))
        return np.argsort(margins(head.logits(self._views)))

    def _near(self, frames: Collection[IndexedFrame]) -> np.ndarray:
        return near(self._frames, frames, TEACHING_MARGIN)
