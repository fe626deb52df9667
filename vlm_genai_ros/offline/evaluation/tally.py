"""Counts a run's work: what was asked of whom, what it cost, and what failed or was lost."""

from collections import Counter

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.evaluation.files import RECORDS
from vlm_genai_ros.offline.evaluation.observing import who_was_asked
from vlm_genai_ros.offline.evaluation.scores import LostPart, RunScores
from vlm_genai_ros.offline.recordings.recording import Recording, Unjudged
from vlm_genai_ros.offline.replay.estimate import Timed
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.pipeline.answering.states import MODEL
from vlm_genai_ros.sources.source import Loss

# Characters. A server's error can be a whole web page.
_LONGEST_FAILURE = 300


class Tally:
    """It keeps the counts in the run's `scores` up to date."""

    def __init__(self, scores: RunScores) -> None:
        self._scores = scores
        # How many chunks each model answered. There are two if a server fell back.
        self.models: Counter[str] = Counter()
        self._seconds = 0.0
        self._live_chunks = 0
        self._first_failure = ''
        self._unjudged: list[Unjudged] = []
        self._has_failed_recording = False

    def count_replayed(self, timed: Timed) -> None:
        """Take a record of replay."""
        scores = self._scores
        self.count_failure(timed.record)
        asked = who_was_asked(timed.record)
        if asked == SCOUT:
            scores.scout_frames += 1
        elif asked == MODEL:
            self.models[timed.record.model or scores.model] += 1
            self._seconds += timed.seconds
            scores.chunks += 1
            scores.seconds_per_chunk = self._seconds / scores.chunks
            self._count_dropped()

    def count_live(self, record: Record) -> None:
        """Take a record of the live estimate."""
        if who_was_asked(record) == MODEL:
            self._live_chunks += 1
            self._count_dropped()
        # It mostly repeats replay's failures. But beside a scout, it asks about other frames.
        if not self._first_failure:
            self.count_failure(record)

    def count_failure(self, record: Record) -> None:
        """Take a record that may have failed."""
        if not record.failure:
            return
        self._first_failure = self._first_failure or record.failure
        if record.by:
            self._scores.failed_scout_frames += 1
        else:
            self._scores.failed_chunks += 1

    def count_losses(self, recording: Recording) -> None:
        """Take a recording that has been read."""
        self._scores.refused_frames += recording.refused_frames
        self._unjudged += recording.unjudged
        self._has_failed_recording |= recording.has_failed
        for loss in recording.losses:
            self._scores.losses.append(LostPart(recording.name, loss.reason, loss.frames))
            self._scores.lost_frames += loss.frames or 0

    def faults(self) -> list[str]:
        """Say what the figures leave out or hold against the run. Any of it fails the run."""
        own = self._scores
        texts = [f'Not read whole: {Loss(loss.reason, loss.frames)}' for loss in own.losses]
        if own.failed_chunks or own.refused_frames:
            texts.append(
                f'{own.name}: {own.failed_chunks} chunks failed and {own.refused_frames} '
                f'frames were refused. See {own.name}{RECORDS}.'
            )
        if own.failed_scout_frames:
            texts.append(f'{own.name}: the scout failed on {own.failed_scout_frames} frames.')
        if self._first_failure:
            texts[-1] += f' The first failure: {self._first_failure[:_LONGEST_FAILURE]}'
        return texts + [
            f'{own.name}: {each.text}' for each in self._unjudged if not each.is_failure
        ]

    @property
    def has_failed(self) -> bool:
        """Whether its results are too poor to replace earlier ones."""
        return bool(self._first_failure) or self._has_failed_recording

    def _count_dropped(self) -> None:
        self._scores.live_dropped_chunks = max(self._scores.chunks - self._live_chunks, 0)
