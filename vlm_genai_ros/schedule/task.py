"""The pieces of work that the schedule gives to the model and to the scout."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.scout import SCOUT, Scout, ScoutResult, ask_scout
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer, Outcome, Record, chunk_record
from vlm_genai_ros.schedule.clock import Clock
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
        """Ask the model. This blocks, and needs no lock."""
        return self.answerer.answer(self.job).with_boxes_of(self.scout_answers)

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


@dataclass(eq=False)
class ScoutedTrigger(Task):
    """A trigger: the scout answers the taught checks that it is sure of, the model the rest."""

    scout: Scout = field(kw_only=True)

    def run(self) -> Outcome:
        """Ask the scout, and then the model."""
        camera = self.job.camera
        taught = camera.only([name for name, check in camera.checks.items() if check.taught])
        result = ask_scout(self.scout, self.job.chunk.frames[-1], taught)
        own = {n: replace(a, by=SCOUT) for n, a in result.answers.items() if not a.doubt}
        rest = replace(camera.only(camera.checks.keys() - own.keys()), prompt=camera.prompt)
        if rest.prompt or rest.checks:
            job = replace(self.job, camera=rest, crops=result.crops)
            outcome = self.answerer.answer(job).with_boxes_of(result.answers)
        else:
            outcome = Outcome(
                error=result.error, presented_as='images', backend=LOCAL, model=self.scout.model
            )
        answers = {**outcome.answers, **own}
        return replace(outcome, checks={name: answers[name] for name in camera.checks})


@dataclass(frozen=True, eq=False)
class ScoutTask:
    """A frame that the schedule has given to the scout."""

    frame: Frame
    camera: Camera
    scout: Scout

    def run(self) -> ScoutResult:
        """Ask the scout. This blocks, and needs no lock."""
        return ask_scout(self.scout, self.frame, self.camera)
