"""The scout's embeddings of recordings' frames, for `teach` and `find`."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.pictures import blindness_of
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording, read_frames

# The note that lists a recording's embeddings. Its number goes up when files start to give other
# pixels. They are then decoded again, and only pictures that have changed are embedded again.
_KEYS = 'keys 2'


class Embeddings:
    """Holds only each frame's key. The embeddings stay in the cache until they are asked for."""

    def __init__(self, encoder: CachedEncoder) -> None:
        self.encoder = encoder
        # By recording, the keys of the frames that were embedded, in this run or an earlier one.
        self._keys: dict[Recording, dict[str, str]] = {}
        # By recording, those of them that show nothing, each with the cause.
        self._blind: dict[Recording, dict[str, str]] = {}
        # Embeddings that a failing cache could not take.
        self._unstored: dict[str, np.ndarray] = {}

    def sample(self, recording: Recording, on_frame: Callable[[], object]) -> list[IndexedFrame]:
        """Return `recording.sample`, without reading a recording that has not changed since."""
        subject = ['sample', recording.settings.scout_rate, *_state(recording)]
        if rows := self.encoder.recall(subject):
            return [IndexedFrame(recording, *fields) for fields in rows]
        frames = recording.sample(on_frame)
        # A recording with problems is read each time, so that they are told each time.
        if not recording.problems():
            rows = [(f.camera, f.number, f.time, f.stamp, f.received, f.restarts) for f in frames]
            self.encoder.remember(subject, rows)
        return frames

    def has(self, frame: IndexedFrame) -> bool:
        """Say whether a frame's embedding is at hand."""
        key = self._keys_of(frame.recording).get(_place(frame), '')
        return bool(key) and (key in self._unstored or self.encoder.has(key))

    def blindness(self, frame: IndexedFrame) -> str:
        """Return why a frame that was embedded shows nothing, or else nothing."""
        return self._blind_of(frame.recording).get(_place(frame), '')

    def embed(
        self, frames: Collection[IndexedFrame], on_frame: Callable[[], object] = lambda: None
    ) -> list[IndexedFrame]:
        """Embed those that are not at hand, and return all but those that cannot be decoded."""
        missing = [frame for frame in frames if not self.has(frame)]
        refused = set()
        for recording, own in groupby(read_frames(missing), lambda pair: pair[0].recording):
            for entry, frame in own:
                on_frame()
                try:
                    self._add(entry, frame)
                except FrameError as error:
                    recording.refuse(str(error))
                    refused.add(entry)
            self.encoder.remember([_KEYS, *_state(recording)], self._keys_of(recording))
            self.encoder.remember(['blind', *_state(recording)], self._blind_of(recording))
        return [frame for frame in frames if frame not in refused]

    def of(self, frames: Sequence[IndexedFrame]) -> np.ndarray:
        """Return the frames' embeddings as one float32 array, which takes 140 kB a frame."""
        self.embed(frames)
        keys = (self._keys_of(frame.recording)[_place(frame)] for frame in frames)
        return np.array([self._unstored.get(k, self.encoder.stored(k)) for k in keys], np.float32)

    def _add(self, entry: IndexedFrame, frame: Frame) -> None:
        picture = self.encoder.picture(frame, entry.rotation)
        embedding = self.encoder.embed(picture)
        key = self.encoder.key_of(picture)
        if not self.encoder.has(key):
            self._unstored[key] = embedding
        self._keys_of(entry.recording)[_place(entry)] = key
        if cause := blindness_of(frame):
            self._blind_of(entry.recording)[_place(entry)] = cause

    def _blind_of(self, recording: Recording) -> dict[str, str]:
        if recording not in self._blind:
            self._blind[recording] = self.encoder.recall(['blind', *_state(recording)]) or {}
        return self._blind[recording]

    def _keys_of(self, recording: Recording) -> dict[str, str]:
        if recording not in self._keys:
            self._keys[recording] = self.encoder.recall([_KEYS, *_state(recording)]) or {}
        return self._keys[recording]


def _place(frame: IndexedFrame) -> str:
    return f'{frame.camera} {frame.number}'


def _state(recording: Recording) -> list[object]:
    """Return all that decides which pictures a recording gives."""
    files = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in recording.files]
    cameras = [(c.name, recording.topics[c.name], c.rotation) for c in recording.cameras.values()]
    return [str(recording.path or recording.given), files, cameras]
