"""What the live engine keeps for one camera, and how its records come out in order."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Protocol

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.states import CheckBoard
from vlm_genai_ros.core.frames import Imaging
from vlm_genai_ros.core.log import Notices
from vlm_genai_ros.core.record import Record, failure_of
from vlm_genai_ros.intake.intake import Intake
from vlm_genai_ros.settings.fields import Camera, Settings

_log = logging.getLogger(__name__)


class Listener(Protocol):
    """Gets the engine's results, under its lock and from any thread."""

    def on_record(self, record: Record) -> None:
        """Take the record of a chunk."""

    def on_void(self, camera: str) -> None:
        """Take note that the camera's earlier answers no longer hold."""

    def on_check(self, camera: str, name: str, state: str) -> None:
        """Take the new state of a check."""


class Lane:
    """One camera's intake, checks and chunks in flight. The engine's lock guards it."""

    def __init__(
        self, camera: Camera, settings: Settings, imaging: Imaging, listener: Listener
    ) -> None:
        self.camera = camera
        self.intake = Intake(camera, settings, imaging)
        self.answerer = Answerer(imaging)
        self.board = CheckBoard(partial(listener.on_check, camera.name))
        self._listener = listener
        self._notices = Notices(_log)
        # In the order started, each with its record once it has one, and who else wants that.
        self._flight: dict[Job, tuple[Record, Callable[[Record], None]] | None] = {}

    @property
    def busy(self) -> bool:
        """Whether a chunk is in flight."""
        return bool(self._flight)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        self.camera = camera
        self.intake.configure(camera, settings)
        self.board.configure(camera.checks)

    def start(self, job: Job) -> None:
        """Reserve the job's place in the order of records."""
        self._flight[job] = None

    def finish(self, job: Job, record: Record, now: float, then: Callable[[Record], None]) -> None:
        """Publish the record, and call `then`, once all earlier ones are out."""
        if job in self._flight:
            self._flight[job] = (record, then)
        self.release(now)

    def release(self, now: float) -> None:
        """Publish the records that wait for no earlier one."""
        for first, done in list(self._flight.items()):
            if done is None:
                break
            del self._flight[first]
            self._publish(first, done[0], now)
            done[1](done[0])

    def drop(self, job: Job) -> None:
        """Cancel a job. If it is a chunk in flight, it gives no record."""
        job.cancel.set()
        if job in self._flight:
            del self._flight[job]
            self.intake.tally.dropped += 1

    def void(self) -> None:
        """Drop what is in flight, and let no check claim to know."""
        for job in list(self._flight):
            self.drop(job)
        self.board.forget()
        self._listener.on_void(self.camera.name)

    def _publish(self, job: Job, record: Record, now: float) -> None:
        tally, seen = self.intake.tally, job.chunk.frames[-1].arrival
        record['latency_ms'] = tally.latency_ms = latency_ms(job, now)
        self.board.observe(record, job.camera.checks, seen, now)
        tally.failure = failure_of(record)
        if record['status'] == 'ok':
            tally.answered += 1
            tally.reused += record['reused']
        else:
            tally.failed += 1
        if tally.failure:
            self._notices.throttled('failed', f'An inference failed: {tally.failure}', now)
        for name, check in job.camera.checks.items():
            if now - seen >= check.timeout:
                message = f'Answers take longer than checks.{name}.timeout, so it stays unknown.'
                self._notices.throttled('slow', message, now)
        self._listener.on_record(record)


def latency_ms(job: Job, now: float) -> int:
    """Return the time since the job's last frame arrived."""
    return max(round((now - job.chunk.frames[-1].arrival) * 1000), 1)
