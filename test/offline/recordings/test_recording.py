import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped

from support.pictures import settings_of, solid
from support.recordings import START, coloured, noise, write_bag, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.offline.recordings.recording import Recording, open_recordings
from vlm_genai_ros.sources.bags.serialization import typestore
from vlm_genai_ros.sources.messages import POSE_TYPES, pose_of


def pose_message(kind, x):
    def make(name, *fields):
        return typestore('cdr').types[f'geometry_msgs/msg/{name}'](*fields)

    pose = make('Pose', make('Point', x, 2, 3), make('Quaternion', 0, 0, 0.6, 0.8))
    unsure, still = make('PoseWithCovariance', pose, np.zeros(36)), make('Vector3', 0, 0, 0)
    twist = make('TwistWithCovariance', make('Twist', still, still), np.zeros(36))
    fields = (('base', unsure, twist), (pose,), (unsure,))
    return kind, fields[POSE_TYPES.index(kind)]


@pytest.mark.parametrize('kind', POSE_TYPES)
def test_a_bags_poses(tmp_path, kind):
    poses = [('/r1/odom', START + i, pose_message(kind, x)) for i, x in enumerate((1, np.nan, 5))]
    bag = str(write_bag(tmp_path / 'a', coloured('r') + poses))
    poses = Recording(bag, settings_of(prompt='P', pose_topic='odom')).poses
    assert [poses.at(START + i).position for i in range(3)] == [(x, 2, 3) for x in (1, 3, 5)]
    assert poses.at(START).orientation == (0, 0, 0.6, 0.8)
    assert Recording(bag, settings_of(prompt='P')).poses is None


def test_rclpys_poses_are_read_alike():
    plain, unsure = PoseStamped(), PoseWithCovarianceStamped()
    plain.pose.position.y = unsure.pose.pose.position.y = 2.0
    plain.header.stamp.sec = unsure.header.stamp.sec = 1
    assert pose_of(plain) == pose_of(unsure) == (10**9, Pose('', (0, 2, 0), (0, 0, 0, 1)))


def test_a_wrong_pose_topic(tmp_path, caplog):
    bag = str(write_bag(tmp_path / 'a', coloured('r')))
    with pytest.raises(InputError, match='is sensor_msgs/msg/Image'):
        Recording(bag, settings_of(prompt='P', pose_topic='/camera/image'))
    for source in (bag, 'sample:cat'):
        assert Recording(source, settings_of(prompt='P', pose_topic='/odom')).poses is None
    assert caplog.text.count('no topic /odom') == 2


def test_losses_are_those_of_the_latest_reading(tmp_path):
    file = next(write_bag(tmp_path / 'a', noise(6)).glob('*.mcap'))
    file.write_bytes(file.read_bytes()[:400_000])
    recording = Recording(str(tmp_path / 'a'), settings_of(prompt='P'))
    assert len(list(recording.read())) == len(list(recording.read())) == 4
    next(recording.read_again())
    assert [loss.frames for loss in recording.losses] == [2]


def test_a_recording_counts_once_under_any_of_its_names(tmp_path):
    bag = write_bag(tmp_path / 'run', coloured('rg'))
    (tmp_path / 'link').symlink_to(bag)
    names = [*map(str, bag.iterdir()), str(bag), f'{bag}/', str(tmp_path / 'link')]
    (recording,) = open_recordings(names, settings_of(prompt='P'))
    assert len(list(recording.read())) == 2


def test_recordings_of_one_name_are_told_apart(tmp_path):
    for day in ('mon', 'tue'):
        (tmp_path / day).mkdir()
        write_video(tmp_path / day / 'cam.avi', [solid('red')])
    found = open_recordings(
        [str(f) for f in sorted(tmp_path.glob('*/*'))], settings_of(prompt='P')
    )
    assert [each.name for each in found] == ['mon/cam.avi', 'tue/cam.avi']


def test_each_pass_of_a_bag_has_its_own_times_and_poses(tmp_path):
    messages = []
    for number in range(8):
        stamp = START + number % 4 * SECOND
        messages += [('/image', stamp, solid('red'))]
        messages += [('/odom', stamp, pose_message(POSE_TYPES[1], number))]
    bag = write_bag(tmp_path / 'a', messages, step=SECOND // 2)
    recording = Recording(str(bag), settings_of(prompt='P', pose_topic='/odom'))
    frames = [entry for entry, _ in recording.read()]
    assert [frame.time for frame in frames] == [*range(8)]
    assert [recording.pose_at(frame).position[0] for frame in frames] == [*range(8)]


def test_poses_on_another_clock_are_reported(tmp_path, caplog):
    poses = [
        ('/odom', START + (9999 + i) * SECOND, pose_message(POSE_TYPES[1], i)) for i in (0, 1)
    ]
    bag = write_bag(tmp_path / 'a', coloured('rrrr') + poses)
    recording = Recording(str(bag), settings_of(prompt='P', pose_topic='/odom'))
    assert [recording.pose_at(entry) for entry, _ in recording.read()] == [None] * 4
    assert caplog.text.count('Are both on one clock?') == 1
