import json
from dataclasses import replace

from support.pictures import solid
from support.recordings import coloured, packets, write_bag
from support.server import jpegs_of
from vlm_genai_ros.core.frames import CompressedImage
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.pictures import from_rgb, to_jpeg


def test_the_subscription_follows_publishers_and_silence_is_explained(robot, server):
    _, records = robot.vlm({**server.parameters, 'prompt': 'P'}, '-r', 'image:=/cam')
    assert robot.diagnosis('No publisher on /cam')['level'] == 2
    camera = robot.camera('/cam', reliable=False).stream()
    robot.next(records)
    robot.set('image_reliability', 'reliable')
    robot.diagnosis('Incompatible QoS')
    robot.set('image_reliability', 'auto')
    camera.stop()
    robot.diagnosis('fastdds_large_images.xml')
    camera.unplug()
    camera = robot.camera('/cam').stream(solid('blue', 1920, 1080), 30)
    robot.next(records, lambda record: record['result'] == 'blue')
    robot.wait(
        lambda: (
            [
                i.qos_profile.reliability.name
                for i in robot.node.get_subscriptions_info_by_topic('/cam')
            ]
            == ['RELIABLE']
        )
    )
    assert float(robot.diagnosis('Answering')['frame_rate_hz']) > 0


def test_a_wrong_type_is_named(robot, server):
    robot.vlm({**server.parameters, 'prompt': 'P'})
    robot.camera(transport='compressed')
    robot.diagnosis('Wrong message type on /image: it has sensor_msgs/msg/CompressedImage')


def test_compressed_frames_on_a_remapped_topic_in_a_namespace(robot, server):
    values = {**server.parameters, 'prompt': 'P', 'image_transport': 'compressed'}
    _, records = robot.vlm(values, '-r', '__ns:=/r1', '-r', 'image:=eye', node='/r1/vlm')
    camera = robot.camera('/r1/eye/compressed', transport='compressed').matched()
    jpeg = to_jpeg(solid('green'), 60)
    camera.send(CompressedImage('jpeg', jpeg))
    assert robot.wait(lambda: records)[0]['result'] == 'green'
    assert jpegs_of(server.requests[0]) == [jpeg]


def test_h264_gives_only_whole_pictures_after_a_late_start_and_a_loss(robot, server):
    values = {**server.parameters, 'prompt': 'P', 'image_transport': 'compressed', 'chunk_size': 6}
    _, records = robot.vlm(values)
    camera = robot.camera('/image/compressed', transport='compressed').matched()
    sent = packets([solid('red')] * 20 + [solid('blue')] * 10)

    def send(some):
        for index, data in some:
            camera.send(CompressedImage('h264', data), 100 + index / 10)

    # Each burst fits into the subscription's queue.
    send(sent[4:10])
    robot.diagnosis('next keyframe')
    send(sent[10:13])
    robot.wait(lambda: robot.health['vlm: camera']['frames_received'] == '3')
    send(sent[14:23])
    stamps = robot.wait(lambda: records)[0]['frame_timestamps']
    assert [round(stamp / 1e8) - 1000 for stamp in stamps] == [10, 11, 12, 20, 21, 22]
    seen = [decode(CompressedImage('', j))[0, 0].argmax() for j in jpegs_of(server.requests[0])]
    assert seen == [0, 0, 0, 2, 2, 2]


def test_a_missing_message_package_is_named(robot, server, tmp_path):
    (tmp_path / 'foxglove_msgs.py').write_text('raise ImportError')
    path = f'{tmp_path}:{robot.env.get("PYTHONPATH", "")}'
    values = {**server.parameters, 'prompt': 'P', 'image_transport': 'foxglove'}
    _, records = robot.vlm(values, env={'PYTHONPATH': path})
    assert robot.diagnosis('-foxglove-msgs')['level'] == 2
    robot.set('image_transport', 'raw')
    robot.camera().stream('green')
    assert robot.next(records)['result'] == 'green'


def test_bad_frames_failures_and_drops_are_all_counted(robot, server, valid):
    node, records = robot.vlm({**server.parameters, 'prompt': 'P', 'chunk_size': 2})
    camera = robot.camera().matched()
    for _ in range(5):
        camera.send(replace(from_rgb(solid('red')), step=7))
    robot.diagnosis('Frames are refused')
    server.script = [(400, 'Too big')]
    server.gate.clear()
    camera.send('red'), camera.send('red')
    robot.wait(lambda: server.count)
    stamps = [camera.send(solid('blue', 20 + i)) for i in range(6)]
    robot.wait(lambda: robot.health['vlm: camera']['chunks'] == '4')
    server.gate.set()
    counts = robot.diagnosis('Answering')
    assert [counts[f'chunks_{k}'] for k in ('answered', 'failed', 'dropped', 'pending')] == list(
        '1120'
    )
    assert (counts['frames_refused'], node.output.count('refused a frame')) == ('5', 1)
    assert [valid(record)['status'] for record in records] == ['error', 'ok']
    assert records[1]['frame_timestamps'] == stamps[-2:]


def test_cameras_come_and_go_while_it_runs(robot, server):
    values = {'camera_names': ['a'], 'cameras.a.topic': '/a', 'frame_rate': 5}
    _, records = robot.vlm({**server.parameters, 'prompt': 'P', **values})
    first = robot.camera('/a').stream('red')
    robot.camera('/b').stream('blue')
    robot.next(records)
    for name, value in (
        ('camera_names', ['a', 'b']),
        ('cameras.b.prompt', 'Own'),
        ('cameras.b.topic', '/b'),
    ):
        assert robot.set(name, value).successful
    results = robot.texts('/vlm/b/result')
    assert robot.wait(lambda: results)[0] == 'blue'
    robot.set('camera_names', ['b'])
    robot.wait(lambda: not first.publisher.get_subscription_count())
    assert {(r['camera'], r['prompt'], r['result']) for r in records} == {
        ('a', 'P', 'red'),
        ('b', 'Own', 'blue'),
    }


def test_a_bag_played_slowly_gives_the_records_of_replay(robot, server, cli, tmp_path):
    bag = write_bag(tmp_path / 'bag', coloured('rrrrggggbbbbrrrr', rate=2))
    values = {
        **server.parameters,
        'prompt': 'P',
        'frame_rate': 1,
        'chunk_size': 2,
        'checks.c.question': 'Is it red?',
        # Live, it runs on the machine's clock, and so depends on the speed of play.
        'checks.c.release': 0.0,
    }
    replayed = [
        json.loads(line)
        for line in cli('replay', bag, **values, check_names='[c]').stdout.splitlines()
    ]
    _, records = robot.vlm({**values, 'check_names': ['c'], 'use_sim_time': True})
    source = robot.start('source_node', {'source': str(bag), 'rate': 2.0, 'publish_clock': True})
    robot.wait(lambda: len(records) == len(replayed) == 4)
    for record in (*records, *replayed):
        # These differ between any two runs of the node.
        record['latency_ms'] = 0
        record['checks']['c']['event'] = 'event' in record['checks']['c']
    assert records == replayed
    assert source.popen.wait(30) == 0


def test_frames_decode_even_where_cv_bridge_is_broken(robot, server, tmp_path):
    (tmp_path / 'cv_bridge.py').write_text("raise AttributeError('_ARRAY_API not found')")
    path = f'{tmp_path}:{robot.env.get("PYTHONPATH", "")}'
    node, records = robot.vlm({**server.parameters, 'prompt': 'P'}, env={'PYTHONPATH': path})
    robot.camera().stream('green')
    assert robot.next(records)['result'] == 'green'
    assert '_ARRAY_API' in node.output
