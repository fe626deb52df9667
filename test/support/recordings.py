"""Writes real bags and videos."""

from fractions import Fraction

import av
import cv2
import numpy as np
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2

from support.pictures import photo, solid
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.sources.bags.serialization import typestore
from vlm_genai_ros.sources.messages import TRANSPORT_TYPES
from vlm_genai_ros.sources.opening import choose_topic, open_source

START = 1000 * SECOND
IMAGE = 'sensor_msgs/msg/Image'


def coloured(colours, rate=1, topic='/camera/image'):
    """Return (topic, stamp, rgb) for each letter of r, g and b."""
    names = {'r': 'red', 'g': 'green', 'b': 'blue'}
    return [(topic, START + i * SECOND // rate, solid(names[c])) for i, c in enumerate(colours)]


def noise(count, topic='/image', shape=(150, 200, 3)):
    """Return (topic, stamp, rgb) with pictures that do not compress."""
    random = np.random.default_rng(0)
    return [
        (topic, START + i * SECOND, random.integers(0, 256, shape, np.uint8)) for i in range(count)
    ]


def read_all(path):
    """Return the frames of a source's one topic, and its losses."""
    source, losses = open_source(str(path)), []
    return [f for _, f in source.frames([choose_topic(source, None)], losses.append)], losses


def serialized(stamp, content, encoding='cdr'):
    """Return type and bytes for pixels, (transport, label, data), (type, fields) or a message."""
    store = typestore(encoding)
    if kind := getattr(content, '__msgtype__', None):
        return kind, store.serialize_cdr(content, kind)
    time = store.types['builtin_interfaces/msg/Time'](stamp // SECOND, stamp % SECOND)
    header = store.types['std_msgs/msg/Header'](*[0] * (encoding == 'ros1'), time, 'camera')
    if isinstance(content, np.ndarray):
        height, width = content.shape[:2]
        kind, fields = IMAGE, (header, height, width, 'rgb8', 0, width * 3, content.reshape(-1))
    elif len(content) == 2:
        kind, fields = content[0], (header, *content[1])
    else:
        transport, label, data = *content[:2], np.frombuffer(content[2], np.uint8)
        kind = TRANSPORT_TYPES[transport]
        fields = {
            'compressed': (header, label, data),
            'ffmpeg': (header, 0, 0, label, 0, 0, False, data),
            'foxglove': (time, 'camera', data, label),
        }[transport]
    return kind, getattr(store, f'serialize_{encoding}')(store.types[kind](*fields), kind)


def write_bag(path, frames, storage='mcap', compression=None, tail=b'', step=1):
    """The receive times are far from the stamps, as in real bags, and never run backwards."""
    encoding = 'ros1' if storage == 'ros1' else 'cdr'
    if storage == 'ros1':
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections, received = {}, 0
    with writer:
        for topic, stamp, content in frames:
            kind, data = serialized(stamp, content, encoding)
            if topic not in connections:
                store = typestore(encoding)
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            received = max(stamp + 5000 * SECOND, received + step)
            writer.write(connections[topic], received, bytes(data) + tail if tail else data)
    return path


def write_mcap(path, frames, encoding='cdr', schema_name='', **options):
    """Write with the mcap library, logging each message at its stamp, beside a JSON topic."""
    with path.open('wb') as file:
        writer, channels = McapWriter(file, **options), {}
        writer.start('ros1' if encoding == 'ros1' else 'ros2')
        other = writer.register_channel('/log', 'json', writer.register_schema('L', 'odd', b'?'))
        for topic, stamp, content in frames:
            kind, data = serialized(stamp, content, encoding)
            if topic not in channels:
                name = kind.replace('/msg', '') if encoding == 'ros1' else kind
                schema = writer.register_schema(schema_name or name, 'ros2msg', b'')
                channels[topic] = writer.register_channel(topic, encoding, schema)
            writer.add_message(other, stamp, b'{}', stamp)
            writer.add_message(channels[topic], stamp, bytes(data), stamp)
        writer.finish()
    return path


def panning(count):
    """Return pictures that each differ from the last, so that a missing one shows in the next."""
    cat = photo('cat')
    return [cat[2 * i : 2 * i + 96, 3 * i : 3 * i + 128].copy() for i in range(count)]


def _configure(context, images, options):
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt = 'yuv420p'
    options = f'keyint=10:min-keyint=10:scenecut=0:bframes=0:{options}'
    quiet = 'log-level=none:' * (context.name == 'libx265')
    context.options = {f'{context.name.removeprefix("lib")}-params': quiet + options}


def _encoded(encoder, images, times):
    for time, rgb in zip(times, images, strict=False):
        picture = av.VideoFrame.from_ndarray(rgb, format='rgb24')
        picture.pts = time
        yield from encoder.encode(picture)
    yield from encoder.encode(None)


def packets(images, codec='h264', options='', rate=10):
    """Return (index of the picture, Annex B bytes) in the order sent, with a keyframe in ten."""
    context = av.CodecContext.create({'h264': 'libx264', 'h265': 'libx265'}[codec], 'w')
    context.time_base = Fraction(1, rate)
    _configure(context, images, options)
    return [(packet.pts, bytes(packet)) for packet in _encoded(context, images, range(10**9))]


def write_h264(path, images, milliseconds=None, options='', **container_options):
    with av.open(str(path), 'w', options=container_options) as container:
        stream = container.add_stream('libx264', rate=10)
        stream.codec_context.time_base = Fraction(1, 1000 if milliseconds else 10)
        _configure(stream.codec_context, images, options)
        container.mux(list(_encoded(stream, images, milliseconds or range(10**9))))
    return path


def write_video(path, images, fps=10):
    height, width = images[0].shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*'MJPG'), fps, (width, height))
    for rgb in images:
        writer.write(rgb[..., ::-1].copy())
    writer.release()
    return path
