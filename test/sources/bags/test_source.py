import shutil
import sqlite3

import numpy as np
import pytest

from support.recordings import START, coloured, noise, read_all, write_bag
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.decoding import decode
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
WRITTEN = noise(30)


def noisy_bag(tmp_path, storage, compression=None, **more):
    path = tmp_path / ('a.bag' if storage == 'ros1' else 'a')
    write_bag(path, WRITTEN, storage, compression, **more)
    return path, path if path.is_file() else next(path.glob('a*'))


def numbers(frames):
    """Return which of the written frames these are, and check their pixels."""
    found = [(frame.stamp - START) // SECOND for frame in frames]
    for number, frame in zip(found, frames, strict=True):
        assert np.array_equal(decode(frame.image), WRITTEN[number][2])
    return found


@pytest.mark.parametrize(('storage', 'compression'), KINDS)
def test_bags_as_folders_and_bare_files(tmp_path, storage, compression):
    for name in noisy_bag(tmp_path, storage, compression):
        frames, losses = read_all(name)
        assert (numbers(frames), losses) == (list(range(30)), [])


@pytest.mark.parametrize(('storage', 'compression'), KINDS)
def test_a_bag_cut_short_gives_what_is_readable(tmp_path, storage, compression):
    path, file = noisy_bag(tmp_path, storage, compression)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    frames, (loss,) = read_all(path)
    assert 15 <= len(frames) <= 20
    assert numbers(frames) == list(range(len(frames)))
    assert 'cut short' in loss.reason
    assert loss.frames == (None if storage == 'ros1' else 30 - len(frames))
    (file.parent / 'metadata.yaml').unlink(missing_ok=True)
    assert [loss.frames for loss in read_all(path)[1]] == [None]


@pytest.mark.parametrize(
    ('storage', 'compression'), [('mcap', 'STORAGE'), ('sqlite3', None), ('ros1', None), KINDS[-1]]
)
def test_damage_in_the_middle_is_counted_and_read_past(tmp_path, storage, compression):
    _, file = noisy_bag(tmp_path, storage, compression)
    data = bytearray(file.read_bytes())
    start = len(data) // 2 // 4096 * 4096
    data[start : start + 36 * 4096] = bytes(36 * 4096)
    file.write_bytes(data)
    frames, losses = read_all(file)
    stamps = [(frame.stamp - START) // SECOND for frame in frames]
    assert (stamps[0], stamps[-1], sorted(set(stamps))) == (0, 29, stamps)
    assert sum(loss.frames for loss in losses) == 30 - len(frames) > 0


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3', 'ros1'])
@pytest.mark.parametrize('tail', [bytes(4), bytes(7), b'o\x12\x83:'], ids=range(3))
def test_bytes_after_a_message_are_ignored(tmp_path, storage, tail):
    frames, losses = read_all(noisy_bag(tmp_path, storage, tail=tail)[0])
    assert (len(numbers(frames)), losses) == (30, [])


def test_a_damaged_message_is_a_loss(tmp_path):
    path, file = noisy_bag(tmp_path, 'sqlite3')
    with sqlite3.connect(file) as database:
        database.execute('UPDATE messages SET data = substr(data, 1, 999) WHERE id = 3')
    database.close()
    frames, (loss,) = read_all(path)
    assert (len(numbers(frames)), loss.frames) == (29, 1)


def test_messages_still_in_sqlites_log_are_read(tmp_path):
    path, file = noisy_bag(tmp_path, 'sqlite3')
    database = sqlite3.connect(file, isolation_level=None)
    database.execute('PRAGMA journal_mode = WAL')
    database.execute(
        'INSERT INTO messages(topic_id, timestamp, data) '
        'SELECT topic_id, timestamp + 1e11, data FROM messages LIMIT 1'
    )
    shutil.copytree(path, tmp_path / 'crashed')
    database.close()
    assert len(read_all(tmp_path / 'crashed')[0]) == 31


def test_a_whole_file_that_rosbags_refuses_is_no_loss(tmp_path):
    path, _ = noisy_bag(tmp_path, 'sqlite3')
    frames, losses = read_all(path.rename(tmp_path / 'run #1?'))
    assert (len(numbers(frames)), losses) == (30, [])


def test_a_split_bag_is_read_in_natural_order_and_a_missing_part_is_named(tmp_path):
    (split := tmp_path / 'split').mkdir()
    for index, frame in enumerate(coloured('r' * 12)):
        part = next(write_bag(tmp_path / str(index), [frame]).glob('*.mcap'))
        part.rename(split / f'split_{index}.mcap')
    assert [f.stamp for f in read_all(split)[0]] == [START + i * SECOND for i in range(12)]
    (split / 'metadata.yaml').write_text(
        'rosbag2_bagfile_information: {relative_file_paths: [split_0.mcap, split_12.mcap]}'
    )
    (split / 'split_5.mcap').write_bytes(b'')
    frames, (empty, absent) = read_all(split)
    assert len(frames) == 11
    assert 'split_5.mcap' in empty.reason
    assert absent.reason.endswith(': split_12.mcap.')


def test_several_topics_are_listed(tmp_path):
    bag = write_bag(
        tmp_path / 'a', coloured('r', topic='/a/image') + coloured('g', topic='/b/image')
    )
    with pytest.raises(InputError, match=r'--topic:\n  /a/image \(1 frames\)\n  /b/image'):
        read_all(bag)
    source = open_source(str(bag))
    assert choose_topic(source, 'b/image') == '/b/image'
    assert [topic for topic, _ in source.frames(['/b/image'])] == ['/b/image']


def test_sqlite_files_may_spell_types_as_idl_does(tmp_path):
    _, file = noisy_bag(tmp_path, 'sqlite3')
    with sqlite3.connect(file) as database:
        database.execute("UPDATE topics SET type = 'sensor_msgs::msg::Image'")
    database.close()
    frames, losses = read_all(file)
    assert (len(numbers(frames)), losses) == (30, [])
