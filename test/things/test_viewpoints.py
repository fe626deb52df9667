"""Where `Geometry` says that a camera was, on the TF trees of real robots."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support.depth import flat
from support.drives import OPTICAL
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Calibration, Transform
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.poses import PoseTrack, matrix_of
from vlm_genai_ros.things.transforms import TransformTree

STRAIGHT = (0, 0, 0, 1)


class Tf:
    def __init__(self, calibrated=''):
        lens = Calibration(calibrated, (0, 0, 2, 2), (1, 0, 1, 0, 1, 1, 0, 0, 1))
        self.geometry = Geometry(lambda camera: lens, TransformTree())

    def link(self, parent, child, time=None, x=0, turn=STRAIGHT):
        stamp = None if time is None else round(time * SECOND)
        self.geometry.tree.add(Transform(child, stamp, Pose(parent, (x, 0, 0), tuple(turn))))
        return self

    def view(self, time=10, frame='camera', map_frame='map'):
        return self.geometry.viewpoint('', frame, round(time * SECOND), map_frame)

    def x(self, time):
        return (view := self.view(time)) and round(view.matrix[0, 3], 6)


def test_a_matrix_is_scipys():
    turn = Rotation.random(None, 1)
    matrix = matrix_of(Pose('', (1, 2, 3), tuple(3 * turn.as_quat())))
    assert matrix[:3] == pytest.approx(np.column_stack([turn.as_matrix(), (1, 2, 3)]))


# A > is a moving link, and a = is a static one.
@pytest.mark.parametrize(
    ('chain', 'map_frame', 'continuous'),
    [
        ('map > odom > base_link', 'map', 'odom'),
        ('earth > map > r1/odom > r1/base_footprint > r1/base_link > head', 'map', 'r1/odom'),
        ('earth = map > odom > base_link', 'earth', 'odom'),
        ('map > vision > base_link', 'map', 'vision'),
        ('map > odom > base_link > head', 'odom', 'odom'),
        ('map > odom > base_link > head', 'base_link', 'base_link'),
        ('map = odom > base_link', 'map', 'map'),
        ('map > odom = base_link', 'map', 'map'),
        ('map > base_link > head', 'map', 'map'),
        ('map > base_footprint > base_link', 'map', 'map'),
        ('map > rig', 'map', 'map'),
    ],
)
def test_the_viewpoint_is_in_the_continuous_frame(chain, map_frame, continuous):
    tf, words = Tf(), chain.split()
    for parent, kind, child in zip(words[::2], words[1::2], words[2::2], strict=False):
        tf.link(parent, child, 10 if kind == '>' else None, x=1)
    view = tf.link(words[-1], 'camera', turn=OPTICAL).view(map_frame=map_frame)
    assert view.frame_id == continuous
    on_map = tf.geometry.correction(continuous, map_frame) @ view.matrix
    assert on_map[0, 3] == len(words[words.index(map_frame) :]) // 2


def test_the_latest_correction_holds_through_a_pause_and_a_late_one():
    tf = Tf().link('map', 'odom', 1).link('odom', 'camera', 60, x=2)
    assert (tf.x(60), tf.geometry.correction('odom', 'map')[0, 3]) == (2, 0)
    tf.link('map', 'odom', 61, x=0.3).link('map', 'odom', 58, x=0.1)
    assert (tf.x(60), tf.geometry.correction('odom', 'map')[0, 3]) == (2, 0.3)
    assert tf.geometry.correction('odom', 'elsewhere') is None


def robot(**more):
    return Tf(**more).link('map', 'base_link', 10)


def test_a_body_frame_is_replaced_by_its_optical_child():
    tf = robot().link('base_link', 'camera_link')
    for kind, x in (('depth', 0.01), ('rgb', 0.03)):
        tf.link('camera_link', f'{kind}_frame', x=x)
        tf.link(f'{kind}_frame', f'{kind}_optical_frame', turn=OPTICAL)
    assert tf.view(frame='camera_link').matrix[:3, 2:] == pytest.approx(
        np.array([[1, 0.03], [0, 0], [0, 0]])
    )


def test_the_optical_frame_of_the_calibration_is_used():
    tf = robot(calibrated='optical').link('base_link', 'camera')
    tf.link('base_link', 'optical', turn=OPTICAL)
    assert tf.view().matrix[:3, 2] == pytest.approx([1, 0, 0])


@pytest.mark.parametrize(
    ('frame', 'angles'),
    [('camera', (0, 0)), ('camera_rgb_frame', (0, 30)), ('camera_link', (90, 0))],
)
def test_a_body_frame_alone_gives_no_place_and_is_named(frame, angles):
    turn = Rotation.from_euler('ZY', angles, degrees=True).as_quat()
    tf = robot().link('base_link', frame, turn=turn)
    assert tf.view(frame=frame) is None
    assert f'frame {frame},' in tf.geometry.problem('', Frame(flat(1), 10 * SECOND, frame), 'map')


@pytest.mark.parametrize('yaw', [0, 90, 180])
@pytest.mark.parametrize(
    ('pitch', 'roll'), [(0, 0), (90, 0), (-45, 0), (0, 90), (30, -90), (0, 180)]
)
@pytest.mark.parametrize('frame', ['camera', 'rgb_camera_link'])
def test_an_optical_frame_is_taken_however_it_is_mounted(frame, yaw, pitch, roll):
    turn = Rotation.from_euler('ZYX', (yaw, pitch, roll), degrees=True) * Rotation.from_quat(
        OPTICAL
    )
    view = robot().link('base_link', frame, turn=turn.as_quat()).view(frame=frame)
    assert view.matrix[:3, :3] == pytest.approx(turn.as_matrix())


def test_a_camera_may_look_at_the_ceiling_or_start_the_map():
    assert robot().link('base_link', 'optical').view(frame='optical')
    assert Tf().link('map', 'camera', 10).view()


@pytest.mark.parametrize('late', [[7.05], [7.05, 5.05], [5.05, 5.15, 5.25, 5.35], [-20]])
def test_late_transforms_leave_the_history(late):
    tf = Tf()
    for time in (*np.arange(0, 10, 0.1), *late, 10):
        tf.link('map', 'camera', time, x=time)
    assert [tf.x(t) for t in (1, 8.55, 10)] == [1, 8.55, 10]


def test_the_history_answers_right_after_a_late_pose():
    track = PoseTrack()
    for second in (7, 8, 9, 10, 8.5):
        track.add(round(second * SECOND), Pose('map', (second, 0, 0), STRAIGHT))
    assert track.at(round(9.25 * SECOND)).position[0] == 9.25


def test_a_short_pass_that_starts_again_is_not_mixed_with_the_last():
    tf = Tf()
    for time in np.arange(1, 5, 0.1):
        tf.link('map', 'camera', time, x=100)
    for time in np.arange(1.05, 3, 0.1):
        tf.link('map', 'camera', time, x=time)
    assert [tf.x(t) for t in (1.5, 2.9, 3.2)] == [1.5, 2.9, None]


def test_a_frame_with_a_new_parent_keeps_its_history():
    tf = Tf().link('map', 'dock', x=10).link('map', 'arm', x=20)
    for time, parent in ((1, 'dock'), (2, 'dock'), (3, 'arm'), (4, 'arm')):
        tf.link(parent, 'camera', time, x=time)
    assert [tf.x(t) for t in (1.5, 3.5)] == [11.5, 23.5]
