import math

import pytest
from scipy.spatial.transform import Rotation, Slerp

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.things.poses import PoseTrack


def pose(x, orientation=(0, 0, 0, 1), frame_id='map'):
    return Pose(frame_id, (x, 0, 0), tuple(orientation))


def track_of(*seconds):
    track = PoseTrack()
    for each in seconds:
        track.add(round(each * SECOND), pose(each))
    return track


def x_at(track, seconds):
    found = track.at(round(seconds * SECOND))
    return found and round(found.position[0], 6)


@pytest.mark.parametrize('seed', range(8))
def test_orientations_turn_evenly_and_the_short_way(seed):
    ends = Rotation.random(2, seed)
    first, second = ends.as_quat()
    track = PoseTrack([(0, pose(0, first)), (SECOND, pose(4, second * (-2) ** (seed % 2)))])
    found = track.at(SECOND // 4)
    assert found.position == (1, 0, 0)
    assert (
        Rotation.from_quat(found.orientation) * Slerp([0, 4], ends)(1).inv()
    ).magnitude() < 1e-6


def test_no_pose_is_made_up_far_from_any():
    track = track_of(10, 11, 20)
    asked = (9.7, 9.9, 10, 10.5, 11, 11.1, 11.5, 15, 20.1, 21)
    assert [x_at(track, t) for t in asked] == [None, 10, 10, 10.5, 11, 11, None, None, 20, None]
    assert PoseTrack().at(0) is None


def test_poses_in_different_frames_are_not_mixed():
    track = PoseTrack([(0, pose(0)), (SECOND, pose(9, frame_id='odom'))])
    assert [x_at(track, t) for t in (0.1, 0.5, 0.9)] == [0, None, 9]


def test_broken_poses_are_skipped():
    track = track_of(1, 2)
    for broken in (pose(math.nan), pose(math.inf), pose(7, (0, 0, 0, 0))):
        track.add(3 * SECOND // 2, broken)
        assert not PoseTrack([(0, broken)])
    assert x_at(track, 1.5) == 1.5


def test_a_late_pose_finds_its_place_and_a_rewind_forgets_the_last_run():
    assert x_at(track_of(1, 1.8, 1.4, 1.4), 1.6) == 1.6
    assert [x_at(track_of(50, 51, 1, 2), t) for t in (1.5, 50.5)] == [1.5, None]


def test_a_fast_source_is_bounded_and_still_covers_a_slow_answer():
    track = track_of(*(i / 1000 for i in range(130_000)))
    assert len(track) <= 20_000
    assert [x_at(track, t) for t in (1, 40.0005, 129.999)] == [None, 40.0005, 129.999]


def test_a_recording_is_kept_whole_in_any_order():
    track = PoseTrack((i * SECOND, pose(i)) for i in reversed(range(30_000)))
    assert [x_at(track, t) for t in (0.5, 29_998.5)] == [0.5, 29_998.5]


def test_three_stamps_in_a_row_without_a_pose_ask_about_the_clocks():
    track = track_of(10, 11)
    warnings = [(x_at(track, t), track.warning('/odom'))[1] for t in (1, 2, 10, 1, 2, 3, 11)]
    expected = "No pose on /odom is near the frames' stamps. Are both on one clock?"
    assert warnings == ['', '', '', '', '', expected, '']
