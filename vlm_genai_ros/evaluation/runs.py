"""One run of an evaluation: a set of settings over all sources, with its labels matched up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.answering.verdicts import idle_threshold
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.evaluation.assigning import Assignment, Key
from vlm_genai_ros.evaluation.estimate import Timed, live_records
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import TEACH, Label
from vlm_genai_ros.evaluation.observing import observations, one_a_frame
from vlm_genai_ros.evaluation.replay import Answered
from vlm_genai_ros.evaluation.revisit import IndexedFeed, Spot, ask_about, thumbnails
from vlm_genai_ros.evaluation.scoring import Scored
from vlm_genai_ros.evaluation.tracks import SCOUT, Observation, Track
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.source import Loss, uniform_indices

_THUMBNAILS_EACH = 8


class Run:
    """Takes the answers about each of its `feeds` in turn, and then has `checks`."""

    def __init__(
        self, name: str, settings: Settings, feeds: Sequence[Feed], labels: Sequence[Label]
    ) -> None:
        self.name, self.settings, self.model = name, settings, ''
        self.feeds = [IndexedFeed(feed) for feed in feeds]
        self.chunks = self.failed_chunks = self.live_chunks = 0
        self.scout_frames = self.failed_scout_frames = self.refused_frames = 0
        self.seconds = 0.0
        self.first_failure = ''
        self.losses: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        # The warnings that were logged as they came up.
        self.logged: set[str] = set()
        self.checks: dict[str, Scored] = {}
        self._assignment = Assignment(labels, settings, self.feeds)
        self._tracks: dict[Key, Track] = {}
        self._timed: list[Timed] = []
        self._models: Counter[str] = Counter()
        self._found: dict[tuple[str, str], list[Observation]] = defaultdict(list)
        if not self._assignment.labels:
            raise InputError(f'{name} has no check to score. Set check_names.')
        uses = {label.use for found in self._assignment.labels.values() for label in found}
        if not uses - {TEACH}:
            hint = ['Those marked teach are never scored: add others with vlm-genai label.']
            reasons = hint * bool(uses) + self._assignment.warnings
            raise InputError(f'No label fits {name}. {" ".join(reasons)}')

    def add(self, feed: IndexedFeed, answered: Answered) -> None:
        """Take the next record of the source that is being read."""
        record, chunk = answered.record, answered.chunk
        if record.by == SCOUT:
            self.scout_frames += 1
        else:
            self.chunks += 1
            self.seconds += answered.seconds
            self._models[record.model or self.model] += 1
        self._timed.append(Timed(chunk.camera, chunk.frames[-1].arrival, answered.seconds, record))
        self._take(feed, record)

    def end_of(self, feed: IndexedFeed, backend: Backend) -> list[Record]:
        """Work out what needs a whole source. Return the records of any extra chunks."""
        # Reading the source again starts these counts anew.
        self.refused_frames += feed.refused_frames
        source = self._assignment.name_of(feed)
        self.losses += [{'source': source, **asdict(loss)} for loss in feed.losses]
        cameras = self.settings.active_cameras()
        keys = [
            (feed, camera, check) for camera in feed.topics for check in cameras[camera].checks
        ]
        tracks = {key[1:]: self._assignment.track(key) for key in keys}
        self._tracks |= {key: tracks[key[1:]] for key in keys}
        for pair, track in tracks.items():
            track.replayed, track.audits = self._judged(pair, track)
        wanted = self._unanswered(feed, tracks)
        extra = list(ask_about(feed, wanted, backend)) if wanted else []
        for record in extra:
            self._take(feed, record)
        for pair, track in tracks.items():
            track.extra, _ = self._judged(pair, track)
        timed, self._timed = self._timed, []
        for record, delay in live_records(feed, backend, timed):
            self.live_chunks += record.by != SCOUT
            # Beside a scout, the estimate asks the model about other frames than replay did.
            if not self.first_failure:
                self._count_failure(record)
            for check, observation in observations(feed, record, delay):
                tracks[record.camera or '', check].live.append(observation)
        return extra

    def finish(self) -> None:
        """Score each check over all sources."""
        self._assignment.warn_of_idle(self._tracks.values(), self.name)
        self.warnings += self._assignment.warnings
        for name in self.settings.check_names:
            # A taught check's threshold is the model's, and its probabilities are the scout's.
            check = self.settings.checks[name]
            self.checks[name] = Scored(
                self.tracks(name), None if check.taught else check.threshold
            )
        self.warnings += [
            f'{self.name}: {model} answered {count} of the chunks in place of {self.model}. '
            'Set local_fallback to false to score one model.'
            for model, count in self._models.items()
            if model != self.model
        ]
        self.warnings += sorted(self.logged)

    def tracks(self, check: str) -> list[Track]:
        """Return a check's track on each camera of each source."""
        return [track for (_, _, name), track in self._tracks.items() if name == check]

    def tuned_settings(self) -> Settings | None:
        """Return the settings with each best threshold, if any check has one."""
        tuned = {
            name: replace(self.settings.checks[name], threshold=scored.tuning.threshold)
            for name, scored in self.checks.items()
            if scored.tuning
        }
        return replace(self.settings, checks={**self.settings.checks, **tuned}) if tuned else None

    def picture(self, shown: Iterable[tuple[Track, Observation]]) -> None:
        """Give these observations their thumbnails."""
        keys = {track: key for key, track in self._tracks.items()}
        wanted: dict[IndexedFeed, dict[Observation, list[Spot]]] = defaultdict(dict)
        for track, o in shown:
            feed, camera, _ = keys[track]
            chosen = uniform_indices(len(o.times), _THUMBNAILS_EACH)
            wanted[feed][o] = [feed.spot(camera, o.times[index]) for index in chosen]
        for feed, spots in wanted.items():
            found = thumbnails(feed, [spot for each in spots.values() for spot in each])
            for o, own in spots.items():
                o.thumbnails = [found[spot] for spot in own if spot in found]

    def faults(self) -> list[str]:
        """Say what the figures leave out or hold against the run. Any of it fails the run."""
        texts = [f'Not read whole: {Loss(loss["reason"], loss["frames"])}' for loss in self.losses]
        if self.failed_chunks or self.refused_frames:
            texts.append(
                f'{self.name}: {self.failed_chunks} chunks failed and {self.refused_frames} '
                f'frames were refused. See {self.name}.jsonl.'
            )
        if self.failed_scout_frames:
            texts.append(f'{self.name}: the scout failed on {self.failed_scout_frames} frames.')
        if self.first_failure:
            texts[-1] += f' The first failure: {self.first_failure[:300]}'
        return texts

    def scores(self) -> dict[str, Any]:
        """Return this run's entry in `scores.json`."""
        return {
            'name': self.name,
            'model': self.model,
            'chunks': self.chunks,
            'failed_chunks': self.failed_chunks,
            'scout_frames': self.scout_frames,
            'failed_scout_frames': self.failed_scout_frames,
            'refused_frames': self.refused_frames,
            'lost_frames': sum(loss['frames'] or 0 for loss in self.losses),
            'losses': self.losses,
            'seconds_per_chunk': self.seconds / self.chunks if self.chunks else None,
            'live_dropped_chunks': max(self.chunks - self.live_chunks, 0),
            'checks': {name: scored.figures for name, scored in self.checks.items()},
            'warnings': self.warnings,
        }

    def _count_failure(self, record: Record) -> None:
        if record.failure:
            self.first_failure = self.first_failure or record.failure
            self.failed_scout_frames += record.by == SCOUT
            self.failed_chunks += record.by != SCOUT

    def _take(self, feed: IndexedFeed, record: Record) -> None:
        self._count_failure(record)
        for check, observation in observations(feed, record):
            self._found[record.camera or '', check].append(observation)
        for name, entry in record.answers.items():
            if warning := idle_threshold(name, self.settings.checks[name], entry):
                self.logged.add(warning)

    def _judged(self, pair: tuple[str, str], track: Track) -> tuple[list[Observation], list[bool]]:
        counted, audits = one_a_frame(self._found.pop(pair, []))
        for observation in counted:
            observation.truth = track.truth(observation.times)
        return counted, audits

    def _unanswered(
        self, feed: IndexedFeed, tracks: dict[tuple[str, str], Track]
    ) -> dict[Spot, list[str]]:
        """Return the singly labelled frames that the run did not sample, with their checks."""
        wanted: dict[Spot, list[str]] = defaultdict(list)
        for (camera, check), track in tracks.items():
            # One frame says nothing about how the model does on longer chunks.
            if track.is_taught or self.settings.chunk_size == 1:
                times = {label.start for label in track.labels if label.start == label.end}
                for time in times.intersection(feed.times(camera)) - {
                    o.time for o in track.replayed
                }:
                    if track.truth([time]):
                        wanted[feed.spot(camera, time)].append(check)
        return dict(wanted)
