"""The recordings as the scout sees them. All checks share this slow work."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording, read_frames
from vlm_genai_ros.offline.teaching.fitting import Fitter, texts_of
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.settings.cameras_and_checks import Check

# Frames from all over the footage that show what is usual in it. Each costs a pass of the scout.
_BACKGROUND = 600


@dataclass(frozen=True)
class Patches:
    """The locator's features of a frame, and of its mirror image with each patch put back."""

    features: np.ndarray
    mirrored: np.ndarray | None


class Footage:
    """Making one reads the recordings. The scout looks at a frame only when that is needed."""

    def __init__(
        self,
        recordings: Collection[Recording],
        checks: Mapping[str, Check],
        encoder: CachedEncoder,
        progress: Progress,
    ) -> None:
        self.checks = checks
        self.encoder = encoder
        self.embeddings = Embeddings(encoder)
        # By the number of patches in a frame.
        self.patches: dict[int, dict[IndexedFrame, Patches]] = defaultdict(dict)
        self._progress = progress
        self._backgrounds: dict[tuple[IndexedFrame, ...], np.ndarray] = {}
        self._fitters: dict[str, Fitter] = {}
        self._sampled: list[IndexedFrame] = []
        for recording in recordings:
            with progress(f'Reading {recording.name}', recording.expected_frames) as on_frame:
                self._sampled += recording.sample(on_frame)

    def frames(self, name: str) -> list[IndexedFrame]:
        """Return the frames that the scout would see on a check's cameras."""
        return [f for f in self._sampled if name in f.recording.cameras[f.camera].checks]

    def background(self, name: str) -> np.ndarray:
        """Return embeddings from all over a check's footage."""
        frames = tuple(self.frames(name))
        if frames not in self._backgrounds:
            # The texts go first and all at once, since each new one loads the text tower.
            self.encoder.embed_texts([t for c in self.checks.values() for t in texts_of(c)])
            some = spread(frames, _BACKGROUND)
            with self._progress('Looking at the footage', len(some)) as on_frame:
                decoded = self.embeddings.embed(some, on_frame)
            self._backgrounds[frames] = self.embeddings.of(decoded)
        return self._backgrounds[frames]

    def fitter(self, name: str) -> Fitter:
        """Return what fits a check's head to whole views."""
        if name not in self._fitters:
            self._fitters[name] = Fitter(self.checks[name], self.encoder, self.background(name))
        return self._fitters[name]

    def views(self, name: str, frames: Collection[IndexedFrame]) -> np.ndarray:
        """Return frames as a check sees them."""
        return self.fitter(name).views(self.embeddings.of(list(frames)))

    def read_patches(
        self, frames: Collection[IndexedFrame], to_mirror: Collection[IndexedFrame], count: int
    ) -> None:
        """Add to `patches` those of the frames that can be decoded, each cut into `count`."""
        locator = self.encoder.locator
        with self._progress('Looking at the labelled frames', len(frames)) as on_frame:
            for entry, frame in read_frames(frames):
                on_frame()
                try:
                    rgb = fitted(Picture(frame.image, entry.rotation, 0).rgb, count)
                except FrameError as error:
                    entry.recording.refuse(str(error))
                    continue
                features = locator.features(rgb).astype(np.float16)
                mirrored = None
                if entry in to_mirror:
                    mirrored = locator.features(rgb[:, ::-1].copy())[:, ::-1].astype(np.float16)
                self.patches[count][entry] = Patches(features=features, mirrored=mirrored)
