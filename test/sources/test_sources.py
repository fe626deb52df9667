import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from support.pictures import DATA, needs_data, photo, solid
from support.recordings import read_all, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.sources import load_image, video_metadata, video_to_ndarrays
from vlm_genai_ros.sources.opening import open_source


def frames_of(path):
    frames, losses = read_all(path)
    assert not losses
    return frames


@pytest.mark.parametrize('name', ['x.mcap', 'x.db3', 'x.bag', 'x.mcap.zstd', 'x.mp4', 'x.png'])
@pytest.mark.parametrize('content', [b'', b'not what it says' * 9], ids=['empty', 'text'])
def test_junk_is_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        frames_of(tmp_path / name)


def test_a_folder_of_images_in_natural_order(tmp_path):
    for name in ('f10.png', 'f2.JPG', 'f1.png', '.hidden.png'):
        Image.fromarray(solid('red')).save(tmp_path / name)
    assert [frame.frame_id for frame in frames_of(tmp_path)] == ['f1.png', 'f2.JPG', 'f10.png']


@pytest.mark.parametrize(
    'names',
    [
        ['1700000000.05', '1700000000.10', '1700000000.25', '1700000000.5', '1700000001'],
        ['t_0.125_left', 't_0.25_left', 't_0.5_left', 't_2.0_left', 't_10.0_left'],
        ['take1.2', 'take1.9', 'take1.10', 'take2.1'],
        ['2024.1.9', '2024.1.15', '2024.2.1', '2024.11.1'],
    ],
)
def test_numbers_in_names_go_by_their_value(tmp_path, names):
    for name in names:
        Image.fromarray(solid('red')).save(tmp_path / f'{name}.png')
    assert [frame.frame_id for frame in frames_of(tmp_path)] == [f'{n}.png' for n in names]


def test_what_a_folder_leaves_out_is_named_and_keeps_its_second(tmp_path, caplog):
    cat = Image.fromarray(photo('cat'))
    for name in ('0.gif', '1.jpg', '2.png', '5.webp'):
        cat.save(tmp_path / name)
    for name in ('1.jpg', '2.png'):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:9000])
    (tmp_path / '3.heic').write_bytes(b'?')
    cat.save(tmp_path / '4.tif', save_all=True, append_images=[cat, cat])
    (tmp_path / 'clip.mp4').touch()
    frames, (bad, pages) = read_all(tmp_path)
    assert [frame.stamp // SECOND for frame in frames] == [0, 4, 5]
    assert (bad.frames, pages.frames) == (3, 2)
    assert all(name in bad.reason for name in ('1.jpg', '2.png', '3.heic'))
    assert 'clip.mp4' in caplog.text


def test_a_pictures_frame_outlives_its_file(tmp_path):
    Image.fromarray(solid('red')).save(tmp_path / 'a.png')
    (frame,) = frames_of(tmp_path)
    (tmp_path / 'a.png').unlink()
    assert np.array_equal(decode(frame.image), solid('red'))


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
@pytest.mark.parametrize('channels', [1, 3])
def test_10_bit_files_are_visible(tmp_path, name, channels):
    cat = photo('cat')[..., :channels]
    cv2.imwrite(str(tmp_path / name), cat[..., ::-1].astype(np.uint16) * 4)
    rgb = load_image(tmp_path / name)[..., :channels]
    assert rgb.std() > 30
    assert np.corrcoef(rgb.ravel(), cat.ravel())[0, 1] > 0.99


def test_images_come_upright_with_transparency_on_white(tmp_path):
    Image.new('RGBA', (2, 2), (255, 0, 0, 0)).save(tmp_path / 'a.png')
    Image.new('P', (2, 2)).save(tmp_path / 'p.png', transparency=0)
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / 'deep.png')
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.hstack([solid('red'), solid('blue')])).save(tmp_path / 'e.jpg', exif=exif)
    assert [load_image(tmp_path / n).min() for n in ('a.png', 'p.png', 'deep.png')] == [
        255,
        255,
        128,
    ]
    turned = load_image(tmp_path / 'e.jpg')
    assert (turned.shape, turned[0, 0].argmax(), turned[-1, 0].argmax()) == ((128, 48, 3), 0, 2)


def test_videos_are_sampled_as_vllm_does_with_true_metadata(tmp_path):
    images = [np.full((32, 48, 3), (20 * i, 0, 0), np.uint8) for i in range(10)]
    path = write_video(tmp_path / 'v.avi', images, fps=5)
    assert [round(f[0, 0, 0] / 20) for f in video_to_ndarrays(path, 4)] == [0, 3, 6, 9]
    assert video_to_ndarrays(path).shape == (10, 32, 48, 3)
    assert video_metadata(path, 4) == {
        'total_num_frames': 10,
        'fps': 5,
        'duration': 2,
        'video_backend': 'opencv',
        'frames_indices': [0, 3, 6, 9],
        'do_sample_frames': False,
    }
    assert [frame.stamp for frame in frames_of(path)] == [i * SECOND // 5 for i in range(10)]
    with pytest.raises(ValueError, match='has 10 frames'):
        video_to_ndarrays(path, 11)


@needs_data
def test_a_real_videos_stamps():
    source = open_source(str(DATA / 'videos/cars.mp4'))
    stamps = [frame.stamp for _, frame in source.frames([''])]
    assert (stamps[0], set(np.diff(stamps))) == (0, {80_000_000})


@pytest.mark.parametrize(
    ('kind', 'low', 'high'),
    [('f4', -25, -5), ('f4', -10, 10), ('i2', -250, -50), ('i4', 260_000, 270_000)],
)
def test_temperatures_in_frost_look_as_they_do_in_warm_weather(tmp_path, kind, low, high):
    frost = np.tile(np.linspace(low, high, 101), (20, 1)).astype(kind)
    tifffile.imwrite(tmp_path / 'frost.tif', frost)
    tifffile.imwrite(tmp_path / 'warm.tif', frost - low + 20)
    seen = load_image(tmp_path / 'frost.tif')
    assert np.ptp(seen) > 200
    assert np.abs(seen.astype(int) - load_image(tmp_path / 'warm.tif')).max() <= 3
