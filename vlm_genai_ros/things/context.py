"""What the owner of a schedule lends to its events: poses, lenses, evidence and known things."""

from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.known import KnownThings
from vlm_genai_ros.things.poses import PoseTrack


@dataclass
class Context:
    """The owner may set these at any time."""

    poses: PoseTrack | None = None
    evidence: Evidence | None = None
    geometry: Geometry = field(default_factory=Geometry)
    things: KnownThings = field(default_factory=KnownThings)
    # Set for a recording. Its events get the same ids in each run, and its evidence its times.
    recording: str | None = None

    def with_pose(self, record: Record) -> Record:
        """Add the robot's pose at the record's stamp. This never waits."""
        if (poses := self.poses) is None or record.timestamp is None:
            return record
        return replace(record, pose=poses.at(record.timestamp))
