"""One check's labels and answers on one camera of one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vlm_genai_ros.core.record import UNKNOWN, YES, FoundBox
from vlm_genai_ros.offline.labels.box_matching import Matched
from vlm_genai_ros.offline.labels.truth import Truth
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.pipeline.answering.scout import DETECTOR
from vlm_genai_ros.pipeline.answering.states import MODEL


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
    # The id of the open event.
    event: str | None = None
    boxes: Sequence[FoundBox] = ()
    # The boxes that the scout has left to the model, and whether this is its answer about one.
    doubted: Sequence[FoundBox] = ()
    is_close_up: bool = False
    # How its boxes fit the labels, if the labels give all the things in its frame.
    matched: Matched | None = None

    @property
    def is_undetected(self) -> bool:
        """Whether nobody was asked, since the check's detector gave no reason to."""
        return self.by == DETECTOR and self.answer == UNKNOWN

    @property
    def time(self) -> float:
        """The time of its last frame."""
        return self.times[-1]

    @property
    def is_mistake(self) -> bool:
        """Whether it is scored, and not right."""
        return self.truth is not None and self.answer != self.truth

    @property
    def error(self) -> float:
        """From 0 to 1, how wrong it is, about the frame or about the things in it."""
        return max(float(self.is_mistake), self.matched.error if self.matched else 0.0)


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
    # Whether the check gives boxes, even if it has found nothing.
    gives_boxes: bool = False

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
