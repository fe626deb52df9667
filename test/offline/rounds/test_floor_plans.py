"""Floor plans from Nav2 map files and from bags."""

import io
import math

import numpy as np
import pytest
from PIL import Image

from support.pictures import settings_of
from support.recordings import START, coloured, write_bag, write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.rounds.floor_plans import plan_from_bag, plan_from_file
from vlm_genai_ros.sources.bags.serialization import typestore

GREYS = np.array([[0, 205, 254], [100, 254, 50]], np.uint8)
VALUES = {
    'image': 'pictures/site.pgm',
    'resolution': '5e-2',
    'origin': '[-10, 2.5, 0.5]',
    'negate': '0',
    'occupied_thresh': '0.65',
    'free_thresh': '0.196',
}
GRID = 'nav_msgs/msg/OccupancyGrid'


def cells(plan):
    """Return the percent by which each pixel is occupied, or -1 where it is clear."""
    pixels = np.asarray(Image.open(io.BytesIO(plan.png)).convert('LA'), int)
    return np.where(pixels[..., 1], ((255 - pixels[..., 0]) / 2.55).round(), -1).tolist()


@pytest.fixture
def read(tmp_path):
    (tmp_path / 'pictures').mkdir()
    Image.fromarray(GREYS).save(tmp_path / 'pictures/site.pgm')

    def plan(more='', encoding='utf-8', **values):
        lines = (f'{key}: {own}\n' for key, own in (VALUES | values).items() if own is not None)
        (tmp_path / 'site.yaml').write_text(''.join(lines) + more, encoding)
        return plan_from_file(str(tmp_path / 'site.yaml'), '')

    return plan


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16'])
def test_a_map_file_gives_its_scale_and_origin(read, encoding):
    plan = read(encoding=encoding)
    assert (plan.frame_id, plan.metres_a_pixel, plan.origin) == ('map', 0.05, (-10, 2.5, 0.5))


@pytest.mark.parametrize(
    ('values', 'expected'),
    [
        ({}, [[100, -1, 0], [-1, 0, 100]]),
        (
            dict.fromkeys(('negate', 'free_thresh', 'occupied_thresh')),
            [[100, -1, 0], [-1, 0, 100]],
        ),
        ({'free_thresh': 0.25, 'occupied_thresh': 0.5}, [[100, 0, 0], [100, 0, 100]]),
        ({'negate': 'true'}, [[0, 100, 100], [-1, 100, -1]]),
        ({'mode': 'Scale'}, [[100, 0, 0], [91, 0, 100]]),
        ({'mode': 'raw'}, [[0, -1, -1], [100, -1, 50]]),
    ],
)
def test_greys_mean_what_the_file_says(read, values, expected):
    assert cells(read(**values)) == expected


def test_colour_transparency_and_16_bits_are_read(read, tmp_path):
    colours = np.array([[[0, 255, 0, 255], [0, 0, 0, 0], [255, 255, 255, 255]]], np.uint8)
    Image.fromarray(colours).save(tmp_path / 'colours.png')
    assert cells(read(image=tmp_path / 'colours.png')) == [[100, -1, 0]]
    samples = (GREYS.astype(np.uint16) * 257).astype('>u2')
    (tmp_path / 'deep.pgm').write_bytes(b'P5\n# A comment.\n3 2\n65535\n' + samples.tobytes())
    assert cells(read(image='deep.pgm')) == cells(read())


def test_a_large_plan_shrinks_and_keeps_its_thin_walls_in_place(read, tmp_path):
    greys = np.full((3, 5001), 254, np.uint8)
    greys[1, 4001] = 0
    Image.fromarray(greys).save(tmp_path / 'long.png')
    plan = read(image='long.png')
    assert (plan.metres_a_pixel, np.shape(cells(plan))) == (0.1, (2, 2501))
    assert np.argwhere(cells(plan)).tolist() == [[1, 2000]]


@pytest.mark.parametrize(
    ('values', 'message'),
    [
        ({'resolution': '0,05'}, "line 2: resolution must be metres above 0.*not '0,05'"),
        ({'resolution': '0'}, 'resolution must be'),
        ({'resolution': 'inf'}, 'resolution must be'),
        ({'origin': '[1, 2]'}, 'line 3: origin must be x, y and the yaw'),
        ({'origin': '[1, 2, nan]'}, 'origin must be'),
        ({'origin': '[1, 2'}, 'line 4: not valid YAML'),
        ({'origin': None, 'image': None}, 'lacks image, origin'),
        ({'negate': '2'}, 'negate must be 0 or 1'),
        ({'mode': 'binary'}, 'trinary, scale or raw'),
        ({'occupied_thresh': '65'}, 'from 0 to 1'),
        ({'free_thresh': '0.9'}, 'Make it the smaller one'),
        ({'negate': None, 'negat': '1'}, 'Did you mean negate'),
        ({'more': 'negate: 1'}, 'line 7: negate is given twice'),
        ({'image': ''}, 'image must be the name'),
        ({'image': 'site.pgm'}, "does not exist.*the YAML file's folder"),
        ({'image': 'site.yaml'}, 'Save it as PGM or PNG'),
        ({'image': 'pictures'}, 'Cannot read'),
    ],
)
def test_a_bad_map_file_names_the_cause(read, values, message):
    with pytest.raises(InputError, match=message):
        read(**values)


@pytest.mark.parametrize(
    ('side', 'message'), [(9, 'save it again'), (8001, '64,000,000'), (99_999, '64,000,000')]
)
def test_an_image_that_is_cut_short_or_too_large_is_refused(read, tmp_path, side, message):
    (tmp_path / 'bad.pgm').write_bytes(f'P5 {side} {side} 255 abc'.encode())
    with pytest.raises(InputError, match=message):
        read(image='bad.pgm')


def test_the_image_is_no_map_file():
    with pytest.raises(InputError, match='Give the YAML file'):
        plan_from_file('site.pgm', 'map')


def grid(data, resolution=0.5, encoding='cdr'):
    """Return a grid of 2 by 2 cells, whose origin is turned left by a right angle."""
    types = typestore(encoding).types
    turn = types['geometry_msgs/msg/Quaternion'](0, 0, math.sqrt(0.5), math.sqrt(0.5))
    origin = types['geometry_msgs/msg/Pose'](types['geometry_msgs/msg/Point'](1, 2, 0), turn)
    time = types['builtin_interfaces/msg/Time'](0, 0)
    info = types['nav_msgs/msg/MapMetaData'](time, resolution, 2, 2, origin)
    return GRID, (info, np.array(data, np.int8))


def from_bag(path, maps, camera='/camera/image', **options):
    messages = [*coloured('r', topic=camera), *((topic, START, own) for topic, own in maps)]
    bag = write_bag(path, messages, **options)
    return plan_from_bag(Recording(str(bag), settings_of(prompt='P')))


@pytest.mark.parametrize(('storage', 'encoding'), [('mcap', 'cdr'), ('ros1', 'ros1')])
def test_a_bag_gives_its_latest_map_with_y_up(tmp_path, storage, encoding):
    maps = [('/map', grid(data, encoding=encoding)) for data in ([0] * 4, [100, 0, -1, 40])]
    plan = from_bag(tmp_path / ('a.bag' if storage == 'ros1' else 'a'), maps, storage=storage)
    assert (cells(plan), plan.metres_a_pixel) == ([[-1, 40], [100, 0]], 0.5)
    assert (plan.frame_id, plan.origin) == ('camera', pytest.approx((1, 2, math.pi / 2)))


@pytest.mark.parametrize(
    ('topics', 'chosen'),
    [
        (['/map', '/r1/map', '/r10/map', '/r1/global_costmap/costmap'], 1),
        (['/r/map', '/r2/map', '/map'], 2),
        (['/r2/map', '/r1/costmap', '/global_costmap/map'], None),
    ],
)
def test_the_map_is_the_cameras_own_and_no_costmap(tmp_path, topics, chosen):
    maps = [(topic, grid([number] * 4)) for number, topic in enumerate(topics)]
    plan = from_bag(tmp_path / 'bag', maps, camera='/r1/camera/image')
    assert (plan and cells(plan)[0][0]) == chosen


@pytest.mark.parametrize(
    ('bad', 'message'), [(grid([0] * 3), 'has 3 cells'), (grid([0] * 4, math.nan), 'no scale')]
)
def test_an_unusable_map_is_a_warning(tmp_path, caplog, bad, message):
    assert from_bag(tmp_path / 'only', [('/map', bad)]) is None and message in caplog.text
    plan = from_bag(tmp_path / 'later', [('/map', grid([100] * 4)), ('/map', bad)])
    assert cells(plan)[0] == [100, 100] and 'An earlier one is shown' in caplog.text


def test_a_damaged_map_is_a_warning(tmp_path, caplog):
    assert from_bag(tmp_path / 'bag', [('/map', grid([0] * 4))], tail=bytes(99)) is None
    assert 'on /map' in caplog.text and 'is damaged' in caplog.text


def test_a_video_has_no_map(tmp_path):
    video = write_video(tmp_path / 'a.avi', [rgb for _, _, rgb in coloured('rr')])
    assert plan_from_bag(Recording(str(video), settings_of(prompt='P'))) is None
