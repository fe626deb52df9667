"""What fitting a head gives, whichever kind of head it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.quality import OneStretch
from vlm_genai_ros.scout.taught import Taught


@dataclass(frozen=True)
class Fit:
    """A taught check, and two ways to try it. They may be slow, so only one is called."""

    taught: Taught
    # Gives its answer about each of the lesson's scoring frames.
    on_scoring_rows: Callable[[], list[str]]
    # Gives the answer about each teaching frame, by a head that was fitted without its stretch.
    held_out: Callable[[], list[str] | OneStretch]
    # With points: the frames that were hardest for it, each with the model's crop.
    crops: Mapping[IndexedFrame, tuple[float, ...]] = field(default_factory=dict)
