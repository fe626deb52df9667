"""Says in words how the model and the cameras are doing, and why nothing comes out."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.pipeline.health.workers import WorkerStatus
from vlm_genai_ros.pipeline.intake.counts import Counts
from vlm_genai_ros.settings.cameras_and_checks import Camera

# Rates are over so many seconds.
_WINDOW = 10.0
_ALL_WELL = WorkerStatus()
# Agreement is over so many of the latest audits.
_KEPT = 30
# It says nothing before there are so many.
_ENOUGH = 8
# Under this share, it is low.
_LOW = 0.7


@dataclass(frozen=True)
class Agreement:
    """Whether the model agreed with the scout about a check, on frames drawn for comparison."""

    agreed: tuple[bool, ...] = ()

    def after(self, agreed: bool) -> 'Agreement':
        """Return the agreement with one more comparison."""
        return Agreement((*self.agreed, agreed)[-_KEPT:])

    @property
    def share(self) -> float:
        """The share of the comparisons in which they agreed. There must be one."""
        return sum(self.agreed) / len(self.agreed)

    @property
    def is_low(self) -> bool:
        """Whether there are enough comparisons to tell, and too many of them disagree."""
        return len(self.agreed) >= _ENOUGH and self.share < _LOW


@dataclass(frozen=True)
class Condition:
    """One camera at one moment. Ages are seconds since a frame's arrival."""

    camera: Camera
    counts: Counts
    agreements: Mapping[str, Agreement]
    workers: WorkerStatus
    # Of the last good answer, and of the oldest state that is known.
    answer_age: float | None
    state_age: float | None
    # Why the latest question or trigger got no answer. Empty after one that did.
    unanswered: str
    # What is wrong with the detectors that checks wait for, by their `when_topic`.
    detector_problems: Mapping[str, str]
    # The first few classes that each of those detectors has reported.
    detector_classes: Mapping[str, frozenset[str]]
    # Whether no frame has come for longer than is usual.
    is_silent: bool
    # The camera's latest frame, while it is sending.
    latest_frame: Frame | None

    def figures(self) -> dict[str, float]:
        """Return the counts and ages under the names that diagnostics give them."""
        ages = {'answer_age_s': self.answer_age, 'state_age_s': self.state_age}
        return self.counts.figures() | {k: round(v, 1) for k, v in ages.items() if v is not None}


class RateMeter:
    """Rates over the last ten seconds, from counts that are looked at now and then."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, int, int]] = deque()

    def update(self, counts: Counts, now: float) -> dict[str, float]:
        """Return the rates."""
        self._history.append((now, counts.frames, counts.answered))
        while now - self._history[0][0] > _WINDOW:
            self._history.popleft()
        then, frames, answered = self._history[0]
        span = now - then or 1.0
        return {
            'frame_rate_hz': round((counts.frames - frames) / span, 2),
            'answer_rate_hz': round((counts.answered - answered) / span, 2),
        }


def model_health(
    loaded: str, loading: bool, problem: str, workers: WorkerStatus = _ALL_WELL, fallback: str = ''
) -> tuple[Level, str]:
    """Sum up the model. `loaded` is the name of the one that answers, if any."""
    meanwhile = f' {loaded} goes on answering.' if loaded and not workers.outage else ''
    if problem:
        return Level.ERROR, f'The model did not load. {problem}{meanwhile}'
    if workers.outage:
        return Level.ERROR, f'Inference fails: {workers.outage}'
    if loading:
        return Level.WARN, f'The model is still loading.{meanwhile}'
    if not loaded:
        return Level.WARN, 'No model is loaded: the node is not configured.'
    if workers.model_silence:
        return Level.WARN, _silent('model', workers.model_silence)
    if fallback:
        return Level.WARN, f'The local fallback is answering, since the server fails: {fallback}'
    return Level.OK, f'{loaded} is ready.'


def scout_health(
    counts: Counts, agreements: Mapping[str, Agreement], silence: float = 0.0
) -> tuple[Level, str]:
    """Sum up the scout's work on one camera."""
    if counts.scout_failure:
        return Level.ERROR, counts.scout_failure
    if silence:
        return Level.WARN, _silent('scout', silence)
    if low := [name for name, agreement in agreements.items() if agreement.is_low]:
        return Level.WARN, (
            f'The model often disagrees with the scout about {", ".join(low)}. Label some frames '
            'of this place, and teach again.'
        )
    return Level.OK, 'Looking.' if counts.scout_seen else 'Waiting for frames.'


def camera_health(condition: Condition, no_frames: str, unready: str) -> tuple[Level, str]:
    """Sum up a camera that should be giving answers, by the first thing in their way."""
    camera = condition.camera
    counts = condition.counts
    workers = condition.workers
    if no_frames:
        return Level.ERROR, no_frames
    if counts.refusal:
        return Level.ERROR, f'Frames are refused: {counts.refusal}'
    if counts.blindness:
        return Level.ERROR, counts.blindness
    if camera.needs_model and workers.outage:
        return Level.ERROR, f'Inference fails: {workers.outage}'
    if unready:
        return Level.WARN, unready
    if counts.failure:
        return Level.ERROR, f'Inference fails: {counts.failure}'
    if camera.has_quick_checks and counts.scout_failure:
        return Level.ERROR, counts.scout_failure
    if camera.needs_model and workers.model_silence:
        return Level.WARN, _silent('model', workers.model_silence, condition)
    if camera.has_quick_checks and workers.scout_silence:
        return Level.WARN, _silent('scout', workers.scout_silence, condition)
    if condition.detector_problems:
        return Level.WARN, ' '.join(condition.detector_problems.values())
    if counts.lateness:
        return Level.WARN, counts.lateness
    if not counts.answered and not counts.scout_seen:
        return Level.WARN, 'Waiting for the first answer.'
    if counts.repeating:
        return Level.WARN, 'Answering, but the camera repeats one picture, byte for byte.'
    return Level.OK, 'Answering.'


def on_demand_health(condition: Condition) -> tuple[Level, str]:
    """Sum up a camera that is looked at only when asked."""
    workers = condition.workers
    if workers.outage:
        return Level.ERROR, f'Inference fails: {workers.outage}'
    if workers.model_silence:
        return Level.WARN, _silent('model', workers.model_silence, condition)
    if condition.unanswered:
        return Level.WARN, condition.unanswered
    return Level.OK, 'Waiting for questions.'


def _silent(who: str, seconds: float, condition: Condition | None = None) -> str:
    text = f'The {who} has not answered for {seconds:.0f} s.'
    if condition and condition.state_age is not None:
        return f'{text} The oldest state is {condition.state_age:.0f} s old.'
    if condition and condition.answer_age is not None:
        return f'{text} The last answer is {condition.answer_age:.0f} s old.'
    return text
