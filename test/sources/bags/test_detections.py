"""Detections in the layouts that vision_msgs has had."""

import struct

import pytest
from mcap.writer import Writer

from support.recordings import START, coloured, serialized
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND


class Packer:
    """Writes fields by hand, so that the test does not share the reader's definitions."""

    def __init__(self, encoding):
        self.is_cdr = encoding == 'cdr'
        self.data = b''

    def put(self, kinds, *values):
        for kind, value in zip(kinds, values, strict=True):
            padding = -len(self.data) % struct.calcsize(kind) if self.is_cdr else 0
            self.data += bytes(padding) + struct.pack(f'<{kind}', value)

    def text(self, text):
        data = text.encode() + b'\0' * self.is_cdr
        self.put('I', len(data))
        self.data += data

    def header(self, stamp):
        if not self.is_cdr:
            self.put('I', 0)
        self.put('II', *divmod(stamp, SECOND))
        self.text('camera')


def early_detections(encoding, stamp, classes):
    """Return a message as ROS 1 lays it out or, for `cdr`, as Foxy does."""
    packer = Packer(encoding)
    packer.header(stamp)
    packer.put('I', len(classes))
    for name in classes:
        packer.header(stamp)
        packer.put('I', 1)
        packer.text(name) if packer.is_cdr else packer.put('q', int(name))
        packer.put('d' * 49, 0.9, *[0.0] * 48)
        packer.header(0)
        packer.put('II', 0, 0)
        packer.text('')
        packer.put('BII', 0, 0, 0)
        if packer.is_cdr:
            packer.put('?', False)
            packer.text('')
    return b'\0\1\0\0' * packer.is_cdr + packer.data


def events_of(path, encoding, messages, server):
    with path.open('wb') as file:
        writer = Writer(file)
        writer.start('ros1' if encoding == 'ros1' else 'ros2')
        kinds = {'/image': 'sensor_msgs/msg/Image', '/d': 'vision_msgs/msg/Detection2DArray'}
        image, found = (
            writer.register_channel(topic, encoding, writer.register_schema(kind, 'ros2msg', b''))
            for topic, kind in kinds.items()
        )
        for (_, stamp, rgb), message in zip(coloured('rrr'), messages, strict=True):
            writer.add_message(image, stamp, bytes(serialized(stamp, rgb, encoding)[1]), stamp)
            writer.add_message(found, stamp + 1000, message, stamp)
        writer.finish()
    check = {'question': 'Is it red?', 'when_topic': '/d', 'when_classes': ['7']}
    return Vlm(checks={'c': check}, **server.parameters).events(path)


@pytest.mark.parametrize('encoding', ['cdr', 'ros1'])
@pytest.mark.parametrize('offset', [0, 800])
def test_those_of_foxy_and_ros_1_are_read(encoding, offset, tmp_path, server):
    seen = ([], ['3', '7'], ['7'])
    messages = [
        early_detections(encoding, START + second * SECOND + offset, classes)
        for second, classes in enumerate(seen)
    ]
    events = events_of(tmp_path / 'bag.mcap', encoding, messages, server)
    assert ([(x['time'], x['end_time']) for x in events], events.problems) == ([(1, 2)], [])


def test_a_message_that_cannot_be_read_is_counted(tmp_path, server):
    messages = [early_detections('cdr', START + i * SECOND, ['7']) for i in range(3)]
    messages[1] = messages[1][:60]
    (problem,) = events_of(tmp_path / 'bag.mcap', 'cdr', messages, server).problems
    assert 'has 1 messages that cannot be read as vision_msgs' in problem
