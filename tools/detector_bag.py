"""Adds a detector's messages to a recording, as if it had run on the robot."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag2
from rosbags.interfaces import Connection

from tools.detr import Detection, Detr
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.sources.bags.serialization import typestore
from vlm_genai_ros.sources.messages import DETECTIONS, TRANSPORT_TYPES, frame_of
from vlm_genai_ros.sources.opening import choose_topic, open_source

_PICTURE_TYPES = (TRANSPORT_TYPES['raw'], TRANSPORT_TYPES['compressed'])


def with_detections(
    source: Path | str,
    destination: Path | str,
    topic: str = '/detections',
    every: int = 1,
    *,
    image_topic: str | None = None,
    detector: Detr | None = None,
) -> Path:
    """Copy a ROS 2 bag whole, and add a `Detection2DArray` for one frame in `every`.

    Each has its frame's header and receive time, so the detector seems to take no time. A bag with
    several image topics needs `image_topic`.
    """
    if every < 1:
        raise InputError(f'every must be at least 1, not {every}.')
    bag = open_source(str(source))
    camera = choose_topic(bag, image_topic)
    store = typestore('cdr')
    with rosbag2.Reader(Path(source)) as reader:
        if topic in reader.topics:
            raise InputError(f'{source} has {topic} already. Choose another topic.')
        if reader.topics[camera].msgtype not in _PICTURE_TYPES:
            raise InputError(f'{camera} is video. The detector takes raw or compressed images.')
        detector = detector or Detr()
        with _new_bag(Path(destination)) as writer:
            copies = {each.id: _copy_connection(each, writer) for each in reader.connections}
            added = writer.add_connection(topic, DETECTIONS, typestore=store)
            frames = 0
            for connection, received, data in reader.messages():
                writer.write(copies[connection.id], received, data)
                if connection.topic != camera:
                    continue
                if frames % every == 0:
                    image = store.deserialize_cdr(data, connection.msgtype)
                    found = detector.detect(decode(frame_of(image, received).image))
                    message = _message(image.header, found)
                    writer.write(added, received, store.serialize_cdr(message, DETECTIONS))
                frames += 1
    return Path(destination)


@contextmanager
def _new_bag(path: Path) -> Iterator[rosbag2.Writer]:
    """Write beside the path, so that half a copy is never taken for the whole recording."""
    if path.exists():
        raise InputError(f'{path} exists already. Remove it, or choose another destination.')
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        staging = Path(scratch, path.name)
        with rosbag2.Writer(staging, version=8) as writer:
            yield writer
        staging.rename(path)


def _copy_connection(connection: Connection, writer: rosbag2.Writer) -> Connection:
    store = typestore('cdr')
    if connection.msgdef.data and connection.digest:
        definition = {'msgdef': connection.msgdef.data, 'rihs01': connection.digest}
    elif connection.msgtype in store.types:
        # Bags before Iron hold no definitions.
        definition = {'typestore': store}
    else:
        raise InputError(f'The bag does not define {connection.msgtype}, so it cannot be copied.')
    return writer.add_connection(
        connection.topic,
        connection.msgtype,
        offered_qos_profiles=connection.ext.offered_qos_profiles,
        **definition,
    )


def _message(header: Any, found: list[Detection]) -> Any:
    detections = [_detection(header, each) for each in found]
    return _new('vision_msgs/Detection2DArray', header=header, detections=detections)


def _detection(header: Any, found: Detection) -> Any:
    left, top, right, bottom = found.box
    centre = _new('vision_msgs/Point2D', x=(left + right) / 2, y=(top + bottom) / 2)
    box = _new(
        'vision_msgs/BoundingBox2D',
        center=_new('vision_msgs/Pose2D', position=centre, theta=0.0),
        size_x=right - left,
        size_y=bottom - top,
    )
    no_pose = _new(
        'geometry_msgs/Pose',
        position=_new('geometry_msgs/Point', x=0.0, y=0.0, z=0.0),
        orientation=_new('geometry_msgs/Quaternion', x=0.0, y=0.0, z=0.0, w=1.0),
    )
    result = _new(
        'vision_msgs/ObjectHypothesisWithPose',
        hypothesis=_new('vision_msgs/ObjectHypothesis', class_id=found.name, score=found.score),
        pose=_new('geometry_msgs/PoseWithCovariance', pose=no_pose, covariance=np.zeros(36)),
    )
    return _new('vision_msgs/Detection2D', header=header, results=[result], bbox=box, id='')


def _new(kind: str, **fields: Any) -> Any:
    return typestore('cdr').types[kind.replace('/', '/msg/')](**fields)
