"""Says in words how the model and the cameras are doing, and why nothing comes out."""

import enum
from collections import deque
from collections.abc import Mapping

from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.live.audits import Agreement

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


def scout_health(counts: Counts, agreements: Mapping[str, Agreement]) -> tuple[Level, str]:
    """Sum up the scout's work on one camera."""
    if counts.scout_failure:
        return Level.ERROR, counts.scout_failure
    if low := [name for name, agreement in agreements.items() if agreement.is_low]:
        return Level.WARN, (
            f'The model often disagrees with the scout about {", ".join(low)}. Label some frames '
            'of this place, and teach again.'
        )
    return Level.OK, 'Looking.' if counts.scout_seen else 'Waiting for frames.'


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
    if not counts.answered and not counts.scout_seen:
        return Level.WARN, 'Waiting for the first answer.'
    return Level.OK, 'Answering.'
