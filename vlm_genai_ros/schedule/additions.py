"""What a record gains on its way out: the robot's pose, and the name of its evidence."""

from dataclasses import dataclass, replace

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.events.evidence import Alert, Evidence
from vlm_genai_ros.events.poses import PoseTrack


@dataclass
class Additions:
    """The schedule's owner may set `poses` and `evidence` at any time."""

    poses: PoseTrack | None = None
    evidence: Evidence | None = None
    # How many of the latest records in a row have had no pose near their stamp.
    unplaced: int = 0

    def complete(self, record: Record, alert: Alert | None = None) -> Record:
        """Return the record as it is to be published. This never waits."""
        poses, evidence = self.poses, self.evidence
        if poses is not None and record.timestamp is not None:
            record = replace(record, pose=poses.at(record.timestamp))
            self.unplaced = 0 if record.pose else self.unplaced + 1
        return evidence.keep(record, alert) if evidence and alert else record
