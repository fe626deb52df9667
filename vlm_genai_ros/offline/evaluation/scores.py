"""The content of `scores.json`. `docs/evaluation.md` says what each field means.

A figure with nothing to count is None.
"""

from dataclasses import dataclass, field
from typing import Any

SCHEMA = 2
# The low and the high end, at 95%.
Interval = list[float]


@dataclass(frozen=True)
class AnswerScores:
    """How right the answers about the scored chunks are."""

    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    intervals: dict[str, Interval | None]


@dataclass(frozen=True)
class Baseline:
    """The best constant answer. `beaten` is None where the data cannot tell."""

    answer: str
    accuracy: float
    beaten: bool | None


@dataclass(frozen=True)
class MissedEvent:
    """A labelled range that got no alert of its own."""

    source: str
    start: float
    end: float


@dataclass(frozen=True)
class EventScores:
    """How the alerts follow the labelled events."""

    events: int
    event_recall: float | None
    time_to_detect_s: float | None
    missed_events: list[MissedEvent]
    # How many of the missed events came while the alert for an earlier one was still open.
    merged_events: int

    @property
    def found_events(self) -> int:
        """How many events got an alert of their own."""
        return self.events - len(self.missed_events)


@dataclass(frozen=True)
class ThingScores:
    """How the boxes fit the labelled things. A thing counts once in each frame that shows it."""

    frames: int
    right: int
    wrong: int
    missed: int
    recall: float | None
    precision: float | None
    f1: float | None
    median_iou: float | None

    @property
    def labelled(self) -> int:
        """How many things there were to find."""
        return self.right + self.missed

    @property
    def boxes(self) -> int:
        """How many boxes the check gave."""
        return self.right + self.wrong


@dataclass(frozen=True)
class CheckScores(EventScores, AnswerScores):
    """One check in one run."""

    chunks: int
    stretches: int
    auc: float | None
    unknown_rate: float | None
    always_yes_accuracy: float | None
    always_no_accuracy: float | None
    baseline: Baseline | None
    confusion: dict[str, dict[str, int]]
    threshold: float | None
    threshold_parameter: str | None
    # These two are advice, and the only figures that are not about the file as given.
    best_threshold: float | None
    held_out: AnswerScores | None
    alerts: int
    repeated_alerts: int
    wrong_alerts: int
    unlabelled_alerts: int
    alerting_while_no: float | None
    false_alarms: int | None
    seconds_labelled_no: float | None
    false_alarms_per_hour: float | None
    live: EventScores
    decided_by: dict[str, int]
    audits: int
    audit_agreement: float | None
    extra_chunks: int
    teaching_chunks: int
    # The scored chunks that the detector kept from the model, by their label.
    undetected: dict[str, int]
    # Only where both the labels and the answers have boxes.
    things: ThingScores | None = None

    @property
    def has_choices(self) -> bool:
        """Whether its answers are choices. Those have no time that is labelled no."""
        return self.seconds_labelled_no is None

    @property
    def labels(self) -> list[str]:
        """The answers that some scored chunk is labelled with."""
        return [label for label, said in self.confusion.items() if any(said.values())]

    @property
    def right_chunks(self) -> int:
        """How many scored chunks were answered as they are labelled."""
        return sum(said[label] for label, said in self.confusion.items())


@dataclass(frozen=True)
class LostPart:
    """A part of a recording that could not be read, with its frames if those are known."""

    source: str
    reason: str
    frames: int | None


@dataclass
class RunScores:
    """One set of settings over all recordings."""

    name: str
    # The user's parameter file, if there was one, and the run's settings in the output folder.
    given_file: str | None = None
    params_file: str = ''
    model: str = ''
    chunks: int = 0
    failed_chunks: int = 0
    scout_frames: int = 0
    failed_scout_frames: int = 0
    refused_frames: int = 0
    lost_frames: int = 0
    losses: list[LostPart] = field(default_factory=list)
    seconds_per_chunk: float | None = None
    live_dropped_chunks: int = 0
    checks: dict[str, CheckScores] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Lead:
    """The first run's figure less the second's. A `winner` needs an interval without zero."""

    runs: list[str]
    figure: str
    difference: float | None
    interval: Interval | None
    winner: str | None
    stretches: int


@dataclass(frozen=True)
class Difference:
    """One figure of the first run less that of the second."""

    difference: float
    interval: Interval


@dataclass(frozen=True)
class Comparison(Lead):
    """Two runs on one check."""

    check: str
    disagreements: int
    # Each figure over things, if both runs have them.
    things: dict[str, Difference] | None = None


@dataclass(frozen=True)
class OverallLead(Lead):
    """Two runs on the mean of the `checks` that they answer differently."""

    checks: list[str]


@dataclass(frozen=True)
class Summary:
    """The verdict, with its words. The sentences describe the run that it is `about`."""

    better: str | None
    about: str | None
    sentences: list[str]
    details: list[str]
    advice: list[str]
    leads: list[OverallLead]


@dataclass(frozen=True)
class Scores:
    """A whole evaluation."""

    schema: int
    verdict: Summary
    runs: list[RunScores]
    comparisons: list[Comparison]


def figure_of(figures: CheckScores, name: str) -> float | None:
    """Return the figure with a name such as `f1` or `things.f1`."""
    value: Any = figures
    for part in name.split('.'):
        value = None if value is None else getattr(value, part)
    return value
