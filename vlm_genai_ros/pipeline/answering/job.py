"""A look that has started, with the settings and the models of that moment."""

from dataclasses import dataclass

from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import Outcome, Record, chunk_record
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.look import Look
from vlm_genai_ros.pipeline.answering.scout import Scout
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Settings


@dataclass(frozen=True, eq=False)
class Job:
    """Later changes to the settings do not reach it, so its record says what was asked."""

    look: Look
    settings: Settings
    backend: Backend
    scout: Scout | None = None
    # Its place among its camera's records. A question has none.
    sequence: int | None = None

    @property
    def chunk(self) -> Chunk:
        """Its frames, under their number."""
        return Chunk(self.look.camera.name, self.look.frames, self.sequence)

    @property
    def constraint(self) -> Constraint | None:
        """The form that the answer to the prompt must have."""
        return (
            self.look.constraint if self.look.reason.has_own_prompt else self.settings.constraint
        )

    def record(self, outcome: Outcome, latency: float) -> Record:
        """Return its record, as published `latency` seconds after its last frame."""
        return chunk_record(
            self.chunk,
            outcome,
            prompt=self.look.camera.prompt,
            backend=self.backend.name,
            model=self.backend.model,
            latency=latency,
        )
