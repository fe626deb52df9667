"""A job on its way from the schedule to a worker, and back."""

from dataclasses import dataclass

from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.job import Job


@dataclass(eq=False)
class Task:
    """`outcome` is set when the worker hands it in."""

    job: Job
    answerer: Answerer
    outcome: Outcome | None = None

    def run(self) -> Outcome:
        """Get the answers. This blocks, and needs no lock."""
        return self.answerer.answer(self.job)
