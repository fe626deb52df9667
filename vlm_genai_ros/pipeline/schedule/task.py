"""A job on its way from the schedule to a worker, and back."""

from dataclasses import dataclass, replace

from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.job import Job


@dataclass(eq=False)
class Task:
    """`job` has its final frames once it has run, and `outcome` is set when it is handed in."""

    job: Job
    answerer: Answerer
    outcome: Outcome | None = None

    def run(self) -> Outcome:
        """Get the answers. This blocks, and needs no lock."""
        self.job = replace(self.job, look=self.answerer.chooser.chosen(self.job.look))
        return self.answerer.answer(self.job)
