"""Says in words how the model and the cameras are doing, and why nothing comes out."""

import enum
from collections import deque

from vlm_genai_ros.intake.counts import Counts

_WINDOW = 10.0
_SILENCE = 3.0


class Level(enum.IntEnum):
    """The levels of REP 107."""

    OK = 0
    WARN = 1
    ERROR = 2


class Pulse:
    """Rates over the last ten seconds, from counts that are looked at now and then."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, int, int]] = deque()
        self._last_frame = 0.0
        self._pauses = deque([0.0], maxlen=2)

    def look(self, counts: Counts, now: float) -> tuple[dict[str, float], bool]:
        """Return the rates, and whether the camera has been silent for longer than is usual."""
        if not self._history:
            self._last_frame = now
        elif counts.frames > self._history[-1][1]:
            self._pauses.append(now - self._last_frame)
            self._last_frame = now
        self._history.append((now, counts.frames, counts.answered))
        while now - self._history[0][0] > _WINDOW:
            self._history.popleft()
        then, frames, answered = self._history[0]
        span = now - then or 1.0
        rates = {
            'frame_rate_hz': round((counts.frames - frames) / span, 2),
            'answer_rate_hz': round((counts.answered - answered) / span, 2),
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


def camera_health(counts: Counts, no_frames: str, unready: str) -> tuple[Level, str]:
    """Sum up a camera that should be giving answers, by the first thing in their way."""
    if no_frames:
        return Level.ERROR, no_frames
    if counts.refusal:
        return Level.ERROR, f'Frames are refused: {counts.refusal}'
    if unready:
        return Level.WARN, unready
    if counts.failure:
        return Level.ERROR, f'Inference fails: {counts.failure}'
    if not counts.answered:
        return Level.WARN, 'Waiting for the first answer.'
    return Level.OK, 'Answering.'
