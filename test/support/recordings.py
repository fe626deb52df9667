"""Writes real bags and videos."""

import cv2
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from support.pictures import solid
from vlm_genai_ros.core.frames import SECOND

START = 1000 * SECOND
IMAGE = 'sensor_msgs/msg/Image'


def coloured(colours, rate=1, topic='/camera/image'):
    """Return (topic, stamp, rgb) for each letter of r, g and b."""
    names = {'r': 'red', 'g': 'green', 'b': 'blue'}
    return [(topic, START + i * SECOND // rate, solid(names[c])) for i, c in enumerate(colours)]


def write_bag(path, frames, storage='mcap', compression=None):
    """The receive times are far from the stamps, as in real bags, and never run backwards."""
    ros1 = storage == 'ros1'
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    types, connections, received = store.types, {}, 0
    with writer:
        for topic, stamp, rgb in frames:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, IMAGE, typestore=store)
            time = types['builtin_interfaces/msg/Time'](stamp // SECOND, stamp % SECOND)
            header = types['std_msgs/msg/Header'](*[0] * ros1, time, 'camera')
            height, width = rgb.shape[:2]
            message = types[IMAGE](header, height, width, 'rgb8', 0, width * 3, rgb.reshape(-1))
            data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(message, IMAGE)
            received = max(stamp + 5000 * SECOND, received + 1)
            writer.write(connections[topic], received, data)
    return path


def write_video(path, images, fps=10):
    height, width = images[0].shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*'MJPG'), fps, (width, height))
    for rgb in images:
        writer.write(rgb[..., ::-1].copy())
    writer.release()
    return path
