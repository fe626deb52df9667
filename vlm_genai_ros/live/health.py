"""Counts what happens to a camera's frames, and says in words why nothing comes out."""

import enum
from collections import deque
from dataclasses import dataclass

_WINDOW = 10.0
_SILENCE = 3.0


class Level(enum.IntEnum):
    """The levels of REP 107."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass
class Tally:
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


class Pulse:
    """Rates over the last ten seconds, from a tally that is looked at now and then."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, int, int]] = deque()
        self._last_frame = 0.0
        self._pauses = deque([0.0], maxlen=2)

    def look(self, tally: Tally, now: float) -> tuple[dict[str, float], bool]:
        """Return the rates, and whether the camera has been silent for longer than is usual."""
        if not self._history:
            self._last_frame = now
        elif tally.frames > self._history[-1][1]:
            self._pauses.append(now - self._last_frame)
            self._last_frame = now
        self._history.append((now, tally.frames, tally.answered))
        while now - self._history[0][0] > _WINDOW:
            self._history.popleft()
        then, frames, answered = self._history[0]
        span = now - then or 1.0
        rates = {
            'frame_rate_hz': round((tally.frames - frames) / span, 2),
            'answer_rate_hz': round((tally.answered - answered) / span, 2),
        }
        return rates, now - self._last_frame >= max(_SILENCE, 2 * min(self._pauses))


def model_health(loaded: str, loading: bool, problem: str) -> tuple[Level, str]:
    """Sum up the model. `loaded` is the name of the one that answers, if any."""
    meanwhile = f' {loaded} goes on answering.' if loaded else ''
    if problem:
        return Level.ERROR, f'The model did not load. {problem}{meanwhile}'
    if loading:
        return Level.WARN, f'The model is still loading.{meanwhile}'
    if not loaded:
        return Level.WARN, 'No model is loaded: the node is not configured.'
    return Level.OK, f'{loaded} is ready.'


def camera_health(tally: Tally, no_frames: str, unready: str) -> tuple[Level, str]:
    """Sum up a camera that should be giving answers, by the first thing in their way."""
    if no_frames:
        return Level.ERROR, no_frames
    if tally.refusal:
        return Level.ERROR, f'Frames are refused: {tally.refusal}'
    if unready:
        return Level.WARN, unready
    if tally.failure:
        return Level.ERROR, f'Inference fails: {tally.failure}'
    if not tally.answered:
        return Level.WARN, 'Waiting for the first answer.'
    return Level.OK, 'Answering.'
