"""The record that the node publishes and replay writes. `docs/record.schema.json` mirrors it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.frames import SECOND, Chunk

SCHEMA = 1
YES = 'yes'
NO = 'no'
UNKNOWN = 'unknown'
# Why the scout leaves an answer to the model.
UNSURE = 'unsure'
UNFAMILIAR = 'unfamiliar'
DARK = 'dark'
BLOWN_OUT = 'blown_out'
BLANK = 'blank'
FROZEN = 'frozen'
# Why a camera cannot see, in words.
BLINDNESS = {
    DARK: 'The picture is dark, and shows nothing. Is the lens covered, or the light off?',
    BLOWN_OUT: 'The picture is blown out, and shows nothing. Is the camera overexposed?',
    BLANK: 'The picture is blank, and shows nothing. Is the sensor dead?',
    FROZEN: 'The camera is frozen: it repeats one picture, byte for byte.',
}


def internal(default: Any) -> Any:
    """Return a field that is left out of the JSON."""
    return field(default=default, compare=False, metadata={'internal': True})


@dataclass(frozen=True)
class FoundBox:
    """One thing in one frame. `probability` is that of being such a thing at all."""

    box: Box
    probability: float
    # For a check with choices, what the close look at this thing gave.
    answer: str | None = None
    probabilities: Mapping[str, float] | None = None
    event: str | None = None


@dataclass(frozen=True)
class Candidate:
    """What the tracker gets of a thing, or of a place that is too faint to count as one."""

    found: FoundBox
    # How far it is above the cut, and from another choice, in logits. A faint one's is negative.
    lead: float
    # Whether its box is the whole outline, and not just the most telling part.
    is_outline: bool = True
    # What it looks like, with unit length, if that is known.
    appearance: tuple[float, ...] = ()


@dataclass(frozen=True)
class CheckAnswer:
    """One check's answer about one chunk. `state` is filled in when the record is published."""

    answer: str
    probability: float | None = None
    probabilities: Mapping[str, float] | None = None
    # Why the scout left the answer to the model.
    doubt: str | None = None
    # Only in a trigger's record, where both may answer.
    by: str | None = None
    region: tuple[float, ...] | None = None
    # Where the scout found the likeliest thing, and how many it found if that is more than one.
    box: Box | None = None
    count: int | None = None
    # Each thing, the likeliest first, and whether there were more than `MOST_BOXES`.
    boxes: tuple[FoundBox, ...] | None = None
    boxes_truncated: bool | None = None
    # Radians to the box's centre, positive to the left, and the id of the open event.
    bearing: float | None = None
    event: str | None = None
    # A short id of the taught file that answered.
    taught: str | None = None
    text: str | None = None
    error: str | None = None
    # Why the camera could not see. That comes with an `error`, and is no failure of ours.
    blind: str | None = None
    # Whether the check was not asked, since its detector reported nothing. It has an `error` too.
    undetected: bool | None = None
    # Whether a check that is `about` another still waits for the model's answer about a thing.
    pending: bool | None = None
    state: str | None = None
    # How far it is from being another answer, in logits. None where the model does not show that.
    lead: float | None = internal(None)
    # From a check that gives boxes, whatever its answer: those of `boxes` first, then faint ones.
    candidates: tuple[Candidate, ...] | None = internal(None)
    # From such a check, its answer for a picture without the thing. Choices may have none.
    absent: str = internal(NO)
    # Whether an `unknown` is a yes that is too faint to count. It ends an event as a no does.
    is_faint: bool = internal(False)
    # Whether it is `unknown` only because there is no thing in view to answer about.
    saw_nothing: bool = internal(False)

    @property
    def was_asked(self) -> bool:
        """Whether there was something to ask a model about."""
        return not (self.blind or self.undetected)

    @property
    def is_sighting(self) -> bool:
        """Whether it says yes, or names a choice."""
        return self.answer != UNKNOWN and (self.answer != NO or bool(self.probabilities))

    def probability_of(self, answer: str) -> float | None:
        """Return the probability of a choice or, if the check has none, that of yes."""
        return (self.probabilities or {}).get(answer, self.probability)

    def published(self) -> 'CheckAnswer':
        """Return it without the boxes of mere candidates."""
        if self.is_sighting:
            return self
        return replace(self, box=None, count=None, boxes=None, boxes_truncated=None, bearing=None)

    @classmethod
    def not_asked(cls, reason: str, saw_nothing: bool) -> 'CheckAnswer':
        """Return the answer of a check whose detector gave no reason to ask it."""
        return cls(UNKNOWN, error=reason, undetected=True, saw_nothing=saw_nothing)

    @classmethod
    def unseen(cls, cause: str) -> 'CheckAnswer':
        """Return the answer about a picture that shows nothing."""
        return cls(UNKNOWN, error=BLINDNESS[cause], blind=cause)


@dataclass(frozen=True)
class Data:
    """An answer parsed as JSON. It is boxed because null is an answer too."""

    value: Any


@dataclass(frozen=True)
class Pose:
    """Where the robot was in `frame_id`: x, y and z, and a quaternion x, y, z and w."""

    frame_id: str
    position: tuple[float, ...]
    orientation: tuple[float, ...]


@dataclass(frozen=True)
class Outcome:
    """What came of looking at a chunk. A field that is None is left out of the JSON."""

    result: str | None = None
    confidence: float | None = None
    data: Data | None = None
    finish_reason: str | None = None
    choice: str | None = None
    probabilities: Mapping[str, float] | None = None
    description: str | None = None
    error: str | None = None
    presented_as: str | None = None
    metrics: Mapping[str, float] | None = None
    checks: Mapping[str, CheckAnswer] | None = None
    # The frames that were looked at. For a reused answer, those are an earlier chunk's.
    frame_timestamps: tuple[int, ...] | None = None
    reused: bool | None = None
    # Who answered. An outcome has these only if that was not its job's backend.
    backend: str | None = None
    model: str | None = None

    @property
    def answers(self) -> Mapping[str, CheckAnswer]:
        """The checks' answers, which may be none."""
        return self.checks or {}

    @property
    def failure(self) -> str:
        """What went wrong with the chunk or any of its checks, or nothing."""
        errors = (
            self.error,
            *(answer.error for answer in self.answers.values() if answer.was_asked),
        )
        return next((error for error in errors if error is not None), '')


@dataclass(frozen=True)
class Record(Outcome):
    """An outcome with its where, when and who. Make one with `chunk_record`, or an `error`."""

    timestamp: int | None = None
    timestamp_seconds: float | None = None
    skipped_timestamps: tuple[int, ...] | None = None
    stamps_estimated: bool | None = None
    camera: str | None = None
    frame_id: str | None = None
    sequence: int | None = None
    prompt: str | None = None
    by: str | None = None
    latency_ms: int | None = None
    pose: Pose | None = None
    # Only in a record about one thing or event: the part of the frame that the model saw.
    close_up: Box | None = None
    thing: str | None = None
    evidence: str | None = None
    # Only in a file of evidence: its event as last known, and the details of its thing's place.
    event: Mapping[str, Any] | None = None
    place: Mapping[str, Any] | None = None
    flagged: bool | None = None
    cancelled: bool | None = None
    id: Any = None
    source: str | None = None

    @property
    def status(self) -> str:
        """`ok` or `error`."""
        return 'ok' if self.error is None else 'error'

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON's content. The answer comes first, for people at a terminal."""
        content = {'schema': SCHEMA, 'status': self.status, **known_fields(self)}
        if self.data:
            content['data'] = self.data.value
        return content

    def to_json(self) -> str:
        """Return the record as one line of valid UTF-8."""
        return json_line(self.as_dict())


def chunk_record(
    chunk: Chunk, outcome: Outcome, *, prompt: str, backend: str, model: str, latency: float
) -> Record:
    """Return the record of a chunk that was answered `latency` seconds after its last frame."""
    last = chunk.frames[-1]
    stamps = tuple(frame.stamp for frame in chunk.frames)
    seen = outcome.frame_timestamps or stamps
    outcome = replace(
        outcome,
        checks={name: each.published() for name, each in outcome.answers.items()} or None,
        frame_timestamps=seen,
        reused=bool(outcome.reused),
        backend=outcome.backend or backend,
        model=outcome.model or model,
    )
    return Record(
        **{each.name: getattr(outcome, each.name) for each in fields(Outcome)},
        timestamp=last.stamp,
        timestamp_seconds=round(last.stamp / SECOND, 2),
        skipped_timestamps=stamps if outcome.reused else None,
        stamps_estimated=any(frame.estimated for frame in chunk.frames) or None,
        camera=chunk.camera,
        frame_id=last.frame_id,
        sequence=chunk.sequence,
        prompt=prompt or None,
        latency_ms=milliseconds(latency),
    )


def log_odds(probability: float) -> float:
    """Return the logit of a probability, which is finite also for 0 and 1."""
    kept = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(kept / (1 - kept))


def milliseconds(seconds: float) -> int:
    """Return a record's `latency_ms`, which is at least 1."""
    return max(round(seconds * 1000), 1)


def json_line(content: Mapping[str, Any]) -> str:
    """Return JSON as one line of valid UTF-8."""
    return json.dumps(content, ensure_ascii=False).encode(errors='replace').decode()


def known_fields(item: Any) -> dict[str, Any]:
    """Return a dataclass as JSON holds it, without what is None or `internal`."""
    values = ((f.name, getattr(item, f.name)) for f in fields(item) if not f.metadata)
    return {name: _as_json(value) for name, value in values if value is not None}


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_json(each) for each in value]
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    return known_fields(value) if is_dataclass(value) else value
