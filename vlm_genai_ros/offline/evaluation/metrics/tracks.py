"""One check's labels and answers on one camera of one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vlm_genai_ros.core.record import YES
from vlm_genai_ros.offline.labels.truth import Truth
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.pipeline.answering.states import MODEL

# Beside the scout and the model: a check's detector saw nothing, so neither of them was asked.
DETECTOR = 'detector'


@dataclass(slots=True, eq=False)
class Observation:
    """One chunk's answer to one check. Times are seconds, as in labels."""

    times: Sequence[float]
    answer: str
    state: str
    # When the robot would have had the answer. Replay has it at once.
    known_at: float
    truth: str | None = None
    note: str = ''
    probability: float | None = None
    probabilities: Mapping[str, float] | None = None
    by: str = MODEL
    frames: Sequence[IndexedFrame] = ()
    # The id of the open event, and where the scout found the thing.
    event: str | None = None
    box: Sequence[float] | None = None

    @property
    def time(self) -> float:
        """The time of its last frame."""
        return self.times[-1]

    @property
    def is_mistake(self) -> bool:
        """Whether it is scored, and not right."""
        return self.truth is not None and self.answer != self.truth


@dataclass(eq=False)
class Track:
    """`stream` is its name for people."""

    stream: str
    labels: Truth
    check: str = ''
    replayed: list[Observation] = field(default_factory=list)
    live: list[Observation] = field(default_factory=list)
    # Answers about singly labelled frames that the run did not sample.
    extra: list[Observation] = field(default_factory=list)
    # For each audit, whether the model agreed with the scout.
    audits: list[bool] = field(default_factory=list)
    # The source and topic, which are the same in every run.
    key: tuple[str, str] = ('', '')
    # The names of a folder's pictures.
    files: Sequence[str] = ()

    @property
    def observations(self) -> list[Observation]:
        """Every answer of replay, the extra ones included, in order of time."""
        return sorted([*self.replayed, *self.extra], key=lambda observation: observation.time)

    @property
    def scored(self) -> list[Observation]:
        """The observations that have a truth."""
        return [observation for observation in self.observations if observation.truth]

    def alert_of(self, observation: Observation) -> str | None:
        """Return the id of the alert that an answer raises or keeps going.

        An alert stays open for a while after its thing has gone. Those answers are not its own.
        """
        is_sighting = observation.answer in (self.labels.choices or (YES,))
        if is_sighting and observation.answer == observation.state:
            return observation.event
        return None

    def place(self, time: float) -> str:
        """Say where a frame is: by its file's name, or else by its time."""
        index = round(time)
        if 0 <= index < len(self.files):
            name = self.files[index]
            return self.stream if self.stream.endswith(name) else f'{self.stream}/{name}'
        return f'{self.stream} at {time:.2f} s'
