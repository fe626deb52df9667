"""Reads distances from rendered depth: a room, and things painted into it."""

import numpy as np
import pytest

from vlm_genai_ros.core.boxes import iou
from vlm_genai_ros.things.depth_reading import distance_to

WALL = 5.0
# A thing at this distance, in this box, stands on the room's floor.
THING = 2.0
BOX = (0.4, 0.4, 0.6, 0.9)
WHOLE = (0, 0, 1, 1)
# A chair's posts, top rail and seat, as shares of its box. Its middle is open.
CHAIR = [(0, 0, 0.1, 1), (0.9, 0, 1, 1), (0, 0, 1, 0.12), (0, 0.6, 1, 0.68)]


def room(height=240, width=320):
    """Return a wall, and a floor that runs from it to the camera."""
    below_horizon = np.maximum((np.arange(height) + 0.5) / height - 0.5, 1e-6)
    column = np.minimum(0.8 / below_horizon, WALL)
    return np.tile(column[:, None], width).astype(np.float32)


def within(box, part):
    """Return a part of a box as shares of the picture."""
    corner, size = np.array(box[:2]), np.subtract(box[2:], box[:2])
    return (*(corner + size * part[:2]), *(corner + size * part[2:]))


def paint(depth, metres, parts=(WHOLE,), box=BOX):
    for part in parts:
        shares = np.array(within(box, part))
        left, top, right, bottom = np.rint(shares * (depth.shape[::-1] * 2)).astype(int)
        depth[top:bottom, left:right] = metres
    return depth


def sensed(depth, holes=0.1):
    """Add noise, holes, and flying pixels between the two sides of each upright edge."""
    random = np.random.default_rng(0)
    step = np.roll(depth, 1, axis=1) - depth
    depth = depth + step * random.random(depth.shape)
    depth *= random.normal(1, 0.005, depth.shape)
    depth[random.random(depth.shape) < holes] = np.nan
    return depth.astype(np.float32)


def detected(box=BOX, count=200):
    """Return boxes that are as far off as a small detector's."""
    shifts = np.random.default_rng(1).normal(0, 0.1, (10 * count, 4))
    boxes = [within(box, WHOLE + shift) for shift in shifts]
    return [moved for moved in boxes if 0.65 < iou(moved, box) < 0.8][:count]


def share_right(depth, metres=THING):
    found = [distance_to(depth, box) for box in detected()]
    return np.mean([bool(one) and abs(one.metres - metres) < 0.1 for one in found])


@pytest.mark.parametrize('shape', [(48, 64), (240, 320), (720, 1280)])
def test_a_solid_thing_is_read_at_any_resolution(shape):
    assert share_right(sensed(paint(room(*shape), THING))) == 1


def test_a_chair_is_read_and_not_the_wall_that_fills_its_box():
    depth = sensed(paint(room(480, 640), THING, CHAIR))
    assert distance_to(depth, BOX).metres == pytest.approx(THING, abs=0.05)
    assert share_right(depth) > 0.9


def test_the_spread_covers_the_error_on_a_chair():
    depth = sensed(paint(room(), THING, CHAIR))
    found = [one for box in detected() if (one := distance_to(depth, box))]
    assert np.mean([abs(one.metres - THING) < 2 * one.spread for one in found]) > 0.95


def test_the_floor_in_front_of_a_thing_is_not_read():
    depth = paint(room(), 4.0, box=(0.45, 0.6, 0.55, 0.7))
    assert distance_to(depth, (0.44, 0.6, 0.56, 0.8)).metres == 4.0


def test_a_table_that_hides_half_of_a_thing_is_not_read():
    depth = paint(paint(room(), THING), 1.2, box=(0.1, 0.65, 0.9, 1))
    assert share_right(sensed(depth)) > 0.95


@pytest.mark.parametrize('metres', [THING, WALL])
def test_a_small_occluder_in_a_corner_is_not_read(metres):
    box = (0.4, 0.2, 0.6, 0.6)
    depth = paint(room(), metres, box=box)
    paint(depth, 1.0, [(-0.1, -0.1, 0.25, 0.25)], box)
    assert distance_to(sensed(depth), box).metres == pytest.approx(metres, rel=0.02)


@pytest.mark.parametrize('holes', [0, 0.5])
def test_a_flat_thing_on_a_wall_is_as_far_as_the_wall(holes):
    found = distance_to(sensed(room(), holes), (0.3, 0.1, 0.5, 0.4))
    assert found.metres == pytest.approx(WALL, abs=0.05)


def test_a_patch_of_a_thing_is_read_but_is_less_sure_than_the_whole():
    depth = sensed(paint(room(), THING))
    patch = distance_to(depth, within(BOX, (0.4, 0.4, 0.6, 0.6)))
    assert patch.metres == pytest.approx(THING, abs=0.05)
    assert patch.spread > distance_to(depth, BOX).spread


def test_the_spread_is_wide_where_two_things_share_the_box():
    depth = paint(room(), THING)
    assert distance_to(depth, BOX).spread < 0.1
    paint(depth, THING - 1, [(0, 0, 0.5, 1)])
    assert distance_to(depth, BOX).spread >= 0.5


@pytest.mark.parametrize('box', [(0.5, 0.5, 0.501, 0.501), (0.5, 0.5, 0.5, 0.5)])
def test_a_box_smaller_than_a_pixel_is_read(box):
    assert distance_to(paint(room(), THING), box).metres == THING


@pytest.mark.parametrize('box', [WHOLE, (0, 0.2, 0.5, 1), (-0.2, -0.2, 0.6, 1.2)])
def test_a_box_may_reach_or_pass_the_edge(box):
    depth = paint(room(), 1.0, box=(0, 0, 0.7, 1))
    assert distance_to(depth, box).metres == 1.0


def test_a_thing_is_read_where_the_background_is_out_of_range():
    assert share_right(paint(room() * np.nan, THING, CHAIR)) > 0.9


@pytest.mark.parametrize('nothing', [np.nan, np.inf, 0])
def test_a_thing_without_readings_has_no_distance(nothing):
    depth = paint(room(), nothing)
    assert {distance_to(depth, box) for box in detected()} == {None}


def test_a_black_chair_is_not_given_the_distance_of_the_wall():
    assert distance_to(paint(room(), np.nan, CHAIR), BOX) is None


def test_a_thing_with_a_hole_in_it_is_still_read():
    depth = paint(paint(room(), THING), np.nan, [(0.25, 0.25, 0.75, 0.75)])
    assert distance_to(depth, BOX).metres == THING


def test_there_is_no_distance_in_an_empty_image_or_outside_the_image():
    assert distance_to(room() * np.nan, BOX) is None
    assert distance_to(room(), (1.1, 0.2, 1.3, 0.4)) is None


def test_the_depth_image_is_left_as_it_was():
    depth = sensed(room())
    before = depth.copy()
    distance_to(depth, BOX)
    np.testing.assert_array_equal(depth, before)
