import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped

from support.pictures import settings_of
from support.recordings import START, coloured, noise, write_bag
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.evaluation.feed import Feed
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
    assert list(Feed(bag, settings_of(prompt='P', pose_topic='odom')).poses()) == [
        (START + i, Pose('camera', (x, 2, 3), (0, 0, 0.6, 0.8))) for i, x in ((0, 1), (2, 5))
    ]
    assert not list(Feed(bag, settings_of(prompt='P')).poses())


def test_rclpys_poses_are_read_alike():
    plain, unsure = PoseStamped(), PoseWithCovarianceStamped()
    plain.pose.position.y = unsure.pose.pose.position.y = 2.0
    plain.header.stamp.sec = unsure.header.stamp.sec = 1
    assert pose_of(plain) == pose_of(unsure) == (10**9, Pose('', (0, 2, 0), (0, 0, 0, 1)))


def test_a_wrong_pose_topic(tmp_path, caplog):
    bag = str(write_bag(tmp_path / 'a', coloured('r')))
    with pytest.raises(InputError, match='is sensor_msgs/msg/Image'):
        Feed(bag, settings_of(prompt='P', pose_topic='/camera/image'))
    for source in (bag, 'sample:cat'):
        assert not list(Feed(source, settings_of(prompt='P', pose_topic='/odom')).poses())
    assert caplog.text.count('no topic /odom') == 2


def test_losses_are_those_of_the_latest_whole_reading(tmp_path):
    file = next(write_bag(tmp_path / 'a', noise(6)).glob('*.mcap'))
    file.write_bytes(file.read_bytes()[:400_000])
    feed = Feed(str(tmp_path / 'a'), settings_of(prompt='P'))
    assert len(list(feed.frames())) == len(list(feed.frames())) == 4
    next(feed.frames())
    assert [loss.frames for loss in feed.losses] == [2]
