"""Notices a model or scout that has gone silent, and a server that is down."""

from collections import deque
from dataclasses import dataclass

from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.pipeline.answering.backend import Backend, fallback_reason
from vlm_genai_ros.pipeline.answering.job import Job

# Work is overdue after so many seconds.
_OVERDUE = 5.0
# Slow work is overdue only after so many times its usual duration.
_TIMES_USUAL = 3
# It is reported so many seconds early, because the diagnostics are published only once a second.
_EARLY = 1.5


@dataclass(frozen=True)
class WorkerStatus:
    """The server's failure if it is down, and the seconds that overdue work has taken, or 0."""

    outage: str = ''
    model_silence: float = 0.0
    scout_silence: float = 0.0
    # The good answers of the backend in charge, without those of its fallback.
    answers: int = 0


class WorkTimer:
    """One worker's unfinished work, and how long its work usually takes."""

    def __init__(self) -> None:
        self._began: dict[object, float] = {}
        self._took: deque[float] = deque(maxlen=8)
        # Time spent on cancelled work counts towards the next piece. Otherwise, questions with
        # short timeouts would hide a model that never answers.
        self._carried_over = 0.0

    @property
    def running(self) -> int:
        """How many pieces of work are unfinished."""
        return len(self._began)

    def start(self, work: object, now: float) -> None:
        """Note the start of a piece of work."""
        self._began[work] = now - self._carried_over

    def finish(self, work: object, now: float, good: bool, given_up: bool = False) -> None:
        """Note its end. Only a `good` one counts towards what is usual."""
        took = now - self._began.pop(work)
        self._carried_over = took if given_up else 0.0
        if good:
            self._took.append(took)

    def silence(self, now: float) -> float:
        """Return how long the oldest work has been waited for, if that is too long, or else 0."""
        waited = now - min(self._began.values(), default=now)
        # The upper quartile, since long captions and short checks can take turns.
        usual = sorted(self._took)[len(self._took) * 3 // 4] if self._took else 0.0
        return waited if waited >= max(_OVERDUE, _TIMES_USUAL * usual) - _EARLY else 0.0


class WorkerMonitor:
    """Times both workers, and notes a server's outage. The schedule's lock guards it."""

    def __init__(self) -> None:
        self.model = WorkTimer()
        self.scout = WorkTimer()
        self._down: tuple[Backend | None, str] = (None, '')
        self._answered: tuple[Backend | None, int] = (None, 0)

    def start(self, job: Job, now: float) -> None:
        """Note the start of any camera's job. It goes by its `cancel`, which its copies share."""
        self.model.start(job.look.cancel, now)

    def finish(self, job: Job, outcome: Outcome, backend: Backend | None, now: float) -> bool:
        """Take the outcome of any camera's job. Say whether it shows that the server is down."""
        # A trigger that the scout has answered alone says nothing about the model.
        asked = job.look.camera.prompt or not all(
            entry.by or not entry.was_asked for entry in outcome.answers.values()
        )
        good = bool(asked) and not (outcome.failure or outcome.reused)
        cancelled = job.look.cancel.is_set()
        self.model.finish(job.look.cancel, now, good, given_up=cancelled and not good)
        paused = backend is not None and backend.pause() > 0
        failed = bool(asked and outcome.failure and paused)
        # If the server is already down, keep its own error rather than that of a cancelled job.
        if failed and not (cancelled and self._down[0] is backend):
            self._down = (backend, outcome.failure)
        elif good and not paused:
            self._down = (None, '')
        if good and not fallback_reason(backend):
            self._answered = (backend, self._answers_of(backend) + 1)
        return failed

    def status(self, backend: Backend | None, now: float) -> WorkerStatus:
        """Return what is wrong now, with this backend in charge."""
        outage = self._down[1] if self._down[0] is backend else ''
        return WorkerStatus(
            outage=outage,
            model_silence=self.model.silence(now),
            scout_silence=self.scout.silence(now),
            answers=self._answers_of(backend),
        )

    def _answers_of(self, backend: Backend | None) -> int:
        return self._answered[1] if self._answered[0] is backend else 0
