"""The scout's embeddings of recordings' frames, for `teach` and `find`."""

from collections.abc import Callable, Sequence

import numpy as np

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.pictures import LazyPicture
from vlm_genai_ros.recordings.index import IndexedFrame, RateFilter
from vlm_genai_ros.recordings.recording import Recording, read_frames
from vlm_genai_ros.scout.cache import CachedEncoder


class Embeddings:
    """Holds only each frame's key. The embeddings stay in the cache until they are asked for."""

    def __init__(self, encoder: CachedEncoder) -> None:
        self.encoder = encoder
        self._keys: dict[IndexedFrame, str] = {}
        # Embeddings that a failing cache could not take.
        self._unstored: dict[str, np.ndarray] = {}

    def scan(
        self, recording: Recording, on_frame: Callable[[], object] = lambda: None
    ) -> list[IndexedFrame]:
        """Embed the frames that `scout_rate` samples, and return them, camera by camera.

        A recording that was scanned before, and has not changed, is not read.
        """
        subject = _scan_subject(recording)
        rows = self.encoder.recall(subject)
        if rows and all(self.encoder.has(key) for key, *_ in rows):
            keys = {IndexedFrame(recording, *fields): key for key, *fields in rows}
        else:
            keys = self._embed(recording, on_frame)
            # A recording with problems is read each time, so that they are told each time.
            if not recording.problems():
                rows = [
                    (key, e.camera, e.number, e.time, e.stamp, e.received, e.restarts)
                    for e, key in keys.items()
                ]
                self.encoder.remember(subject, rows)
        if not keys:
            raise InputError(f'{recording.given} has no frame that can be read.')
        self._keys |= keys
        return sorted(keys, key=lambda entry: list(recording.cameras).index(entry.camera))

    def of(self, frames: Sequence[IndexedFrame]) -> np.ndarray:
        """Return scanned frames' embeddings as one float32 array, which takes 140 kB a frame."""
        keys = {entry: self._keys[entry] for entry in frames}
        found = {e: self._unstored.get(key, self.encoder.stored(key)) for e, key in keys.items()}
        # The cache may have dropped some since the scan.
        for entry, frame in read_frames(e for e, known in found.items() if known is None):
            found[entry] = self.encoder.embed(self._picture(entry, frame))
        return np.array([found[entry] for entry in frames], np.float32)

    def _embed(
        self, recording: Recording, on_frame: Callable[[], object]
    ) -> dict[IndexedFrame, str]:
        rates = {name: RateFilter(recording.settings.scout_rate) for name in recording.cameras}
        keys = {}
        for entry, frame in recording.read(on_frame):
            if rates[entry.camera].keeps(entry):
                picture = self._picture(entry, frame)
                try:
                    embedding, key = self.encoder.embed(picture), self.encoder.key_of(picture)
                except FrameError as error:
                    recording.refuse(str(error))
                    continue
                if not self.encoder.has(key):
                    self._unstored[key] = embedding
                keys[entry] = key
        return keys

    def _picture(self, entry: IndexedFrame, frame: Frame) -> LazyPicture:
        return self.encoder.picture(frame, entry.recording.cameras[entry.camera].rotation)


def _scan_subject(recording: Recording) -> list[object]:
    """Return all that decides which frames a scan gives."""
    states = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in recording.files]
    cameras = [(c.name, recording.topics[c.name], c.rotation) for c in recording.cameras.values()]
    return [str(recording.path or recording.given), states, cameras, recording.settings.scout_rate]
