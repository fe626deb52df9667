"""What fitting a head gives, whichever kind of head it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.lesson import Lesson
from vlm_genai_ros.offline.teaching.quality import Quality
from vlm_genai_ros.scout.taught import Taught


@dataclass(frozen=True)
class HardCase:
    """A place that the head was in doubt about, and the right answer about it."""

    box: Box
    answer: str


@dataclass(frozen=True)
class Fit:
    """A taught check, the lesson that it came from, and how good it is."""

    lesson: Lesson
    taught: Taught
    quality: Quality
    # With points or boxes: what the model is tried on as a second opinion.
    hard_cases: Mapping[IndexedFrame, HardCase] = field(default_factory=dict)
