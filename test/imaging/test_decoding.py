import io
import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support.pictures import DATA, needs_data, photo, solid
from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import CompressedImage, RawImage
from vlm_genai_ros.imaging.decoding import measure
from vlm_genai_ros.imaging.pictures import (
    Picture,
    decode,
    from_rgb,
    resize,
    to_jpeg,
)
from vlm_genai_ros.sources.opening import open_source

CHANNELS = {
    'rgb': [0, 1, 2],
    'bgr': [2, 1, 0],
    'rgba': [0, 1, 2, 3],
    'bgra': [2, 1, 0, 3],
    'mono': [0],
}
PACKED = {f'{name}{bits}': (order, bits) for name, order in CHANNELS.items() for bits in (8, 16)}
PACKED |= {'RGBx': PACKED['rgba8'], 'BGRx': PACKED['bgra8'], '8UC1': PACKED['mono8']}
PACKED |= {'8UC3': PACKED['bgr8'], '8UC4': PACKED['bgra8']}
SIDE, PADDING, SEED = st.integers(1, 9), st.integers(0, 7), st.integers(0, 999)


def padded(rows, padding):
    rows = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=171)


def raw(encoding, pixels, padding=0, big=False):
    rows = padded(pixels, padding)
    return RawImage(encoding, pixels.shape[1], len(pixels), rows.shape[1], rows.ravel(), big)


def png(pixels):
    return cv2.imencode('.png', pixels)[1].tobytes()


@pytest.mark.parametrize('encoding', PACKED)
@given(SIDE, SIDE, PADDING, st.booleans(), SEED)
def test_packed_layouts_are_exact(encoding, width, height, padding, big, seed):
    order, bits = PACKED[encoding]
    rgba = np.random.default_rng(seed).integers(0, 2**bits, (height, width, 4))
    # A 16-bit picture that leaves most of its range unused is stretched, so these use all of it.
    rgba = np.hstack([rgba, np.ones((height, 2, 4), int), np.full((height, 2, 4), 2**bits - 2)])
    width += 4
    pixels = rgba[..., order].astype(f'{">" if big else "<"}u{bits // 8}')
    expected = rgba[..., [0, 0, 0] if len(order) == 1 else [0, 1, 2]] >> (bits - 8)
    assert np.array_equal(decode(raw(encoding, pixels, padding, big)), expected)


@pytest.mark.parametrize(
    'encoding', ['uyvy', 'yuv422', 'UYVY', 'yuyv', 'yuv422_yuy2', 'YUY2', 'nv12', 'nv21', 'I420']
)
@given(SIDE, SIDE, PADDING, SEED)
def test_yuv_matches_the_bt601_formula(encoding, columns, rows, padding, seed):
    random, name = np.random.default_rng(seed), encoding.lower()
    planar = name in ('nv12', 'nv21', 'i420')
    width, height = 2 * columns, 2 * rows
    y = random.integers(16, 236, (height, width), np.uint8)
    u, v = random.integers(16, 241, (2, rows if planar else height, columns), np.uint8)
    if planar:
        both = np.dstack((v, u) if name == 'nv21' else (u, v))
        colour = (
            [padded(u, padding), padded(v, padding)]
            if name == 'i420'
            else [padded(both, 2 * padding)]
        )
        data = np.concatenate([plane.ravel() for plane in (padded(y, 2 * padding), *colour)])
        image = RawImage(encoding, width, height, width + 2 * padding, data)
    else:
        pair = (np.dstack((u, v)).reshape(height, width), y)
        image = raw(
            encoding, np.dstack(pair if name in ('uyvy', 'yuv422') else pair[::-1]), padding
        )
    cb, cr = (c.repeat(2, 1).repeat(1 + planar, 0) - 128.0 for c in (u, v))
    luma = 1.164 * (y - 16.0)
    expected = np.dstack([luma + 1.596 * cr, luma - 0.392 * cb - 0.813 * cr, luma + 2.017 * cb])
    assert np.abs(decode(image) - expected.clip(0, 255)).max() <= 1


@pytest.mark.parametrize('pattern', ['rggb', 'bggr', 'gbrg', 'grbg'])
@pytest.mark.parametrize('bits', [8, 16])
def test_bayer_patterns(pattern, bits):
    levels = {'r': 200, 'g': 120, 'b': 40}
    mosaic = np.tile(np.reshape([levels[c] << (bits - 8) for c in pattern], (2, 2)), (4, 5))
    image = raw(f'bayer_{pattern}{bits}', mosaic.astype(f'>u{bits // 8}'), 3, big=True)
    assert (decode(image) == (200, 120, 40)).all()


@pytest.mark.parametrize(
    ('encoding', 'sample', 'hole'),
    [('16UC1', '<u2', 0), ('32FC1', '>f4', np.nan), ('32FC1', '<f4', np.inf)],
)
def test_depth_is_bright_when_near_and_black_when_unknown(encoding, sample, hole):
    depth = np.array([[hole, 500, 1000, 4000]]).astype(sample)
    none, near, middle, far = decode(raw(encoding, depth, 1, sample[0] == '>'))[0, :, 0]
    assert 0 == none < far < middle < near == 255
    assert not decode(raw(encoding, depth[:, :1], 0, sample[0] == '>')).any()


def test_compressed_float_depth_is_inverted_back():
    data = struct.pack('<iff', 0, 10100, -1009) + png(np.array([[0, 9091, 1]], np.uint16))
    assert list(decode(CompressedImage('32FC1; compressedDepth png', data))[0, :, 0]) == [
        0,
        255,
        40,
    ]


@pytest.mark.parametrize('label', ['', 'jpeg', 'png', 'rgb8; jpeg compressed bgr8', 'nonsense'])
def test_compressed_images_go_by_their_bytes(label):
    red = solid('red')
    assert np.array_equal(decode(CompressedImage(label, png(red[..., ::-1]))), red)
    assert np.abs(decode(CompressedImage(label, to_jpeg(red))) - red.astype(int)).max() <= 2


@pytest.mark.parametrize('suffix', ['.tiff', '.bmp'])
def test_tiff_and_bmp_messages(suffix):
    cat = photo('cat')
    image = CompressedImage('tiff', cv2.imencode(suffix, cat[..., ::-1])[1].tobytes())
    assert np.array_equal(decode(image), cat)
    assert Picture(image, 0, 0).jpeg[:2] == b'\xff\xd8'


@given(SIDE, SIDE, PADDING, SEED)
def test_nv24_matches_the_bt601_formula(width, height, padding, seed):
    y, u, v = np.random.default_rng(seed).integers(16, 236, (3, height, width), np.uint8)
    data = np.append(padded(y, padding), padded(np.dstack((u, v)), 2 * padding))
    luma, cb, cr = 1.164 * (y - 16.0), u - 128.0, v - 128.0
    expected = np.dstack([luma + 1.596 * cr, luma - 0.392 * cb - 0.813 * cr, luma + 2.017 * cb])
    for step in {width + padding, width + padding if padding else 3 * width}:
        rgb = decode(RawImage('nv24', width, height, step, data))
        assert np.abs(rgb - expected.clip(0, 255)).max() <= 1


@pytest.mark.parametrize(('gain', 'offset'), [(4, 0), (30, 400), (3, 29000)])
def test_16_bits_with_a_small_range_show_the_scene(gain, offset):
    grey = photo('cat')[..., 1]
    samples = grey.astype(np.uint16) * gain + offset
    samples[:9], samples[-9:] = 0, 65535
    for image in (raw('mono16', samples), CompressedImage('mono16; png', png(samples))):
        seen = decode(image)[9:-9, :, 0]
        assert seen.std() > 40
        assert np.corrcoef(seen.ravel(), grey[9:-9].ravel())[0, 1] > 0.99


def test_10_bit_colours_keep_their_hue():
    mosaic = np.tile(np.array([[800, 480], [480, 160]], np.uint16), (4, 5))
    assert (decode(raw('bayer_rggb16', mosaic)) == (255, 153, 51)).all()


def test_a_jpeg_without_huffman_tables_is_not_passed_on():
    whole = to_jpeg(photo('cat'))
    bare = whole[: whole.index(b'\xff\xc4')] + whole[whole.index(b'\xff\xda') :]
    for data in (bare, bare[:2] + b'\xff\xe5\x00\x06\xff\xc4ab' + bare[2:]):
        picture = Picture(CompressedImage('jpeg', data), 0, 0)
        assert np.array_equal(picture.rgb, decode(CompressedImage('jpeg', whole)))
        assert picture.jpeg == to_jpeg(picture.rgb)


def test_yuv_compressed_as_mono_is_warned_of(caplog):
    grey = cv2.imencode('.jpg', np.full((8, 8), 90, np.uint8))[1].tobytes()
    assert (decode(CompressedImage('yuv422_yuy2; jpeg compressed mono8', grey)) == 90).all()
    assert 'compressed as mono8' in caplog.text


def declaring(width, height):
    small, jpeg = png(solid('red')), to_jpeg(solid('red'))
    at = jpeg.index(b'\xff\xc0') + 5
    return (
        CompressedImage('png', small[:16] + struct.pack('>II', width, height) + small[24:]),
        CompressedImage('jpeg', jpeg[:at] + struct.pack('>HH', height, width) + jpeg[at + 4 :]),
    )


GOOD = from_rgb(solid('red'))


@pytest.mark.parametrize(
    ('image', 'reason'),
    [
        (replace(GOOD, step=10), 'step of 10'),
        (replace(GOOD, height=49), 'but the data has'),
        (replace(GOOD, height=47), 'but the data has'),
        (replace(GOOD, width=0), 'empty'),
        (replace(GOOD, width=2**31), 'past the limit'),
        (replace(GOOD, encoding='h264'), 'not supported'),
        (replace(GOOD, encoding='nv12', width=63), 'even sides'),
        (CompressedImage('jpeg', b''), 'neither JPEG nor PNG'),
        (CompressedImage('16UC1; compressedDepth rvl', bytes(40)), 'to png'),
        *((image, 'past the limit') for image in declaring(30000, 30000)),
    ],
)
def test_bad_frames_are_refused_without_decoding(image, reason):
    with pytest.raises(FrameError, match=reason):
        measure(image)


@pytest.mark.parametrize('data', [to_jpeg(photo('cat')), png(photo('cat'))], ids=['jpeg', 'png'])
def test_an_image_cut_short_is_no_picture(data):
    with pytest.raises(FrameError, match='damaged'):
        decode(CompressedImage('', data[: len(data) // 2]))


@given(
    st.sampled_from([*PACKED, 'nv12', 'nv24', 'i420', 'yuyv', 'bayer_rggb8', '32FC1']),
    SIDE,
    SIDE,
    st.integers(0, 80),
    st.sampled_from([0.5, 1, 1.5, 3]),
    SEED,
)
def test_any_geometry_is_decoded_or_refused(encoding, width, height, step, factor, seed):
    data = np.random.default_rng(seed).integers(0, 256, int(step * height * factor), np.uint8)
    image = RawImage(encoding, width, height, step, data)
    try:
        measure(image)
    except FrameError as error:
        assert str(error)
    else:
        assert decode(image).shape == (height, width, 3)


@pytest.mark.parametrize(('degrees', 'turns'), [(0, 0), (90, -1), (180, 2), (270, 1)])
def test_rotation_is_clockwise(degrees, turns):
    cat = photo('cat')
    assert np.array_equal(Picture(from_rgb(cat), degrees, 0).rgb, np.rot90(cat, turns))


def test_the_size_limit_keeps_the_shape_and_never_enlarges():
    assert Picture(from_rgb(solid('red', 840, 1176)), 90, 588).rgb.shape == (420, 588, 3)
    assert Picture(GOOD, 0, 1024).rgb.shape == (48, 64, 3)


def test_a_cameras_jpeg_is_passed_on_only_when_nothing_changes():
    image = CompressedImage('jpeg', to_jpeg(photo('cat'), 50))
    assert Picture(image, 0, 1024).jpeg is image.data
    assert Image.open(io.BytesIO(Picture(image, 90, 1024).jpeg)).size == (300, 451)
    assert Image.open(io.BytesIO(Picture(image, 0, 100).jpeg)).width == 100


def pictures_in(bag):
    source = open_source(str(DATA / 'bags' / bag))
    return {
        topic.rpartition('/image')[0]: decode(f.image) for topic, f in source.frames(source.topics)
    }


@needs_data
@pytest.mark.parametrize('bag', ['spot_compressed', 'spot_compressed_ros1.bag', 'spot_depth'])
def test_a_real_robots_compressed_frames_match_its_raw_ones(bag):
    originals, pictures = pictures_in('spot_raw'), pictures_in(bag)
    assert len(pictures) == (1 if bag == 'spot_depth' else 4)
    for camera, picture in pictures.items():
        assert originals[camera].std() > 10
        # JPEG drops the sensor's noise, so compare the means of small blocks.
        ours, theirs = (resize(rgb, (60, 60)).astype(int) for rgb in (picture, originals[camera]))
        assert np.abs(ours - theirs).mean() < 1.5


def test_degrees_below_zero_are_readings_and_a_lone_minus_one_is_not():
    frost = decode(raw('32FC1', np.array([[-20, -10, 0, np.nan]], '<f4'), 0, False))
    assert frost[0, :, 0] == pytest.approx([255, 148, 40, 0], abs=1)
    depth = decode(raw('32FC1', np.array([[-1, 0, 1, 2]], '<f4'), 0, False))
    assert list(depth[0, :, 0]) == [0, 0, 255, 40]
