"""A trigger's task on a camera with taught checks."""

from dataclasses import dataclass, field, replace

from vlm_genai_ros.answering.scout import SCOUT, Scout, ask_scout
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.schedule.task import Task
from vlm_genai_ros.settings.fields import LOCAL


@dataclass(eq=False)
class ScoutedTrigger(Task):
    """The scout answers the taught checks that it is sure of, and the model all the rest."""

    scout: Scout = field(kw_only=True)

    def run(self) -> Outcome:
        """Ask the scout, and then the model."""
        camera = self.job.camera
        taught = camera.only([name for name, check in camera.checks.items() if check.taught])
        result = ask_scout(self.scout, self.job.chunk.frames[-1], taught)
        own = {n: replace(a, by=SCOUT) for n, a in result.answers.items() if not a.doubt}
        rest = replace(camera.only(camera.checks.keys() - own.keys()), prompt=camera.prompt)
        if rest.prompt or rest.checks:
            outcome = self.answerer.answer(replace(self.job, camera=rest))
        else:
            outcome = Outcome(
                error=result.error, presented_as='images', backend=LOCAL, model=self.scout.model
            )
        answers = {**outcome.answers, **own}
        return replace(outcome, checks={name: answers[name] for name in camera.checks})
