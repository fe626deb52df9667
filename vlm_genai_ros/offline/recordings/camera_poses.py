"""Where the camera was at chosen frames, and where it looked, by a bag's TF."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.things.frame_roles import check_optical, optical_frame, steps_to_continuous
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.transforms import NoTransformError, joined

# From a body's axes (ahead, left, up) to those of its optical frame (right, down, ahead).
_BODY_TO_OPTICAL = Rotation.from_quat([0.5, -0.5, 0.5, 0.5])


def camera_poses(
    recording: Recording, frames: Iterable[IndexedFrame]
) -> tuple[dict[IndexedFrame, Pose], list[str]]:
    """Return the poses in `map_frame`, and why some frames have none.

    Like a robot's pose, each has x ahead and z up, so that it can be a goal to drive to.
    """
    companions = Companions(recording)
    poses = {}
    problems = []
    for entry, frame in recording.read_again(list(frames)):
        companions.read_transforms(entry)
        try:
            poses[entry] = _pose(companions.geometry, entry, frame.frame_id)
        except NoTransformError as error:
            problems.append(f'{recording.given}: {companions.geometry.tf_problem or error}')
    return poses, problems + [str(loss) for loss in companions.losses()]


def _pose(geometry: Geometry, entry: IndexedFrame, frame_id: str) -> Pose:
    map_frame = entry.recording.settings.map_frame
    tree = geometry.tree
    assert tree
    lens = geometry.calibration(entry.camera)
    calibrated = lens.frame_id if lens else ''
    camera = optical_frame(tree, frame_id or calibrated, calibrated)
    up, down = tree.route(camera, map_frame, entry.stamp)
    if count := steps_to_continuous(up, down):
        # A localizer may be silent for long. As for events, its latest correction holds.
        up = up[:count]
        matrix = tree.locate(up[-1].parent, map_frame, None) @ joined(up, [])
    else:
        matrix = joined(up, down)
    orientation = Rotation.from_matrix(matrix[:3, :3])
    try:
        check_optical(camera, up)
    except NoTransformError:
        # It is a body frame, which has the wanted axes already.
        pass
    else:
        upright = Rotation.from_rotvec([0, 0, -np.radians(entry.rotation)])
        orientation = orientation * upright * _BODY_TO_OPTICAL
    return Pose(map_frame, tuple(matrix[:3, 3].tolist()), tuple(orientation.as_quat().tolist()))
