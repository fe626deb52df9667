"""The floor plan, from a Nav2 map file or from a bag's own map."""

from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.rounds.report import FloorPlan


def plan_from_file(path: str, map_frame: str) -> FloorPlan:
    """Read a Nav2 map's YAML file, or raise `InputError`."""
    raise NotImplementedError


def plan_from_bag(recording: Recording) -> FloorPlan | None:
    """Return the latest map in a recording, if it has one."""
    return None
