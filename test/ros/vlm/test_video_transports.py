"""Live video topics, over real DDS."""

import pytest
from ffmpeg_image_transport_msgs.msg import FFMPEGPacket
from foxglove_msgs.msg import CompressedVideo

from support.pictures import solid
from support.recordings import packets
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.messages import to_header


@pytest.mark.parametrize(('transport', 'codec'), [('ffmpeg', 'h265'), ('foxglove', 'h264')])
def test_each_answer_is_about_its_packets_picture(robot, server, transport, codec):
    colours, kind = (
        ['red'] * 10 + ['green'] * 12,
        FFMPEGPacket if transport == 'ffmpeg' else CompressedVideo,
    )
    values = {'prompt': 'P', 'image_transport': transport, 'frame_rate': 1.0}
    _, records = robot.vlm(server.parameters | values)
    publisher = robot.node.create_publisher(kind, f'/image/{transport}', 50)
    robot.wait(publisher.get_subscription_count)
    robot.meet()
    for index, data in packets([solid(colour) for colour in colours], codec):
        header = to_header(SECOND + index * SECOND // 10, 'eye')
        own = {'header': header, 'encoding': codec}
        if transport == 'foxglove':
            own = {'timestamp': header.stamp, 'frame_id': 'eye', 'format': codec}
        publisher.publish(kind(data=data, **own))
        if index in (5, 15):
            robot.wait(lambda index=index: len(records) > index // 10)
    found = [(r['timestamp'] / SECOND, r['result'], r['frame_id']) for r in records[:2]]
    assert found == [(1, 'red', 'eye'), (2, 'green', 'eye')]
