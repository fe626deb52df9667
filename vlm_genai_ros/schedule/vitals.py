"""Notices a model or scout that has gone silent, and a server that is down."""

from collections import deque
from dataclasses import dataclass

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.schedule.task import Task

# Silence must show within 5 s, or three usual latencies, in diagnostics that come once a second.
_PATIENCE, _USUAL_ONES, _LEAD = 5.0, 3, 1.5


@dataclass(frozen=True)
class Troubles:
    """What ails the workers that all cameras share. A silence is 0 until it is too long."""

    outage: str = ''
    model_silence: float = 0.0
    scout_silence: float = 0.0


class Pace:
    """One worker's unfinished work, and how long its work usually takes."""

    def __init__(self) -> None:
        self._began: dict[object, float] = {}
        self._took: deque[float] = deque(maxlen=8)
        # Time spent on work that was given up. Impatient questions must not hide a silence.
        self._owed = 0.0

    @property
    def running(self) -> int:
        """How many pieces of work are unfinished."""
        return len(self._began)

    def start(self, work: object, now: float) -> None:
        """Note the start of a piece of work."""
        self._began[work] = now - self._owed

    def finish(self, work: object, now: float, good: bool, given_up: bool = False) -> None:
        """Note its end. Only a `good` one counts towards what is usual."""
        took = now - self._began.pop(work)
        self._owed = took if given_up else 0.0
        if good:
            self._took.append(took)

    def silence(self, now: float) -> float:
        """Return how long the oldest work has been waited for, if that is too long, or else 0."""
        waited = now - min(self._began.values(), default=now)
        # The upper quartile, since long captions and short checks can take turns.
        usual = sorted(self._took)[len(self._took) * 3 // 4] if self._took else 0.0
        return waited if waited >= max(_PATIENCE, _USUAL_ONES * usual) - _LEAD else 0.0


class Vitals:
    """The pace of both workers, and the backend's last word. The schedule's lock guards it."""

    def __init__(self) -> None:
        self.model, self.scout = Pace(), Pace()
        self._down: tuple[Backend | None, str] = (None, '')

    def finish(self, task: Task, outcome: Outcome, backend: Backend | None, now: float) -> bool:
        """Take the outcome of any camera's task. Say whether it shows that the server is down."""
        # A trigger that the scout has answered alone says nothing about the model.
        asked = task.job.camera.prompt or not all(entry.by for entry in outcome.answers.values())
        good = bool(asked) and not (outcome.failure or outcome.reused)
        self.model.finish(task, now, good, given_up=task.cancelled and not good)
        paused = backend is not None and backend.pause() > 0
        failed = bool(asked and outcome.failure and paused)
        # A cancelled task's error is no news about a server that is known to be down.
        if failed and not (task.cancelled and self._down[0] is backend):
            self._down = (backend, outcome.failure)
        elif good and not paused:
            self._down = (None, '')
        return failed

    def troubles(self, backend: Backend | None, now: float) -> Troubles:
        """Return what is wrong now, with this backend in charge."""
        outage = self._down[1] if self._down[0] is backend else ''
        return Troubles(outage, self.model.silence(now), self.scout.silence(now))
