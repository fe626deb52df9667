import shutil
import sqlite3

import numpy as np
import pytest
from PIL import Image

from support.pictures import DATA, needs_data, solid
from support.recordings import START, coloured, write_bag, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.sources import load_image, video_metadata, video_to_ndarrays
from vlm_genai_ros.sources.opening import choose_topic, open_source

KINDS = [
    ('mcap', None),
    ('mcap', 'FILE'),
    ('mcap', 'MESSAGE'),
    ('mcap', 'STORAGE'),
    ('sqlite3', None),
    ('sqlite3', 'FILE'),
    ('sqlite3', 'MESSAGE'),
    ('ros1', None),
    ('ros1', 'LZ4'),
]


def frames_of(path):
    source = open_source(str(path))
    return [frame for _, frame in source.frames([choose_topic(source, None)])]


def noisy_bag(tmp_path, storage, compression):
    random = np.random.default_rng(0)
    frames = [
        ('/image', START + i * SECOND, random.integers(0, 256, (150, 200, 3), np.uint8))
        for i in range(30)
    ]
    path = write_bag(
        tmp_path / ('a.bag' if storage == 'ros1' else 'a'), frames, storage, compression
    )
    return path, path if path.is_file() else next(path.glob('a*')), frames


@pytest.mark.parametrize(('storage', 'compression'), KINDS)
def test_bags_as_folders_and_bare_files(tmp_path, storage, compression, caplog):
    path, file, written = noisy_bag(tmp_path, storage, compression)
    for name in (path, file):
        frames = frames_of(name)
        assert [frame.stamp for frame in frames] == [stamp for _, stamp, _ in written]
        assert np.array_equal(decode(frames[-1].image), written[-1][2])
    assert not caplog.text


@pytest.mark.parametrize(('storage', 'compression'), KINDS)
def test_a_bag_cut_short_gives_what_is_readable(tmp_path, storage, compression, caplog):
    path, file, written = noisy_bag(tmp_path, storage, compression)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    (file.parent / 'metadata.yaml').unlink(missing_ok=True)
    frames = frames_of(path)
    assert 15 <= len(frames) <= 20
    assert all(
        np.array_equal(decode(f.image), w[2]) for f, w in zip(frames, written, strict=False)
    )
    assert 'cut short' in caplog.text


def test_messages_still_in_sqlites_log_are_read(tmp_path):
    path, file, _ = noisy_bag(tmp_path, 'sqlite3', None)
    database = sqlite3.connect(file, isolation_level=None)
    database.execute('PRAGMA journal_mode = WAL')
    database.execute(
        'INSERT INTO messages(topic_id, timestamp, data) '
        'SELECT topic_id, timestamp + 1e11, data FROM messages LIMIT 1'
    )
    shutil.copytree(path, tmp_path / 'crashed')
    database.close()
    assert len(frames_of(tmp_path / 'crashed')) == 31


def test_a_split_bag_is_read_in_natural_order(tmp_path):
    (tmp_path / 'split').mkdir()
    for index, frame in enumerate(coloured('r' * 12)):
        part = next(write_bag(tmp_path / str(index), [frame]).glob('*.mcap'))
        part.rename(tmp_path / 'split' / f'split_{index}.mcap')
    assert [f.stamp for f in frames_of(tmp_path / 'split')] == [
        START + i * SECOND for i in range(12)
    ]


def test_several_topics_are_listed(tmp_path):
    bag = write_bag(
        tmp_path / 'a', coloured('r', topic='/a/image') + coloured('g', topic='/b/image')
    )
    with pytest.raises(InputError, match=r'--topic:\n  /a/image \(1 frames\)\n  /b/image'):
        frames_of(bag)
    assert choose_topic(open_source(str(bag)), 'b/image') == '/b/image'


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
