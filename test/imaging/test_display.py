"""A video looks as it does in a player, from a file, a topic or a bag."""

import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from support.recordings import START, packets, panning, read_all, write_bag, write_h264
from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.display import Display, deferred

IMAGES = panning(2)
# A display matrix's a, b, c and d move the pixel (x, y) to (a x + c y, b x + d y).
MATRICES = {
    (1, 0, 0, 1): lambda rgb: rgb,
    (0, 1, -1, 0): lambda rgb: np.rot90(rgb, -1),
    (-1, 0, 0, -1): lambda rgb: np.rot90(rgb, 2),
    (0, -1, 1, 0): np.rot90,
    (-1, 0, 0, 1): np.fliplr,
    (1, 0, 0, -1): np.flipud,
    (0, 1, 1, 0): lambda rgb: rgb.transpose(1, 0, 2),
    (0, -1, -1, 0): lambda rgb: rgb[::-1, ::-1].transpose(1, 0, 2),
}
COLOURS = np.array([(200, 30, 30), (30, 180, 30), (30, 30, 200), (255, 255, 255)])
PQ = 'smpte2084'
HLG = 'arib-std-b67'


def first_picture(path):
    image = read_all(path)[0][0].image
    rgb = decode(image)
    assert rgb.shape == (image.height, image.width, 3)
    return rgb


def as_stored(path):
    with av.open(str(path)) as container:
        return next(container.decode(video=0)).to_ndarray(format='rgb24')


def with_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    start = data.index(b'tkhd') + 44
    struct.pack_into('>5i', data, start, *(round(n * 65536) for n in (a, b, 0, c, d)))
    path.write_bytes(data)
    return path


def as_bag(path, label, sent):
    messages = [('/video', START + n, ('foxglove', label, data)) for n, data in enumerate(sent)]
    return write_bag(path, messages)


def hdr_frame(rgb, transfer):
    """Return sRGB pixels as 10-bit BT.2100, with white at BT.2408's 203 nits."""
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    light = (rgb / 255) ** 2.2 @ np.transpose(to_2020)
    if transfer == PQ:
        power = (light * 203 / 10000) ** 0.1593
        signal = ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    else:
        scene = light * 0.265
        bright = 0.1788 * np.log(np.maximum(12 * scene - 0.2847, 1e-6)) + 0.5599
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ (0.2627, 0.678, 0.0593)
    blue = (signal[..., 2] - luma) / 1.8814
    red = (signal[..., 0] - luma) / 1.4746
    planes = [64 + 876 * luma, 512 + 896 * blue[::2, ::2], 512 + 896 * red[::2, ::2]]
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], 'yuv420p10le')
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.zeros((plane.height, plane.line_size // 2), '<u2')
        rows[:, : plane.width] = values.round()
        plane.update(rows.tobytes())
    return frame


def write_hdr(path, rgb, transfer):
    with av.open(str(path), 'w') as container:
        tags = f'colorprim=bt2020:colormatrix=bt2020nc:transfer={transfer}'
        options = {'x265-params': f'log-level=none:lossless=1:{tags}'}
        stream = container.add_stream('libx265', rate=10, options=options)
        stream.height, stream.width = rgb.shape[:2]
        stream.pix_fmt = 'yuv420p10le'
        container.mux([*stream.encode(hdr_frame(rgb, transfer)), *stream.encode(None)])
    return path


@pytest.mark.parametrize('matrix', MATRICES, ids=str)
def test_a_display_matrix_turns_and_mirrors_and_changes_no_pixel(tmp_path, matrix):
    path = write_h264(tmp_path / 'v.mp4', IMAGES)
    expected = MATRICES[matrix](as_stored(path))
    assert np.array_equal(first_picture(with_matrix(path, *matrix)), expected)


def test_a_display_matrix_may_turn_by_any_angle(tmp_path):
    bright_top = np.zeros((96, 96, 3), np.uint8)
    bright_top[:24, 40:56] = 255
    path = write_h264(tmp_path / 'v.mp4', [bright_top] * 2)
    rgb = first_picture(with_matrix(path, 0.866, 0.5, -0.5, 0.866))
    row, column = np.argwhere(rgb[..., 0] > 128).mean(0) - 47.5
    assert np.degrees(np.arctan2(column, -row)) == pytest.approx(30, abs=2)


@pytest.mark.parametrize(('aspect', 'shape'), [('2/1', (96, 256, 3)), ('1/2', (192, 128, 3))])
@pytest.mark.parametrize('name', ['v.mp4', 'v.ts', 'bag'])
def test_pixels_are_made_square(tmp_path, name, aspect, shape):
    if name == 'bag':
        sent = [data for _, data in packets(IMAGES, options=f'sar={aspect}')]
        path = as_bag(tmp_path / name, 'h264', sent)
    else:
        path = write_h264(tmp_path / name, IMAGES, options=f'sar={aspect}')
    rgb = first_picture(path)
    assert rgb.shape == shape
    squeezed = rgb[:: shape[0] // 96, :: shape[1] // 128]
    assert np.abs(squeezed.astype(int) - IMAGES[0]).mean() < 8


def test_a_containers_pixel_shape_goes_before_the_codecs_and_before_the_turn(tmp_path):
    path = write_h264(tmp_path / 'v.mp4', IMAGES, options='sar=1/1')
    data = bytearray(path.read_bytes())
    # Without a pasp box, the size at which the track is to be shown gives the shape.
    struct.pack_into('>2i', data, data.index(b'tkhd') + 80, 256 << 16, 96 << 16)
    path.write_bytes(data.replace(b'pasp', b'free'))
    assert first_picture(with_matrix(path, 0, 1, -1, 0)).shape == (256, 96, 3)


def test_an_absurd_pixel_shape_is_refused():
    display = Display(pixel_aspect=Fraction(60000), needs_colour_mapping=False)
    with pytest.raises(FrameError, match='past the limit'):
        decode(deferred(av.VideoFrame(64, 64, 'yuv420p'), display))


@pytest.mark.parametrize('transfer', [PQ, HLG])
def test_hdr_keeps_strong_colours_and_a_bright_white(tmp_path, transfer):
    bars = np.repeat(np.repeat(COLOURS[None], 64, axis=0), 32, axis=1)
    rgb = first_picture(write_hdr(tmp_path / 'v.mp4', bars, transfer))
    errors = np.abs(rgb[32, 16::32] - COLOURS)
    assert errors.max() < 40
    assert errors[-1].max() < 5
    sent = write_hdr(tmp_path / 'v.hevc', bars, transfer).read_bytes()
    assert np.array_equal(first_picture(as_bag(tmp_path / 'bag', 'h265', [sent])), rgb)


def test_looking_at_a_picture_does_not_keep_it_alive():
    picture = av.VideoFrame(64, 64, 'yuv420p')
    holders = sys.getrefcount(picture)
    deferred(picture, Display(pixel_aspect=Fraction(1), needs_colour_mapping=False)).to_rgb()
    assert sys.getrefcount(picture) == holders
