"""The record as programs get it: the JSON object of `docs/topics.md`, in a plain dict."""

import json
from typing import Any, Literal, TypedDict

from vlm_genai_ros.core import record as core


class Pose(TypedDict):
    """Where the robot was: x, y and z, and a quaternion x, y, z and w."""

    frame_id: str
    position: list[float]
    orientation: list[float]


class _Verdict(TypedDict):
    answer: str
    state: str


class _Thing(TypedDict):
    box: list[float]
    probability: float


class FoundBox(_Thing, total=False):
    """One thing in one frame."""

    answer: str
    probabilities: dict[str, float]
    event: str


class CheckAnswer(_Verdict, total=False):
    """One check's entry in a record."""

    probability: float
    probabilities: dict[str, float]
    doubt: str
    by: str
    region: list[float]
    box: list[float]
    count: int
    boxes: list[FoundBox]
    boxes_truncated: bool
    bearing: float
    event: str
    undetected: bool
    pending: bool
    taught: str
    text: str
    error: str
    blind: str


class _Envelope(TypedDict):
    schema: int
    status: Literal['ok', 'error']


class Record(_Envelope, total=False):
    """An answer, or with `status` `error` the reason for none. What is not known is left out."""

    result: str
    confidence: float
    data: Any
    finish_reason: str
    choice: str
    probabilities: dict[str, float]
    description: str
    error: str
    presented_as: str
    metrics: dict[str, float]
    checks: dict[str, CheckAnswer]
    frame_timestamps: list[int]
    reused: bool
    backend: str
    model: str
    timestamp: int
    timestamp_seconds: float
    skipped_timestamps: list[int]
    stamps_estimated: bool
    camera: str
    frame_id: str
    sequence: int
    prompt: str
    by: str
    latency_ms: int
    pose: Pose
    close_up: list[float]
    thing: str
    evidence: str
    event: dict[str, Any]
    place: dict[str, Any]
    flagged: bool
    cancelled: bool
    id: Any
    source: str


def published(record: core.Record) -> Record:
    """Return exactly what a subscriber would parse."""
    return json.loads(record.to_json())
