from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest

from support.recordings import START, packets, panning, read_all, write_bag
from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.packets import PacketStream

IMAGES, STEP = panning(60), SECOND // 10
STREAMS = [
    ('h264', ''),
    ('h264', 'bframes=2'),
    ('h264', 'bframes=2:open-gop=1:slices=2'),
    ('h264', 'keyint=40:min-keyint=40:cabac=0:cqm=jvt'),
    ('h264', 'intra-refresh=1'),
    ('h265', ''),
    ('h265', 'bframes=2'),
]


@cache
def sent(codec, options=''):
    return packets(IMAGES, codec, options)


def pictures(label, some, stamp=lambda index: START + index * STEP):
    """Return the pictures by their index, and the losses."""
    stream, frames = PacketStream(), []
    indices = {stamp(index): index for index, _ in some}
    for index, data in some:
        frames += stream.take(Frame(CompressedImage(label, data), stamp(index)))
    frames += stream.finish()
    return {indices[frame.stamp]: decode(frame.image) for frame in frames}, stream.losses


@pytest.mark.parametrize(('codec', 'options'), STREAMS)
def test_each_picture_has_its_own_stamp_whatever_the_label(codec, options):
    for label in (codec, '', 'h264'):
        found, losses = pictures(label, sent(codec, options))
        assert (list(found), losses) == (list(range(60)), [])
    assert all(np.abs(found[i].astype(int) - IMAGES[i]).mean() < 8 for i in found)


@pytest.mark.parametrize(('codec', 'options'), STREAMS)
def test_no_loss_lets_a_broken_picture_through(codec, options):
    stream = sent(codec, options)
    whole, _ = pictures(codec, stream)
    gaps = [(0, 3), *((at, at + 1) for at in range(17, 24))]
    # After these the stream's own count fits again.
    gaps += [] if 'bframes' in options else [(13, 23), (15, 31)]
    for start, end in gaps:
        some = stream[:start] + stream[end:]
        found, losses = pictures(codec, some)
        assert all(np.array_equal(found[i], whole[i]) for i in found), (start, end)
        assert 59 in found
        assert sum(count for _, count in losses) == len(some) - len(found)


def test_a_packet_cut_short_gives_no_broken_picture():
    stream = list(sent('h264'))
    stream[10] = (10, stream[10][1][:-400])
    assert list(pictures('h264', stream)[0]) == [*range(10), *range(20, 60)]


def test_a_camera_that_pauses_loses_nothing():
    found, losses = pictures('h264', sent('h264'), lambda i: START + (i + 5 * (i > 24)) * STEP)
    assert (len(found), losses) == (60, [])


def test_parameter_sets_may_come_in_messages_of_their_own():
    some = []
    for index, data in sent('h264'):
        at = max(data.find(b'\0\0\1\x65'), 0)
        some += [(index, part) for part in (data[:at], data[at:]) if part]
    found, losses = pictures('h264', some)
    assert (len(some), len(found), losses) == (66, 60, [])


@pytest.mark.parametrize(
    ('transport', 'codec', 'label', 'storage'),
    [
        ('compressed', 'h264', 'h264', 'sqlite3'),
        ('foxglove', 'h265', 'h265', 'mcap'),
        ('ffmpeg', 'h264', 'libx264', 'mcap'),
        ('ffmpeg', 'h265', 'hevc;yuv420p;bgr8;rgb8', 'sqlite3'),
    ],
)
def test_bags_of_video_and_their_late_start(tmp_path, transport, codec, label, storage):
    messages = [('/v', START + i * STEP, (transport, label, data)) for i, data in sent(codec)]
    frames, losses = read_all(write_bag(tmp_path / 'whole', messages, storage))
    assert ([frame.stamp for frame in frames], losses) == ([m[1] for m in messages], [])
    assert np.abs(decode(frames[25].image).astype(int) - IMAGES[25]).mean() < 8
    frames, (loss,) = read_all(write_bag(tmp_path / 'late', messages[4:], storage))
    assert (frames[0].stamp, frames[0].frame_id, loss.frames) == (START + SECOND, 'camera', 6)
    assert 'keyframe' in loss.reason


def encoded(encoder, frames, options):
    context = av.CodecContext.create(encoder, 'w')
    context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, 'yuv420p'
    context.time_base, context.gop_size, context.options = Fraction(1, 10), 10, options
    for index, frame in enumerate(frames):
        frame.pts = index
    return [(p.pts, bytes(p)) for frame in (*frames, None) for p in context.encode(frame)]


@pytest.mark.parametrize(
    ('encoder', 'options'),
    [('libvpx-vp9', {'lag-in-frames': '0'}), ('libsvtav1', {'svtav1-params': 'pred-struct=1'})],
)
def test_av1_and_vp9_are_decoded_and_a_loss_lets_no_broken_picture_through(encoder, options):
    large = [np.repeat(np.repeat(each, 2, 0), 2, 1) for each in IMAGES[:30]]
    frames = [av.VideoFrame.from_ndarray(each, 'rgb24') for each in large]
    # For root, SVT-AV1 gives its thread real-time priority, which all later tests would inherit.
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(encoded, encoder, frames, options).result()
    whole, losses = pictures(f'{encoder};yuv420p;bgr8;rgb8', stream)
    assert (list(whole), losses) == (list(range(30)), [])
    assert all(np.abs(whole[i].astype(int) - large[i]).mean() < 12 for i in whole)
    found, _ = pictures(encoder, stream[2:13] + stream[14:])
    assert 29 in found and all(np.array_equal(found[i], whole[i]) for i in found)


def test_a_bayer_mosaic_that_was_sent_as_brightness_gets_its_colours():
    planes = np.full((96, 64), 128, np.uint8)
    planes[:64] = np.tile([[250, 5], [5, 5]], (32, 32))
    frames = [av.VideoFrame.from_ndarray(planes, 'yuv420p') for _ in range(3)]
    stream = encoded('libx265', frames, {'x265-params': 'lossless=1:log-level=none'})
    found, _ = pictures('hevc;nv12;bayer_rggb8;bayer_rggb8', stream)
    assert found[0][32, 32].tolist() == [250, 5, 5]
    # Here the sender has made colours itself.
    assert np.ptp(pictures('hevc;nv12;bgr8;bayer_rggb8', stream)[0][0][32, 32]) == 0
