"""The pieces of work that the schedule gives to the model and to the scout."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome, Record, chunk_record
from vlm_genai_ros.pipeline.answering.answerer import Answerer, Job
from vlm_genai_ros.pipeline.answering.scout import SCOUT, Scout, ScoutResult, ask_scout
from vlm_genai_ros.pipeline.schedule.clock import Clock
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import LOCAL


@dataclass(eq=False)
class Task:
    """A job from its start until its record is out. `outcome` is set when the model is done."""

    job: Job
    answerer: Answerer
    outcome: Outcome | None = None
    # Whether the scout forwarded its frame.
    forwarded: bool = False
    # The scout's answers about the same frame, to compare the model's with.
    scout_said: Mapping[str, str] = field(default_factory=dict)
    scout_answers: Mapping[str, CheckAnswer] = field(default_factory=dict)
    # The checks that are not asked, since their detector saw nothing, each with that reason.
    undetected: Mapping[str, str] = field(default_factory=dict)
    # If set, it answers the taught checks that it is sure of, and the model gets the rest.
    scout: Scout | None = None
    # Whether somebody asked for this very look.
    is_trigger: bool = False

    @property
    def is_chunk(self) -> bool:
        """Whether its record is one of the camera's sequence. That of a question's text is not."""
        return self.job.chunk.sequence is not None

    @property
    def cancelled(self) -> bool:
        """Whether its answer is no longer wanted."""
        return self.job.cancel.is_set()

    def cancel(self) -> None:
        """Stop the model soon. The task gives no record."""
        self.job.cancel.set()

    def run(self) -> Outcome:
        """Get the answers. This blocks, and needs no lock."""
        job, camera = self.job, self.job.camera
        known = {
            n: CheckAnswer(UNKNOWN, error=why, undetected=True)
            for n, why in self.undetected.items()
        }
        outcome, result = (
            Outcome(presented_as='images'),
            ScoutResult(self.scout_answers, crops=job.crops),
        )
        taught = [
            name for name, check in camera.checks.items() if check.taught and name not in known
        ]
        if self.scout and taught:
            result = ask_scout(self.scout, job.chunk.frames[-1], camera.only(taught))
            known |= {n: replace(a, by=SCOUT) for n, a in result.answers.items() if not a.doubt}
            outcome = replace(outcome, error=result.error, backend=LOCAL, model=self.scout.model)
        rest = replace(camera.only(camera.checks.keys() - known.keys()), prompt=camera.prompt)
        if rest.prompt or rest.checks or not known:
            job = replace(job, camera=rest, crops=result.crops)
            outcome = self.answerer.answer(job).with_boxes_of(result.answers)
        answers = {**outcome.answers, **known}
        return replace(outcome, checks={name: answers[name] for name in camera.checks} or None)

    def record(self, outcome: Outcome, clock: Clock) -> Record:
        """Return its record, as published now."""
        job = self.job
        return chunk_record(
            job.chunk,
            outcome,
            prompt=job.camera.prompt,
            backend=job.backend.name,
            model=job.backend.model,
            latency=clock.latency(job.chunk.frames[-1]),
        )


@dataclass(frozen=True, eq=False)
class ScoutTask:
    """A frame that the schedule has given to the scout."""

    frame: Frame
    camera: Camera
    scout: Scout

    def run(self) -> ScoutResult:
        """Ask the scout. This blocks, and needs no lock."""
        return ask_scout(self.scout, self.frame, self.camera)
