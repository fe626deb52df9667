"""The content of `scores.json`. `docs/evaluation.md` says what each field means.

A figure with nothing to count is None.
"""

from dataclasses import dataclass, field

SCHEMA = 1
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
    """A labelled range in which the state never was the label's."""

    source: str
    start: float
    end: float


@dataclass(frozen=True)
class EventScores:
    """How the states follow the labelled events."""

    events: int
    event_recall: float | None
    time_to_detect_s: float | None
    missed_events: list[MissedEvent]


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
    best_threshold: float | None
    held_out: AnswerScores | None
    alerts: int
    repeated_alerts: int
    wrong_alerts: int
    false_alarms: int | None
    seconds_labelled_no: float | None
    false_alarms_per_hour: float | None
    live: EventScores
    decided_by: dict[str, int]
    audits: int
    audit_agreement: float | None
    extra_chunks: int
    teaching_chunks: int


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
    # The file that it would ship, and that file's figures. `checks` are of the file as given.
    params_file: str = ''
    shipped: dict[str, CheckScores] = field(default_factory=dict)


@dataclass(frozen=True)
class Lead:
    """The first run's figure less the second's. There is a `winner` only if that is no chance."""

    difference: float | None
    interval: Interval | None
    p_value: float | None
    winner: str | None


@dataclass(frozen=True)
class Comparison(Lead):
    """Two runs on one check, as they were run and as they would be shipped."""

    check: str
    runs: list[str]
    figure: str
    stretches: int
    disagreements: int
    at_best_thresholds: Lead


@dataclass(frozen=True)
class Verdict:
    """`ship` names a run, and `params_file` its file, only if the data shows that it is best."""

    text: str
    details: list[str] = field(default_factory=list)
    ship: str | None = None
    params_file: str | None = None
    # The run that leads, whether or not the data shows that.
    likeliest: str | None = None


@dataclass(frozen=True)
class Scores:
    """A whole evaluation."""

    schema: int
    verdict: Verdict
    runs: list[RunScores]
    comparisons: list[Comparison]
