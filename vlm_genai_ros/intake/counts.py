"""Counts what happens to a camera's frames and chunks."""

from dataclasses import dataclass

from vlm_genai_ros.core.record import Record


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
    # Why the latest frame was refused, and why the latest chunk failed. Empty after a good one.
    refusal: str = ''
    failure: str = ''

    def add(self, record: Record) -> None:
        """Count a chunk's record."""
        self.latency_ms, self.failure = record.latency_ms, record.failure
        if record.error is None:
            self.answered += 1
            self.reused += bool(record.reused)
        else:
            self.failed += 1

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
        }
        return figures if self.latency_ms is None else figures | {'latency_ms': self.latency_ms}
