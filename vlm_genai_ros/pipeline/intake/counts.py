"""Counts what happens to a camera's frames and chunks."""

from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.record import CheckAnswer, Record


@dataclass
class Counts:
    """Every chunk ends as answered, failed or dropped. `reused` is part of `answered`."""

    frames: int = 0
    refused: int = 0
    unstamped: int = 0
    breaks: int = 0
    chunks: int = 0
    answered: int = 0
    reused: int = 0
    failed: int = 0
    dropped: int = 0
    latency_ms: int | None = None
    # Every frame that is sampled for the scout ends as seen, failed or dropped.
    scout_frames: int = 0
    scout_seen: int = 0
    scout_failed: int = 0
    scout_dropped: int = 0
    scout_doubted: int = 0
    scout_failure: str = ''
    # The things and events that wait for the model, and those that ended without its answer.
    things_waiting: int = 0
    things_not_asked: int = 0
    # Why the latest frame was refused, and why the latest chunk failed. Empty after a good one.
    refusal: str = ''
    failure: str = ''
    # Why the model's latest answer came too late for a check.
    lateness: str = ''
    # Why the latest frame that was judged showed nothing, and whether one picture keeps coming.
    blindness: str = ''
    repeating: bool = False

    def add(self, record: Record) -> None:
        """Count a chunk's record."""
        self.latency_ms = record.latency_ms
        self.failure = record.failure
        if record.error is None:
            self.answered += 1
            self.reused += bool(record.reused)
        else:
            self.failed += 1

    def add_scout_result(self, answers: Mapping[str, CheckAnswer], error: str | None) -> None:
        """Count a frame that the scout has looked at."""
        self.scout_failure = error or ''
        self.scout_failed += bool(error)
        self.scout_seen += not error
        self.scout_doubted += any(answer.doubt for answer in answers.values())

    def scout_figures(self) -> dict[str, float]:
        """Return the scout's counts under the names that diagnostics give them."""
        return {
            'frames_sampled': self.scout_frames,
            'frames_seen': self.scout_seen,
            'frames_failed': self.scout_failed,
            'frames_dropped': self.scout_dropped,
            'frames_in_doubt': self.scout_doubted,
        }

    def figures(self) -> dict[str, float]:
        """Return the counts under the names that diagnostics give them."""
        figures: dict[str, float] = {
            'frames_received': self.frames,
            'frames_refused': self.refused,
            'frames_unstamped': self.unstamped,
            'stamp_breaks': self.breaks,
            'chunks': self.chunks,
            'chunks_answered': self.answered,
            'chunks_reused': self.reused,
            'chunks_failed': self.failed,
            'chunks_dropped': self.dropped,
            'chunks_pending': self.chunks - self.answered - self.failed - self.dropped,
            'things_waiting': self.things_waiting,
            'things_not_asked': self.things_not_asked,
        }
        return figures if self.latency_ms is None else figures | {'latency_ms': self.latency_ms}
