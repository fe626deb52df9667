"""Where a schedule's results go, and what its owner lends it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.places import Geometry
from vlm_genai_ros.things.poses import PoseTrack


class Listener:
    """Gets the schedule's results, under its lock and from any thread. This one ignores all."""

    def on_record(self, record: Record) -> None:
        """Take the record of a chunk."""

    def on_scouted(self, record: Record, size: tuple[int, int], rotation: int) -> None:
        """Take a scout's record again, with its frame's width and height before the rotation."""

    def on_reset(self, camera: str) -> None:
        """Take note that the camera's earlier answers no longer hold."""

    def on_check(self, camera: str, name: str, state: str) -> None:
        """Take the new state of a check."""

    def on_event(self, event: Event) -> None:
        """Take an event's start or its end."""

    def on_progress(self, event: Event) -> None:
        """Take an event that is still open, as it stands now."""

    def on_warning(self, kind: str, message: str) -> None:
        """Take a problem that may come again with every record."""


class Collector(Listener):
    """Keeps the records until its owner takes them, and passes the events on."""

    def __init__(self, on_event: Callable[[Event], object] = lambda event: None) -> None:
        self.records: deque[Record] = deque()
        self._on_event = on_event

    def on_record(self, record: Record) -> None:
        """See `Listener`."""
        self.records.append(record)

    def on_event(self, event: Event) -> None:
        """See `Listener`."""
        self._on_event(event)


@dataclass
class Context:
    """The owner may set these at any time."""

    poses: PoseTrack | None = None
    evidence: Evidence | None = None
    geometry: Geometry = field(default_factory=Geometry)
    # Set for a recording. Its events get the same ids in each run, and its evidence its times.
    recording: str | None = None

    def with_pose(self, record: Record) -> Record:
        """Add the robot's pose at the record's stamp. This never waits."""
        if (poses := self.poses) is None or record.timestamp is None:
            return record
        return replace(record, pose=poses.at(record.timestamp))
