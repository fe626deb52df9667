"""One run of an evaluation: a set of settings over all recordings, held against the labels."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.evaluation.files import EXTRA, RECORDS
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.observing import observations, one_a_frame
from vlm_genai_ros.offline.evaluation.scores import LostPart, RunScores
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.offline.labels.reading import TEACH, Label
from vlm_genai_ros.offline.labels.truth import Truth
from vlm_genai_ros.offline.recordings.fingerprints import find_again
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.estimate import Timed, live_records
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.pipeline.answering.verdicts import idle_threshold
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.scout.taught import TAUGHT_THRESHOLD
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.source import Loss

# One recording's tracks, by camera and check.
_Tracks = dict[tuple[str, str], Track]


class Run:
    """Making one checks that the labels fit. After `play`, it has `checks` and `scores`."""

    def __init__(self, name: str, labels: LabelSet, settings: Settings) -> None:
        self.name, self.labels, self.recordings = name, labels, labels.recordings
        self.settings = settings
        self.scores = RunScores(name)
        self.checks: dict[str, Scored] = {}
        # The warnings that were logged as they came up.
        self.logged: set[str] = set()
        self._tracks: dict[str, list[Track]] = defaultdict(list)
        self._found: dict[tuple[str, str], list[Observation]] = defaultdict(list)
        self._models: Counter[str] = Counter()
        self._seconds, self._live_chunks, self._first_failure = 0.0, 0, ''
        if not any(c.checks for each in self.recordings for c in each.cameras.values()):
            raise InputError(f'{name} has no check to score. Set check_names.')
        uses = {label.use for check in self.settings.check_names for label in labels.about(check)}
        if not uses - {TEACH}:
            hint = ['Those marked teach are never scored: add others with vlm-genai label.']
            reasons = hint * bool(uses) + labels.warnings
            raise InputError(f'No label fits {name}. {" ".join(reasons)}')

    def play(
        self, backend: Backend, scout: LocalScout | None, on_frame: Callable[[], object]
    ) -> Generator[tuple[str, Record], None, None]:
        """Answer all recordings. Yield each record, with its file's ending."""
        self.scores.model = backend.model
        for recording in self.recordings:
            timed = []
            with closing(replay(recording, backend, scout, on_frame)) as answers:
                for answered in answers:
                    timed.append(Timed.of(answered.chunk, answered.seconds, answered.record))
                    self._count(timed[-1])
                    yield RECORDS, self._take(_frames(recording, timed[-1]), answered.record)
            self._count_losses(recording)
            tracks = self._new_tracks(recording, scout)
            for pair, track in tracks.items():
                track.replayed, track.audits = self._judged(pair, track)
            for frame, record in answer_frames(_unanswered(recording, tracks), backend, scout):
                yield EXTRA, self._take([frame], record)
            for pair, track in tracks.items():
                track.extra, _ = self._judged(pair, track)
                self._tracks[pair[1]].append(track)
            for live in live_records(recording, backend, scout, timed):
                self._take_live(recording, tracks, live)
        self._finish(scout, backend.threshold)

    def tuned_settings(self) -> Settings | None:
        """Return the settings with each best threshold, if any check has one."""
        tuned = {
            name: replace(check, **{threshold_name(check): tuning.threshold})  # type: ignore[arg-type]
            for name, check in self.settings.checks.items()
            if name in self.checks and (tuning := self.checks[name].tuning)
        }
        return replace(self.settings, checks={**self.settings.checks, **tuned}) if tuned else None

    def faults(self) -> list[str]:
        """Say what the figures leave out or hold against the run. Any of it fails the run."""
        own = self.scores
        texts = [f'Not read whole: {Loss(loss.reason, loss.frames)}' for loss in own.losses]
        if own.failed_chunks or own.refused_frames:
            texts.append(
                f'{self.name}: {own.failed_chunks} chunks failed and {own.refused_frames} '
                f'frames were refused. See {self.name}{RECORDS}.'
            )
        if own.failed_scout_frames:
            texts.append(f'{self.name}: the scout failed on {own.failed_scout_frames} frames.')
        if self._first_failure:
            texts[-1] += f' The first failure: {self._first_failure[:300]}'
        return texts

    def _count(self, timed: Timed) -> None:
        if timed.record.by == SCOUT:
            self.scores.scout_frames += 1
        else:
            self.scores.chunks += 1
            self._seconds += timed.seconds
            self._models[timed.record.model or self.scores.model] += 1

    def _count_failure(self, record: Record) -> None:
        if record.failure:
            self._first_failure = self._first_failure or record.failure
            self.scores.failed_scout_frames += record.by == SCOUT
            self.scores.failed_chunks += record.by != SCOUT

    def _count_losses(self, recording: Recording) -> None:
        self.scores.refused_frames += recording.refused_frames
        for loss in recording.losses:
            self.scores.losses.append(LostPart(recording.name, loss.reason, loss.frames))
            self.scores.lost_frames += loss.frames or 0

    def _take(self, frames: Sequence[IndexedFrame], record: Record) -> Record:
        self._count_failure(record)
        for check, observation in observations(frames, record):
            self._found[frames[0].camera, check].append(observation)
        for name, entry in record.answers.items():
            if warning := idle_threshold(name, self.settings.checks[name], entry):
                self.logged.add(warning)
        return replace(record, source=frames[0].recording.given)

    def _take_live(self, recording: Recording, tracks: _Tracks, live: Timed) -> None:
        self._live_chunks += live.record.by != SCOUT
        # Beside a scout, the estimate asks the model about other frames than replay did.
        if not self._first_failure:
            self._count_failure(live.record)
        for check, seen in observations(_frames(recording, live), live.record, live.seconds):
            tracks[live.camera, check].live.append(seen)

    def _new_tracks(self, recording: Recording, scout: LocalScout | None) -> _Tracks:
        taught = scout.taught if scout else {}
        known = {name: each.taught_on for name, each in taught.items() if each.taught_on}
        again = find_again(recording, known)
        tracks = {}
        for camera, own in recording.cameras.items():
            for name, check in own.checks.items():
                taught_on = [(frame.time, frame.time) for frame in again.get(name, ())]
                truth = Truth(
                    self.labels.on(recording, camera, name),
                    recording.times(camera),
                    check.choices,
                    taught_on if check.taught else None,
                )
                tracks[camera, name] = Track(
                    recording.title(camera),
                    truth,
                    key=(recording.name, recording.topics[camera]),
                    files=[picture.name for picture in recording.pictures],
                )
        return tracks

    def _judged(self, pair: tuple[str, str], track: Track) -> tuple[list[Observation], list[bool]]:
        counted, audits = one_a_frame(self._found.pop(pair, []))
        for observation in counted:
            observation.truth = track.labels.of(observation.times)
        return counted, audits

    def _finish(self, scout: LocalScout | None, model_threshold: float) -> None:
        own = self.scores
        self._warn_of_unused_labels()
        own.warnings += self.labels.warnings
        for name in self.settings.check_names:
            check = self.settings.checks[name]
            threshold = getattr(check, threshold_name(check))
            default = TAUGHT_THRESHOLD if check.taught else model_threshold
            scored = Scored(self._tracks[name], default if threshold is None else threshold)
            self.checks[name], own.checks[name] = scored, scored.figures
            if scout and name in scout.taught:
                own.warnings += self._teaching_warnings(name, scout)
        own.warnings += [
            f'{self.name}: {model} answered {count} of the chunks in place of {own.model}. '
            'Set local_fallback to false to score one model.'
            for model, count in self._models.items()
            if model != own.model
        ]
        own.warnings += sorted(self.logged)
        own.seconds_per_chunk = self._seconds / own.chunks if own.chunks else None
        own.live_dropped_chunks = max(own.chunks - self._live_chunks, 0)

    def _teaching_warnings(self, name: str, scout: LocalScout) -> Iterator[str]:
        figures = self.scores.checks[name]
        if figures.teaching_chunks and not figures.chunks:
            yield (
                f'{self.name}: every labelled frame taught {name}, or is beside one that did, so '
                'none is scored. Label another recording.'
            )
        elif not scout.taught[name].taught_on and not all(x.use for x in self.labels.about(name)):
            yield (
                f'{self.name}: the file of {name} does not say which frames taught it. If these '
                'did, its figures are too good. Teach it again to be sure.'
            )

    def _warn_of_unused_labels(self) -> None:
        """Name the labels that no answer was held against, on any camera."""
        rows: dict[tuple[Path, int], Label] = {}
        sampled, scored = set(), set()
        for track in (track for tracks in self._tracks.values() for track in tracks):
            truth = track.labels
            in_any = sorted(time for o in track.observations for time in o.times)
            in_scored = sorted(time for o in track.scored for time in o.times)
            for label in truth.rows:
                key, is_frame = (label.origin, label.line), label.start == label.end
                rows[key] = label
                excused = is_frame and not truth.of([label.start])
                if excused or _holds_one(label, in_any):
                    sampled.add(key)
                if excused or not is_frame or _holds_one(label, in_scored):
                    scored.add(key)
        if self.settings.chunk_size > 1:
            self.labels.warn(
                [label for key, label in rows.items() if key not in scored],
                'one frame cannot score a longer chunk. Set chunk_size to 1, or label stretches.',
            )
            sampled |= rows.keys() - scored
        self.labels.warn(
            [label for key, label in rows.items() if key not in sampled],
            f'no sampled frame is in range, in the run {self.name}.',
        )


def threshold_name(check: Check) -> str:
    """Return the parameter that cuts the probabilities on which a check is scored."""
    return 'taught_threshold' if check.taught else 'threshold'


def _frames(recording: Recording, timed: Timed) -> list[IndexedFrame]:
    return [recording.index[timed.camera][number] for number in timed.numbers]


def _unanswered(recording: Recording, tracks: _Tracks) -> dict[IndexedFrame, list[str]]:
    """Return the singly labelled frames that the run did not sample, with their checks."""
    wanted = defaultdict(list)
    for (camera, check), track in tracks.items():
        # One frame says nothing about how the model does on longer chunks.
        if track.labels.is_taught or recording.settings.chunk_size == 1:
            times = {label.start for label in track.labels.rows if label.start == label.end}
            times -= {observation.time for observation in track.replayed}
            for frame in {f.time: f for f in recording.index[camera] if f.time in times}.values():
                if track.labels.of([frame.time]):
                    wanted[frame].append(check)
    return dict(wanted)


def _holds_one(label: Label, times: Sequence[float]) -> bool:
    first = bisect_left(times, label.start - SLACK)
    return first < len(times) and label.covers(times[first])
