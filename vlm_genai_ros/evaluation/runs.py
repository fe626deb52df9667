"""One run of an evaluation: a set of settings over all sources, with its labels matched up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import UNKNOWN, Record
from vlm_genai_ros.evaluation.estimate import Timed, simulate
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import Label, check_named, contradictions
from vlm_genai_ros.evaluation.matching import labels_for
from vlm_genai_ros.evaluation.replay import Answered
from vlm_genai_ros.evaluation.scoring import Observation, Track, score
from vlm_genai_ros.imaging.pictures import LazyPicture, to_jpeg
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.values import did_you_mean
from vlm_genai_ros.sources.source import uniform_indices

MOST_PICTURED = 100
_THUMBNAIL_SIDE, _THUMBNAILS_EACH = 320, 8


@dataclass
class Run:
    """Collects answers as they come, keeping pixels only for the first mistakes."""

    name: str
    settings: Settings
    feeds: Sequence[Feed]
    labels: Sequence[Label]
    model: str = ''
    chunks: int = 0
    failed_chunks: int = 0
    live_chunks: int = 0
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._cameras = self.settings.active_cameras()
        self._timed: dict[Feed, list[Timed]] = {feed: [] for feed in self.feeds}
        self._pictured = 0
        self._tracks = {
            (feed, camera, check): self._track(feed, camera, check)
            for feed in self.feeds
            for camera in feed.topics
            for check in self._cameras[camera].checks
        }
        if not self._tracks:
            raise InputError(f'{self.name} has no check to score. Set check_names.')
        self._warn_of_strays()
        if not any(track.labels for track in self._tracks.values()):
            raise InputError(f'No label fits {self.name}. {" ".join(self.warnings)}')

    def add(self, feed: Feed, answered: Answered) -> None:
        """Take the next chunk of a source."""
        record, chunk = answered.record, answered.chunk
        self.chunks += 1
        self.seconds += answered.seconds
        self.failed_chunks += bool(record.failure)
        self._timed[feed].append(
            Timed(chunk.camera, chunk.frames[-1].arrival, answered.seconds, record)
        )
        for track, observation in self._observations(feed, record, 0.0):
            if observation.is_mistake and self._pictured < MOST_PICTURED:
                self._pictured += 1
                observation.thumbnails = self._thumbnails(answered)
            track.replayed.append(observation)

    def finish(self, backend: Backend) -> None:
        """Work out what needs the whole run: durations, the live estimate, and idle labels."""
        for (feed, camera, _), track in self._tracks.items():
            first, last = feed.spans.get(camera, (0, 0))
            track.duration = (last - first) / SECOND
        for feed, timed in self._timed.items():
            for chunk, delay in simulate(timed, self.settings, backend):
                self.live_chunks += 1
                for track, observation in self._observations(feed, chunk.record, delay):
                    track.live.append(observation)
        idle = {label for track in self._tracks.values() for label in track.labels}
        for track in self._tracks.values():
            times = [time for observation in track.replayed for time in observation.times]
            idle -= {label for label in track.labels if any(map(label.covers, times))}
        if idle:
            self._warn(sorted(idle, key=lambda label: label.line), 'no sampled frame is in range')

    def tracks(self, check: str) -> list[Track]:
        """Return a check's track on each camera of each source."""
        return [track for (_, _, name), track in self._tracks.items() if name == check]

    def scores(self) -> dict[str, Any]:
        """Return this run's entry in `scores.json`."""
        return {
            'name': self.name,
            'model': self.model,
            'chunks': self.chunks,
            'failed_chunks': self.failed_chunks,
            'refused_frames': sum(feed.refused_frames for feed in self.feeds),
            'seconds_per_chunk': self.seconds / self.chunks if self.chunks else None,
            'live_dropped_chunks': self.chunks - self.live_chunks,
            'checks': {check: score(self.tracks(check)) for check in self.settings.check_names},
            'warnings': self.warnings,
        }

    def _track(self, feed: Feed, camera: str, check: str) -> Track:
        topic = feed.topics[camera]
        labels = labels_for(self.labels, feed, camera, check)
        for first, second in contradictions(labels):
            if second.start < first.end:
                raise InputError(
                    f'Labels, line {first.line} and line {second.line}: the ranges overlap from '
                    f'{second.start:g} s, and disagree about {check}.'
                )
            self._warn([first, second], f'they disagree at {first.end:g} s, which is not scored')
        return Track(' '.join(filter(None, (Path(feed.name).name, camera or topic))), labels)

    def _warn_of_strays(self) -> None:
        used = {label for track in self._tracks.values() for label in track.labels}
        strays: dict[str, list[Label]] = {}
        for label in (label for label in self.labels if label not in used):
            if check_named(label.check, self.settings.check_names):
                reason = f'no source and topic matches {f"{label.source} {label.topic}".strip()!r}'
            else:
                hint = did_you_mean(label.check, self.settings.check_names)
                reason = f'there is no check {label.check!r}.{hint}'
            strays.setdefault(reason, []).append(label)
        for reason, labels in strays.items():
            self._warn(labels, reason)
        if len(self.feeds) > 1 and (shared := [label for label in used if not label.source]):
            self._warn(
                sorted(shared, key=lambda label: label.line), 'no source, so they apply to all'
            )

    def _warn(self, labels: Sequence[Label], reason: str) -> None:
        lines = ', '.join(f'line {label.line}' for label in labels[:10])
        more = f' and {len(labels) - 10} more' if len(labels) > 10 else ''
        text = f'Labels, {lines}{more}: {reason}{"" if reason[-1] in ".?" else "."}'
        if text not in self.warnings:
            self.warnings.append(text)

    def _observations(
        self, feed: Feed, record: Record, delay: float
    ) -> list[tuple[Track, Observation]]:
        camera, found = record.camera or '', []
        stamps = record.skipped_timestamps or record.frame_timestamps or ()
        times = [(stamp - feed.spans[camera][0]) / SECOND for stamp in stamps]
        for check, entry in record.answers.items():
            track = self._tracks[feed, camera, check]
            sure = '' if entry.probability is None else f'P(yes) = {entry.probability:.2f}'
            words = entry.error or record.error or entry.text
            note = '. '.join(filter(None, (sure, words, record.result)))
            answer, state = entry.answer, entry.state or UNKNOWN
            found.append(
                (
                    track,
                    Observation(times, answer, state, times[-1] + delay, track.truth(times), note),
                )
            )
        return found

    def _thumbnails(self, answered: Answered) -> list[bytes]:
        frames = answered.chunk.frames
        rotation = self._cameras[answered.chunk.camera].rotation
        chosen = (frames[i] for i in uniform_indices(len(frames), _THUMBNAILS_EACH))
        try:
            return [
                to_jpeg(LazyPicture(f.image, rotation, _THUMBNAIL_SIDE).rgb, 75) for f in chosen
            ]
        except FrameError:
            return []
