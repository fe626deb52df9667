"""One run of an evaluation: a set of settings, played over all recordings and then scored."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

from vlm_genai_ros.core.found import truncation_warnings
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.evaluation import label_use
from vlm_genai_ros.offline.evaluation.collecting import RecordingTracks
from vlm_genai_ros.offline.evaluation.files import EXTRA, PARAMS, RECORDS
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored, Threshold
from vlm_genai_ros.offline.evaluation.metrics.tracks import Track
from vlm_genai_ros.offline.evaluation.scores import RunScores
from vlm_genai_ros.offline.evaluation.tally import Tally
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.estimate import Timed, live_records
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.verdicts import idle_threshold
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.scout.taught import TAUGHT_THRESHOLD
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.fields import Settings

# Records to save, each with the ending of its file's name.
_Records = Generator[tuple[str, Record], None, None]


class Run:
    """Making one checks that the labels fit. After `play`, it has `checks` and `scores`."""

    def __init__(
        self, name: str, labels: LabelSet, settings: Settings, given_file: str | None = None
    ) -> None:
        label_use.refuse_unless_any_fits(name, labels, settings)
        self.name = name
        self.settings = settings
        self.recordings = labels.recordings
        self.scores = RunScores(name, given_file=given_file, params_file=f'{name}{PARAMS}')
        self.tally = Tally(self.scores)
        self.checks: dict[str, Scored] = {}
        # The warnings that were logged as they came up.
        self.logged: set[str] = set()
        self._truncations: set[str] = set()
        self._labels = labels
        self._tracks: list[Track] = []

    def play(
        self, backend: Backend, scout: LocalScout | None, on_frame: Callable[[], object]
    ) -> _Records:
        """Answer all recordings, and yield each record."""
        self.scores.model = backend.model
        for recording in self.recordings:
            yield from self._play_one(recording, backend, scout, on_frame)
        for name in self.settings.check_names:
            tracks = [track for track in self._tracks if track.check == name]
            threshold = _threshold(name, self.settings.checks[name], backend)
            self.checks[name] = Scored(tracks, threshold)
            self.scores.checks[name] = self.checks[name].figures
        self.scores.warnings = self._warnings(scout)

    def _play_one(
        self,
        recording: Recording,
        backend: Backend,
        scout: LocalScout | None,
        on_frame: Callable[[], object],
    ) -> _Records:
        """Replay, then ask about the labelled frames that it skipped, then estimate a live run."""
        replayed = []
        with closing(replay(recording, backend, scout, on_frame)) as answers:
            for answered in answers:
                timed = Timed.of(answered)
                replayed.append(timed)
                self.tally.count_replayed(timed)
                self._note_idle_thresholds(answered.record)
                self.logged.update(truncation_warnings(answered.record))
                yield RECORDS, replace(answered.record, source=recording.given)
        self.tally.count_losses(recording)
        collected = RecordingTracks(recording, self._labels, scout, replayed)

        extra = []
        unanswered = collected.unanswered()
        for frame, record in answer_frames(unanswered, backend, scout, obey_detectors=True):
            extra.append((frame, record))
            self.tally.count_failure(record)
            self._note_idle_thresholds(record)
            self._truncations.update(truncation_warnings(record))
            yield EXTRA, replace(record, source=recording.given)
        collected.add_extra(extra)

        for live in live_records(recording, backend, scout, replayed):
            self.tally.count_live(live.record)
            collected.add_live(live)
        self._tracks += collected.tracks

    def _note_idle_thresholds(self, record: Record) -> None:
        for name, entry in record.answers.items():
            if warning := idle_threshold(name, self.settings.checks[name], entry):
                self.logged.add(warning)

    def _warnings(self, scout: LocalScout | None) -> list[str]:
        label_use.warn_of_unused(self.name, self._labels, self._tracks, self.settings.chunk_size)
        teaching = label_use.teaching_warnings(self.scores, self._labels, self._tracks, scout)
        fallbacks = [
            f'{self.name}: {model} answered {count} of the chunks in place of '
            f'{self.scores.model}. Set local_fallback to false to score one model.'
            for model, count in self.tally.models.items()
            if model != self.scores.model
        ]
        boxes = label_use.box_warnings(self.name, self._tracks)
        of_records = sorted(self.logged | self._truncations)
        return [*self._labels.warnings, *teaching, *boxes, *fallbacks, *of_records]


def _threshold(name: str, check: Check, backend: Backend) -> Threshold:
    """Return the one that cuts the probabilities on which the check is scored."""
    if check.taught:
        value = TAUGHT_THRESHOLD if check.taught_threshold is None else check.taught_threshold
        return Threshold(parameter=f'checks.{name}.taught_threshold', value=value)
    if check.is_detected:
        return Threshold(parameter=f'checks.{name}.when_score', value=check.when_score)
    value = backend.threshold if check.threshold is None else check.threshold
    return Threshold(parameter=f'checks.{name}.threshold', value=value)
