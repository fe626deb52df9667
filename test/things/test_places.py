"""Bearings, transforms and positions, against geometry that is worked out apart."""

import math

import cv2
import numpy as np
import pytest

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Calibration, Transform
from vlm_genai_ros.core.record import Candidate, FoundBox, Pose
from vlm_genai_ros.imaging.lens import ray
from vlm_genai_ros.things.geometry import Viewpoint
from vlm_genai_ros.things.sight import sight_of
from vlm_genai_ros.things.transforms import NoTransformError, TransformTree
from vlm_genai_ros.things.triangulation import triangulate
from vlm_genai_ros.things.view import Detection, View

MATRIX, DISTORTION = (500, 0, 300, 0, 500, 250, 0, 0, 1), (-0.25, 0.07, 0.001, 0.002, 0)
THING = np.array([5, 1.5, 0.5])


@pytest.mark.parametrize('rotation', [0, 90, 180, 270])
def test_a_ray_undoes_distortion_and_rotation(rotation):
    point, matrix = np.array([-0.4, 0.25, 1]), np.reshape(MATRIX, (3, 3)).astype(float)
    pixel = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), matrix, np.array(DISTORTION))[
        0
    ]
    picture = np.zeros((480, 640))
    picture[tuple(pixel.ravel()[::-1].round().astype(int))] = 1
    turned = np.rot90(picture, -rotation // 90)
    y, x = (np.argwhere(turned)[0] + 0.5) / turned.shape
    lens = Calibration('camera', (0, 0, 640, 480), MATRIX, DISTORTION)
    direction, bearing = ray(lens, (x, y, x, y), rotation)
    assert direction == pytest.approx(point / np.linalg.norm(point), abs=0.003)
    left = {0: 0.4, 90: 0.25, 180: -0.4, 270: -0.25}[rotation]
    assert bearing == pytest.approx(math.atan(left), abs=0.003)


def test_the_tree_joins_branches_at_a_stamp_and_names_what_it_lacks():
    tree, quarter = TransformTree(), (0, 0, math.sqrt(0.5), math.sqrt(0.5))
    tree.add(Transform('camera', None, Pose('base', (1, 0, 0), (0, 0, 0, 1))))
    tree.add(Transform('map', None, Pose('/world', (0, 0, 5), (0, 0, 0, 1))))
    for second in (10, 11):
        tree.add(Transform('base', second * SECOND, Pose('world', (second, 0, 0), quarter)))
    assert tree.locate('camera', 'map', 21 * SECOND // 2)[:3, 3] == pytest.approx([10.5, 1, -5])
    with pytest.raises(NoTransformError, match='from world to base'):
        tree.locate('camera', 'map', 12 * SECOND)
    with pytest.raises(NoTransformError, match='does not connect camera to odom'):
        tree.locate('camera', 'odom', 10 * SECOND)


def found(path, things, seed=0):
    """Triangulate boxes that hold only a part of their thing, and so tell only its direction."""
    random = np.random.default_rng(seed)
    origins = np.linspace((0, 0, 0.5), (*path, 0.5), 20)
    sights = []
    for step, (origin, thing) in enumerate(zip(origins, np.resize(things, (20, 3)), strict=True)):
        matrix = np.eye(4)
        matrix[:3, :3] = [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]
        x, y, z = (thing - origin) @ matrix[:3, :3]
        middle = np.array([x, y]) / z + random.normal(0, 0.01, 2)
        matrix[:3, 3] = origin + random.normal(0, 0.02, 3)
        part = Candidate(FoundBox((), 1), lead=3, is_outline=False)
        box = Detection(part, (0.4, 0.4, 0.6, 0.6), np.append(middle - 0.05, middle + 0.05))
        view = View(0, '', step / 5, [box], np.array([-1, -1, 1, 1]), upright=1)
        sights.append(sight_of(box, view, Viewpoint('map', matrix)))
    place = triangulate(sights)
    return (place.point, place.error) if place and not place.has_moved else None


def test_a_drive_past_fixes_the_place_within_its_error():
    results = [found((3, 0), THING, seed) for seed in range(100)]
    misses = np.array([(np.linalg.norm(point - THING), error) for point, error in results])
    assert np.median(misses[:, 0]) < 0.1 and np.median(misses[:, 1]) < 0.6
    assert (misses[:, 0] <= misses[:, 1]).mean() >= 0.9


@pytest.mark.parametrize(
    ('path', 'things'),
    [
        ((0, 0), THING),
        ((3, 0.9), THING),
        ((3, 0), [THING, (5, -1.5, 0.5)]),
        ((3, 0), [THING] * 10 + [(7, -1, 0.5)] * 10),
    ],
    ids=['standing still', 'straight at it', 'two in turns', 'one after another'],
)
def test_views_that_do_not_fix_it_give_no_position(path, things):
    assert not any(found(path, things, seed) for seed in range(30))
