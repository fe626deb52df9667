"""The robot drives north at a metre a second, and its camera looks ahead."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support.drives import OPTICAL, transform
from support.pictures import settings_of, solid
from support.recordings import START, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.recordings.camera_poses import camera_poses
from vlm_genai_ros.offline.recordings.recording import Recording

LEVEL = (0, 0, 0, 1)
NORTH = (0, 0, math.sqrt(0.5), math.sqrt(0.5))
HIGH = (0, 0, 0.5)
# Its right side is down, so that the top of the world is at the picture's left.
SIDEWAYS = tuple((Rotation.from_quat(OPTICAL) * Rotation.from_euler('z', math.pi / 2)).as_quat())
MOUNT = [('base_link', 'camera', HIGH, OPTICAL)]


def transforms(mounts, namespace='', east=0):
    messages = [(f'{namespace}/tf_static', START, transform(START, *each)) for each in mounts]
    # The localizer speaks only once.
    correction = transform(START, 'map', 'odom', (east, 0, 0), LEVEL)
    messages.append((f'{namespace}/tf', START, correction))
    for second in range(21):
        stamp = START + second * SECOND
        driven = transform(stamp, 'odom', 'base_link', (0, second, 0), NORTH)
        messages.append((f'{namespace}/tf', stamp, driven))
    return messages


def last_pose(folder, messages, image='/image', **values):
    frames = [(image, START + second * SECOND, solid('red')) for second in range(21)]
    bag = write_bag(folder / 'bag', sorted(messages + frames, key=lambda each: each[1]))
    recording = Recording(str(bag), settings_of(prompt='What is it?', map_frame='map', **values))
    last = recording.sample()[-1]
    poses, problems = camera_poses(recording, [last])
    return poses.get(last), problems


@pytest.mark.parametrize(
    'mounts, rotation',
    [
        (MOUNT, 0),
        ([('base_link', 'camera', HIGH, SIDEWAYS)], 90),
        ([('base_link', 'camera', HIGH, LEVEL)], 0),
        ([('base_link', 'camera', HIGH, LEVEL), ('camera', 'optical', (0, 0, 0), SIDEWAYS)], 0),
        ([('base_link', 'camera', HIGH, LEVEL), ('camera', 'optical', (0, 0, 0), OPTICAL)], 0),
    ],
    ids=['optical', 'sideways', 'body', 'body over a stranger', 'body over optical'],
)
def test_x_is_ahead_and_z_up_whatever_frame_the_pictures_carry(tmp_path, mounts, rotation):
    pose, problems = last_pose(tmp_path, transforms(mounts, east=3), rotation=rotation)
    assert (pose.frame_id, problems) == ('map', [])
    assert pose.position == pytest.approx((3, 20, 0.5))
    assert abs(np.dot(pose.orientation, NORTH)) == pytest.approx(1)


def test_the_cameras_namespace_chooses_among_two_robots(tmp_path):
    both = transforms(MOUNT, '/one', east=1) + transforms(MOUNT, '/two', east=2)
    pose, _ = last_pose(tmp_path, both, image='/two/image')
    assert pose.position == pytest.approx((2, 20, 0.5))


def test_it_says_if_the_namespace_does_not_choose(tmp_path):
    pose, (problem,) = last_pose(tmp_path, transforms(MOUNT, '/one') + transforms(MOUNT, '/two'))
    assert pose is None and 'TF could be /one/tf or /two/tf' in problem
