"""Where the camera was at chosen frames, by a bag's TF."""

from collections.abc import Iterable

from scipy.spatial.transform import Rotation

from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.things.transforms import NoTransformError


def camera_poses(
    recording: Recording, frames: Iterable[IndexedFrame]
) -> tuple[dict[IndexedFrame, Pose], list[str]]:
    """Return the poses in `map_frame`, and why some frames have none."""
    map_frame = recording.settings.map_frame
    companions = Companions(recording)
    poses = {}
    problems = []
    for entry, frame in recording.read_again(list(frames)):
        companions.read_transforms(entry)
        assert companions.geometry.tree
        try:
            matrix = companions.geometry.tree.locate(frame.frame_id, map_frame, frame.stamp)
        except NoTransformError as error:
            problems.append(f'{recording.given}: {error}')
            continue
        orientation = Rotation.from_matrix(matrix[:3, :3]).as_quat()
        poses[entry] = Pose(map_frame, tuple(matrix[:3, 3].tolist()), tuple(orientation.tolist()))
    return poses, problems
