import struct
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest

from support.pictures import solid
from support.recordings import panning, read_all, write_h264, write_video
from vlm_genai_ros.imaging.decoding import decode, measure

IMAGES = panning(40)


def by_stamp(frames):
    return {frame.stamp // 10**6: decode(frame.image) for frame in frames}


@pytest.mark.parametrize('suffix', ['.mp4', '.mkv', '.ts'])
def test_a_changing_frame_rate_keeps_its_times(tmp_path, suffix):
    times = [0, 30, 70, 1000, 1040, 3500, 3520, 3600]
    frames, losses = read_all(write_h264(tmp_path / f'v{suffix}', IMAGES, times, 'bframes=2'))
    assert (list(by_stamp(frames)), losses) == (times, [])


@pytest.mark.parametrize('suffix', ['.h264', '.avi'])
def test_a_stream_with_no_times_of_display_goes_by_its_rate(tmp_path, suffix):
    frames, losses = read_all(write_h264(tmp_path / f'v{suffix}', IMAGES, options='bframes=2'))
    assert (list(by_stamp(frames)), losses) == (list(range(0, 4000, 100)), [])


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_h264(tmp_path / 'v.mp4', IMAGES[:2])
    path.write_bytes(path.read_bytes().replace(b'VideoHandler', b'Vid\xe9oHandler'))
    assert len(read_all(path)[0]) == 2


def test_a_phones_video_is_turned_upright(tmp_path):
    path = write_h264(tmp_path / 'v.mp4', [np.hstack([solid('red'), solid('blue')])] * 2)
    data = bytearray(path.read_bytes())
    matrix = data.index(b'tkhd') + 44
    data[matrix : matrix + 20] = struct.pack('>5i', 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data)
    image = read_all(path)[0][0].image
    rgb = decode(image)
    assert (rgb.shape, rgb[0, 0].argmax(), rgb[-1, 0].argmax()) == ((128, 48, 3), 0, 2)
    assert (image.height, measure(image)) == (128, rgb.size)


@pytest.mark.parametrize('suffix', ['.mp4', '.mkv', '.avi'])
def test_a_video_cut_short_is_a_loss(tmp_path, suffix):
    path = tmp_path / f'v{suffix}'
    if suffix == '.avi':
        write_video(path, IMAGES)
    else:
        write_h264(path, IMAGES, **{'movflags': 'faststart'} if suffix == '.mp4' else {})
    whole, losses = read_all(path)
    assert (len(whole), losses) == (40, [])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames, losses = read_all(path)
    assert sum(loss.frames for loss in losses) == 40 - len(frames) > 0
    assert all(map(np.array_equal, by_stamp(frames).values(), by_stamp(whole).values()))


@pytest.mark.parametrize('fault', ['zeroed', 'missing'])
def test_damage_costs_the_frames_up_to_the_next_keyframe(tmp_path, fault):
    path = write_h264(tmp_path / 'v.mkv', IMAGES)
    with av.open(str(path)) as source, av.open(str(tmp_path / 'bad.mkv'), 'w') as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(source.demux()):
            if index == 13:
                packet.update(bytes(packet.size))
            if packet.size and (index, fault) != (13, 'missing'):
                packet.stream = stream
                target.mux(packet)
    whole, (frames, (loss,)) = by_stamp(read_all(path)[0]), read_all(tmp_path / 'bad.mkv')
    assert list(by_stamp(frames)) == [100 * i for i in range(40) if not 13 <= i < 20]
    assert all(np.array_equal(rgb, whole[stamp]) for stamp, rgb in by_stamp(frames).items())
    assert loss.frames == (7 if fault == 'zeroed' else 6)


def test_frames_decode_later_and_from_other_threads(tmp_path):
    frames, _ = read_all(write_h264(tmp_path / 'v.mp4', IMAGES))
    with ThreadPoolExecutor(4) as pool:
        pictures = list(pool.map(decode, [frame.image for frame in frames for _ in range(4)]))
    for index, rgb in enumerate(pictures):
        assert np.abs(rgb.astype(int) - IMAGES[index // 4]).mean() < 8


def test_a_second_video_track_is_pointed_out(tmp_path, caplog):
    read_all(one := write_h264(tmp_path / 'one.mkv', IMAGES[:2]))
    assert not caplog.text
    with av.open(str(one)) as source, av.open(str(tmp_path / 'two.mkv'), 'w') as target:
        tracks = [target.add_stream_from_template(source.streams.video[0]) for _ in range(2)]
        for track in tracks:
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = track
                target.mux(packet)
    read_all(tmp_path / 'two.mkv')
    assert 'has 2 video tracks, and only track 0 is read' in caplog.text
