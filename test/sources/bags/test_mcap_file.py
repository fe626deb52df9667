import tracemalloc

import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType

from support.recordings import START, noise, packets, panning, read_all, write_mcap
from vlm_genai_ros.sources.opening import open_source

WRITTEN = noise(40, shape=(30, 40, 3))
STAMPS = [stamp for _, stamp, _ in WRITTEN]
BARE = {
    'index_types': IndexType.NONE,
    **dict.fromkeys(
        ('repeat_channels', 'repeat_schemas', 'use_statistics', 'use_summary_offsets'), False
    ),
}
LAYOUTS = {
    'indexed': {},
    'lz4': {'compression': CompressionType.LZ4},
    'no summary': BARE,
    'no chunks': {'use_chunking': False},
    'no chunks or summary': {'use_chunking': False, **BARE},
    'no message indexes': {'index_types': IndexType.CHUNK},
    'no channels in the summary': {'repeat_channels': False},
    'no schemas in the summary': {'repeat_schemas': False},
    'no statistics': {'use_statistics': False},
    'ros1': {'encoding': 'ros1'},
}


def write(tmp_path, frames=WRITTEN, **options):
    return write_mcap(tmp_path / 'a.mcap', frames, **{'chunk_size': 10_000, **options})


def stamps_and_losses(path):
    frames, losses = read_all(path)
    return [frame.stamp for frame in frames], losses


@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_layout_gives_all_frames_in_order_of_log_time(tmp_path, layout):
    shuffled = WRITTEN[1::2] + WRITTEN[::2]
    path = write(tmp_path, shuffled, **LAYOUTS[layout])
    assert open_source(str(path)).topics == {'/image': 40}
    assert stamps_and_losses(path) == (STAMPS, [])


@pytest.mark.parametrize('layout', ['indexed', 'no summary', 'no statistics'])
@pytest.mark.parametrize('chunk', [0, 1])
def test_a_bad_checksum_costs_only_its_chunk(tmp_path, layout, chunk):
    path = write(tmp_path, compression=CompressionType.NONE, **LAYOUTS[layout])
    data = bytearray(path.read_bytes())
    data[data.index(WRITTEN[3 * chunk][2].tobytes())] ^= 1
    path.write_bytes(data)
    stamps, (loss,) = stamps_and_losses(path)
    assert stamps == STAMPS[: 3 * chunk] + STAMPS[3 * chunk + 3 :]
    assert 'checksum' in loss.reason
    assert loss.frames == (3 if layout == 'indexed' else None)


@pytest.mark.parametrize('layout', ['indexed', 'no statistics'])
def test_the_index_leads_past_a_chunk_whose_head_is_gone(tmp_path, layout):
    path = write(tmp_path, **LAYOUTS[layout])
    with path.open('r+b') as file:
        file.seek(make_reader(file).get_summary().chunk_indexes[1].chunk_start_offset)
        file.write(b'\xff' * 60)
    stamps, losses = stamps_and_losses(path)
    assert (stamps, len(losses)) == (STAMPS[:3] + STAMPS[6:], 1)


def test_data_outside_of_chunks_is_checked_too(tmp_path):
    path = write(tmp_path, use_chunking=False, enable_data_crcs=True)
    data = bytearray(path.read_bytes())
    data[data.index(WRITTEN[9][2].tobytes())] ^= 1
    path.write_bytes(data)
    assert 'checksum' in read_all(path)[1][0].reason


@pytest.mark.parametrize('layout', ['indexed', 'no chunks'])
def test_a_cut_anywhere_gives_the_frames_before_it_and_hides_no_loss(tmp_path, layout):
    path = write(tmp_path, compression=CompressionType.NONE, **LAYOUTS[layout])
    data = path.read_bytes()
    ends = [data.index(rgb.tobytes()) + rgb.size for _, _, rgb in WRITTEN]
    for size in [*range(ends[0], len(data), 4999), *range(ends[5] - 2, ends[5] + 250, 3)]:
        path.write_bytes(data[:size])
        stamps, losses = stamps_and_losses(path)
        assert stamps == STAMPS[: sum(end <= size for end in ends)]
        assert losses or stamps == STAMPS


@pytest.mark.parametrize('layout', ['indexed', 'no chunks or summary'])
def test_memory_does_not_grow_with_the_file(tmp_path, layout):
    rgb = noise(1)[0][2]
    path = write(tmp_path, [('/image', START + i, rgb) for i in range(300)], **LAYOUTS[layout])
    tracemalloc.start()
    count = sum(1 for _ in open_source(str(path)).frames(['/image']))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300
    assert peak < 300 * rgb.size / 3


@pytest.mark.parametrize(
    'name',
    ['foxglove.CompressedVideo', 'foxglove::CompressedVideo', 'foxglove_msgs/CompressedVideo'],
)
def test_cdr_video_is_read_under_foxgloves_own_names(tmp_path, name):
    video = [('/v', START + i, ('foxglove', 'h264', data)) for i, data in packets(panning(5))]
    path = write(tmp_path, video, schema_name=name)
    assert stamps_and_losses(path) == ([START + i for i in range(5)], [])


@pytest.mark.parametrize('name', ['sensor_msgs.msg.Image', 'sensor_msgs::msg::Image'])
def test_images_are_read_under_dotted_and_idl_names(tmp_path, name):
    assert stamps_and_losses(write(tmp_path, schema_name=name)) == (STAMPS, [])
