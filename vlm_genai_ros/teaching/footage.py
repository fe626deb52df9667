"""A recording's frames as the scout samples them, with their embeddings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.intake.intake import Intake
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import uniform_indices

T = TypeVar('T')


@dataclass(frozen=True)
class Shot:
    """A sampled frame without its pixels. `time` is as in labels: seconds from the first frame."""

    footage: 'Footage' = field(repr=False)
    # Its place among the frames that `Footage.sampled` yields.
    number: int
    time: float
    stamp: int
    frame_id: str
    key: str

    @property
    def embedding(self) -> np.ndarray:
        """Its embedding, read from the cache."""
        return self.footage.embedding_of(self)


class Footage:
    """One camera of one source, at `scout_rate`. Making it reads nothing."""

    def __init__(self, feed: Feed, camera: str, encoder: CachedEncoder) -> None:
        if feed.is_endless:
            raise InputError(f'{feed.name} is a live camera. Record a bag first.')
        self.feed, self.camera, self.encoder = feed, camera, encoder
        # Cameras of one recording see the same moments, so theirs are neighbours too.
        self.recording = str(typed_path(feed.name).resolve())
        # Grows while `scan` runs, and another thread may read it meanwhile.
        self.shots: list[Shot] = []
        self.refused_frames = 0
        self._own = replace(
            feed.settings.active_cameras()[camera], frame_rate=feed.settings.scout_rate
        )
        # Embeddings that a failing cache could not take.
        self._unstored: dict[str, np.ndarray] = {}

    def scan(self, on_frame: Callable[[], object] = lambda: None) -> Iterator[Shot]:
        """Fill `shots`, and yield each. A recording that was scanned before is not read."""
        self.shots, topic = [], self._identity()
        rows = self.encoder.recall(topic)
        if rows and all(self.encoder.has(row[-1]) for row in rows):
            self.shots = [Shot(self, *row) for row in rows]
            yield from self.shots
            return
        rows = []
        for number, (time, frame) in enumerate(self.sampled(on_frame)):
            picture = self.encoder.picture(frame, self._own.rotation)
            try:
                embedding, key = self.encoder.embed(picture), self.encoder.key_of(picture)
            except FrameError:
                self.refused_frames += 1
                continue
            if not self.encoder.has(key):
                self._unstored[key] = embedding
            rows.append((number, time, frame.stamp, frame.frame_id, key))
            self.shots.append(Shot(self, *rows[-1]))
            yield self.shots[-1]
        # A recording with losses is read each time, so that they are told each time.
        if not self.feed.losses and not self.refused_frames:
            self.encoder.remember(topic, rows)

    def sampled(
        self, on_frame: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[float, Frame]]:
        """Read the source, and yield each sampled frame with its time. This embeds nothing."""
        settings = replace(self.feed.settings, chunk_size=1, chunk_overlap=0)
        intake = Intake(self._own, settings, OpenCvImaging())
        # A picture's time is its place in the folder, even if the first one is damaged.
        first = 0 if self.feed.files else None
        for camera, frame in self.feed.frames(on_frame):
            if camera == self.camera and (chunk := intake.take(frame).chunk):
                first = chunk.frames[0].stamp if first is None else first
                yield (chunk.frames[0].stamp - first) / SECOND, chunk.frames[0]
        self.refused_frames = max(self.refused_frames, intake.counts.refused)

    def frames(self, shots: Collection[Shot]) -> Iterator[tuple[Shot, Frame]]:
        """Read the source as far as needed, and yield those of the shots that are its own."""
        wanted = {shot.number: shot for shot in shots if shot.footage is self}
        for number, (_, frame) in enumerate(self.sampled() if wanted else ()):
            if number in wanted:
                yield wanted.pop(number), frame
            if not wanted:
                return

    def embedding_of(self, shot: Shot) -> np.ndarray:
        """Return a shot's embedding, and make it anew if the cache has lost it."""
        embedding = self._unstored.get(shot.key)
        if embedding is None and (embedding := self.encoder.stored(shot.key)) is None:
            _, frame = next(self.frames([shot]))
            return self.encoder.embed(self.encoder.picture(frame, self._own.rotation))
        return embedding

    def _identity(self) -> list[object]:
        path = typed_path(self.feed.name).resolve()
        files = sorted(path.iterdir()) if path.is_dir() else [path] * path.exists()
        states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        how = [self.feed.topics[self.camera], self._own.rotation, self._own.frame_rate]
        return [str(path), states, how]


def embeddings_of(shots: Sequence[Shot]) -> np.ndarray:
    """Return the shots' embeddings as one float32 array, which takes 140 kB a shot."""
    return np.array([shot.embedding for shot in shots], np.float32)


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most so many of the items, evenly spaced."""
    return [items[index] for index in uniform_indices(len(items), most)]
