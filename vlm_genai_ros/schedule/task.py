"""A piece of work that the schedule has given to the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.core.record import Outcome, Record, chunk_record
from vlm_genai_ros.schedule.clock import Clock


@dataclass(eq=False)
class Task:
    """A job from its start until its record is out. `outcome` is set when the model is done."""

    job: Job
    answerer: Answerer
    outcome: Outcome | None = None
    # Whether the scout sent its frame.
    referred: bool = False
    # For an audit: the scout's answers about the same frame.
    scout_said: Mapping[str, str] = field(default_factory=dict)

    @property
    def cancelled(self) -> bool:
        """Whether its answer is no longer wanted."""
        return self.job.cancel.is_set()

    def cancel(self) -> None:
        """Stop the model soon. The task gives no record."""
        self.job.cancel.set()

    def run(self) -> Outcome:
        """Ask the model. This blocks, and needs no lock."""
        return self.answerer.answer(self.job)

    def record(self, outcome: Outcome, clock: Clock) -> Record:
        """Return its record, as published now."""
        job = self.job
        return chunk_record(
            job.chunk,
            outcome,
            prompt=job.camera.prompt,
            backend=job.backend.name,
            model=job.backend.model,
            latency=clock.now() - clock.time_of(job.chunk.frames[-1]),
        )
