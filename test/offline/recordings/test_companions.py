"""What a bag tells `Geometry` at each of its frames."""

import numpy as np
import pytest

from support import drives
from support.depth import flat, in_bag, info, packed
from support.pictures import settings_of, solid
from support.recordings import START, write_bag, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.pose_history import PoseHistory
from vlm_genai_ros.offline.recordings.recording import Recording


def at(seconds):
    return START + round(seconds * SECOND)


def pictures(*times, topic='/image'):
    return [(topic, at(time), solid('red')) for time in times]


def link(topic, time, parent, child, x, stamped=None):
    stamp = at(time if stamped is None else stamped)
    return topic, at(time), drives.transform(stamp, parent, child, (x, 0, 0), (0, 0, 0, 1))


def bag_of(folder, *messages):
    return write_bag(folder / 'bag', sorted(messages, key=lambda each: each[1]))


def played(bag, topic=None, **values):
    recording = Recording(str(bag), settings_of(prompt='P', map_frame='map', **values), topic)
    companions = Companions(recording)
    for entry, frame in recording.read():
        companions.read_transforms(entry)
        companions.read_depth(entry)
        yield companions.geometry, frame


def places(bag, topic=None):
    views = (g.viewpoint('', 'camera', frame.stamp, 'map') for g, frame in played(bag, topic))
    return [view and round(view.matrix[0, 3], 6) for view in views]


def millimetres(bag, camera='', **values):
    found = (geometry.depth(camera, frame.stamp) for geometry, frame in played(bag, **values))
    return [None if each is None else round(each[0, 0] * 1000) for each in found]


@pytest.mark.parametrize('offset', [-0.03, 0, 0.03])
def test_each_frame_has_its_depth_also_when_the_stamps_start_again(tmp_path, offset):
    messages = []
    for number in range(60):
        time = number % 30 / 10
        depth = ('/cam/depth', at(time + offset), in_bag(flat(number + 1)))
        messages += [*pictures(time), depth]
    bag = write_bag(tmp_path / 'bag', messages)
    assert millimetres(bag, depth_topic='depth') == list(range(1, 61))


def test_depth_is_not_read_far_ahead(tmp_path):
    depths = [('/depth', at(time), in_bag(flat(1))) for time in range(9)]
    geometry, _ = next(played(bag_of(tmp_path, *pictures(0), *depths), depth_topic='depth'))
    assert geometry.depths[''].bytes == len(flat(1).data)


def test_a_named_camera_is_told_from_its_compressed_depth(tmp_path):
    image = packed([[1234]])
    depth = ('/depth/image/compressedDepth', at(0), ('compressed', image.format, image.data))
    jpeg = ('/depth/image/compressed', at(0), ('compressed', 'jpeg', b''))
    bag = bag_of(tmp_path, *pictures(0, topic='/rgb/image'), depth, jpeg)
    named = {'camera_names': ['front'], 'cameras__front__depth_topic': 'depth/image'}
    assert millimetres(bag, 'front', **named) == [1234]
    assert millimetres(bag, depth_topic='/depth/image') == [1234]


def test_a_source_without_the_depth_is_refused(tmp_path):
    bag = bag_of(tmp_path, *pictures(0), ('/camera_info', at(0), info(at(0))))
    video = write_video(tmp_path / 'a.avi', [solid('red')])
    for source, topic, words in (
        (bag, '/depth', 'is not one topic .* topics: /image'),
        (bag, '/camera_info', 'is sensor_msgs/msg/CameraInfo'),
        (video, '/depth', 'is no bag'),
    ):
        with pytest.raises(InputError, match=words):
            millimetres(source, depth_topic=topic)


def test_the_correction_is_the_last_one_heard_and_not_one_read_ahead(tmp_path):
    corrections = [link('/tf', t - 0.1, 'map', 'odom', t, stamped=t + 0.5) for t in (0, 1, 2)]
    bag = bag_of(tmp_path, *pictures(0, 1, 2, 30), *corrections)
    assert [g.correction('odom', 'map')[0, 3] for g, _ in played(bag)] == [0, 1, 2, 2]


def test_each_robot_has_its_own_tf(tmp_path):
    messages = [link('/r2/tf_static', 0, 'base', 'camera', 10), link('/tf', 0, 'map', 'base', 7)]
    messages += [link('/r1/tf_static', 0, 'base', 'camera', 20), *pictures(0, topic='/r10/image')]
    for x, robot in enumerate(('/r1', '/r2'), 1):
        messages += [link(f'{robot}/tf', 0, 'map', 'base', x)]
        messages += [(f'{robot}/eye/camera_info', at(0), info(at(0)))]
        messages += pictures(0, topic=f'{robot}/eye/image')
    bag = bag_of(tmp_path, *messages, ('/r10/camera_info', at(0), info(at(0))))
    assert [places(bag, f'/{r}/eye/image') for r in ('r1', 'r2')] == [[21], [12]]
    assert places(bag, '/r10/image') == [None]


def test_two_robots_tf_is_not_merged_for_a_camera_of_neither(tmp_path):
    links = [link(f'/r{x}/tf', 0, 'map', 'camera', x) for x in (1, 2)]
    bag = bag_of(tmp_path, *pictures(0), ('/camera_info', at(0), info(at(0))), *links)
    ((geometry, frame),) = played(bag)
    assert 'TF could be /r1/tf or /r2/tf' in geometry.problem('', frame, 'map')


@pytest.mark.parametrize('is_stamped', [True, False])
def test_calibration_and_static_tf_are_those_at_the_frames_time(tmp_path, is_stamped):
    messages = pictures(0, 1, 2)
    for time, value in ((0.5, 400), (1.5, 800)):
        messages += [('/camera_info', at(time), info(at(time) * is_stamped, value))]
        messages += [link('/tf_static', time, 'map', 'camera', value, stamped=0)]
    bag = bag_of(tmp_path, *messages)
    assert [g.calibration('').matrix[0] for g, _ in played(bag)] == [400, 400, 800]
    assert places(bag) == [400, 400, 800]


@pytest.mark.parametrize(
    ('changes', 'words'),
    [
        ({'k': drives.MATRIX * 6}, 'another size'),
        ({'k': drives.MATRIX * 1.5}, 'another size'),
        ({'k': drives.MATRIX / 2}, 'another size'),
        ({'distortion_model': 'double_sphere', 'd': np.ones(2)}, "'double_sphere'"),
    ],
)
def test_a_wrong_calibration_is_named_and_unused(tmp_path, changes, words):
    bag = bag_of(tmp_path, *pictures(0), ('/camera_info', at(0), info(at(0), **changes)))
    ((geometry, frame),) = played(bag)
    assert geometry.calibration('') is None
    assert words in geometry.problem('', frame, '')


def test_a_late_transform_does_not_stop_the_reading_ahead(tmp_path):
    links = [link('/tf', t + 0.05, 'map', 'camera', t + 0.05) for t in np.arange(0, 6, 0.1)]
    late = link('/tf', 3.1, 'map', 'camera', 1, stamped=1)
    calibration = ('/camera_info', at(0), info(at(0)))
    assert places(bag_of(tmp_path, *pictures(2, 4, 5), *links, late, calibration)) == [2, 4, 5]


def test_a_late_pose_does_not_hide_those_after_it():
    times = [(0, 0), (1, 1), (2, 2), (3, 3), (0.5, 3.1), (4, 4), (5, 5), (6, 6)]
    poses = [(at(t), at(came), Pose('odom', (t, 0, 0), (0, 0, 0, 1))) for t, came in times]
    history = PoseHistory('/odom', poses)
    for time in (1.5, 5.5):
        history.received = at(time)
        assert history.at(at(time)).position[0] == time
