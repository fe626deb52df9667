"""The node's depth, `camera_info` and TF, over real DDS and with no model."""

from types import SimpleNamespace

import pytest
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from support import drives
from support.depth import flat, packed
from support.pictures import settings_of
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import LATCHED, to_header, to_message
from vlm_genai_ros.ros.vlm.companions import Companions
from vlm_genai_ros.things.context import Context


class Listener:
    """The companions of a node whose one camera, on /eye/image, gives boxes."""

    def __init__(self, robot, *remappings, **values):
        arguments = ['--ros-args', *(word for each in remappings for word in ('-r', each))]
        node = rclpy.create_node('vlm', context=robot.node.context, cli_args=arguments)
        robot.callback(node.destroy_node)
        self._robot, self._executor = robot, SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        schedule = SimpleNamespace(context=Context(), conditions=dict)
        self.geometry = schedule.context.geometry
        self.companions = Companions(node, schedule)
        self.settings = settings_of(map_frame='map', **values)

    def until(self, condition):
        def step():
            self.companions.follow(self.settings, {'': '/eye/image'})
            self._executor.spin_once(0.01)
            return condition()

        return self._robot.wait(step)

    def says(self, words):
        return any(words in text for _, (_, text), _ in self.companions.statuses(self.settings))


def mount(parent, child, x):
    made = TransformStamped(header=to_header(0, parent), child_frame_id=child)
    made.transform.translation.x, made.transform.rotation.w = x, 1.0
    return TFMessage(transforms=[made])


def calibrate(robot, topic='/eye/camera_info', matrix=drives.MATRIX):
    message = CameraInfo(width=drives.WIDTH, height=drives.HEIGHT, k=matrix)
    robot.node.create_publisher(CameraInfo, topic, LATCHED).publish(message)


@pytest.mark.parametrize(
    ('topic', 'kind', 'image'),
    [
        ('/far/depth', Image, flat(1500)),
        ('/far/depth/compressedDepth', CompressedImage, packed([[1500] * 16] * 9)),
    ],
)
def test_remapped_best_effort_depth_comes_and_can_be_turned_off(robot, topic, kind, image):
    calibrate(robot)
    listener = Listener(robot, 'depth:=/far/depth', depth_topic='depth')
    assert listener.until(lambda: listener.says('No publisher on depth_topic /far/depth'))
    publisher = robot.node.create_publisher(kind, topic, qos_profile_sensor_data)

    def has_come():
        publisher.publish(to_message(image, SECOND, 'optical'))
        return listener.geometry.depth('', SECOND) is not None

    listener.until(has_come)
    assert listener.geometry.depth('', SECOND)[0, 0] == pytest.approx(1.5)
    listener.settings = settings_of(map_frame='map')
    assert listener.until(lambda: not listener.geometry.has_depth(''))


def test_a_depth_topic_of_another_type_is_refused(robot):
    calibrate(robot)
    listener = Listener(robot, depth_topic='/eye/camera_info')
    assert listener.until(lambda: listener.says('must be Image or CompressedImage'))
    with pytest.raises(InputError, match='CameraInfo'):
        listener.companions.check(listener.settings, ['depth_topic'])


def test_a_volatile_publisher_does_not_hide_latched_transforms(robot):
    latched, volatile = (
        robot.node.create_publisher(TFMessage, '/tf_static', qos) for qos in (LATCHED, 10)
    )
    latched.publish(mount('map', 'base', 1.0))
    calibrate(robot)
    listener = Listener(robot)

    def viewpoint():
        volatile.publish(mount('base', 'optical', 2.0))
        return listener.geometry.viewpoint('', 'optical', SECOND, 'map')

    assert listener.until(viewpoint).matrix[0, 3] == 3


def test_camera_info_is_remapped_and_a_wrong_one_is_named(robot):
    calibrate(robot)
    calibrate(robot, '/other/info', drives.MATRIX * 6)
    listener = Listener(robot, 'camera_info:=/other/info')
    assert listener.until(lambda: listener.says('as for another size'))
    assert listener.geometry.calibration('') is None
