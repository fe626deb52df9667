"""Depth as `Geometry` gives it: its encodings, its stamps and its alignment."""

from dataclasses import replace

import numpy as np
import pytest

from support.depth import flat, packed, raw
from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame
from vlm_genai_ros.core.geometry import Calibration, Transform
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.things.depth_buffer import DepthBuffer
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.transforms import TransformTree

MS = SECOND // 1000
LENS = Calibration('eye', (0, 0, 640, 320), (400, 0, 320, 0, 400, 160, 0, 0, 1))
NAN = np.nan


class Sensor:
    def __init__(self):
        self.buffer, tree = DepthBuffer('/depth'), TransformTree()
        self.geometry = Geometry(lambda camera: LENS, tree, {'': self.buffer})
        for child, parent, x in (('eye', 'map', 0), ('twin', 'eye', 0), ('infra', 'eye', 0.015)):
            tree.add(Transform(child, None, Pose(parent, (x, 0, 0), (0, 0, 0, 1))))

    def send(self, *times, image=None, frame_id='eye'):
        """Each image's millimetres are its stamp's milliseconds."""
        for time in times:
            self.buffer.add(Frame(image or flat(time, (2, 4)), time * MS, frame_id))
        return self

    def at(self, time):
        found = self.geometry.depth('', time * MS)
        return None if found is None else round(found[0, 0] * 1000)

    def problem(self, time):
        return self.geometry.problem('', Frame(flat(1), time * MS, 'eye'), 'map')


MILLIMETRES = np.array([[1500, 0, 65535, 0], [250, 0, 0, 4000]])
METRES = np.array([[1.5, NAN, np.inf, 0], [0.25, -np.inf, -1, 4]])


@pytest.mark.parametrize(
    'image',
    [
        raw(MILLIMETRES.astype('<u2')),
        raw(MILLIMETRES.astype('>u2'), 'mono16', padding=3),
        raw(METRES.astype('<f4'), '32FC1'),
        raw(METRES.astype('>f4'), '32FC1', padding=6),
        packed(MILLIMETRES),
        packed([[3900, 0, 0, 0], [23900, 0, 0, 1400]], '32FC1', 6000, -100),
    ],
)
def test_each_encoding_gives_metres_and_holes_and_is_decoded_once(image):
    geometry = Sensor().send(1000, image=image).geometry
    found = geometry.depth('', SECOND)
    np.testing.assert_allclose(found, [[1.5, NAN, NAN, NAN], [0.25, NAN, NAN, 4]], rtol=1e-6)
    assert geometry.depth('', SECOND) is found
    assert (geometry.has_depth(''), geometry.has_depth('rear')) == (True, False)


@pytest.mark.parametrize(
    ('image', 'words'),
    [
        (raw(np.ones((2, 4), np.uint8), 'mono8'), "encoding is 'mono8'"),
        (replace(flat(1), height=3), 'but the data has'),
        (CompressedImage('16UC1; compressedDepth rvl', bytes(40)), 'RVL'),
        (CompressedImage('jpeg', b'\xff\xd8'), 'not a 16-bit grey PNG'),
        (CompressedImage('16UC1', packed(MILLIMETRES).data[:50]), 'damaged'),
    ],
)
def test_what_is_not_depth_is_named(image, words):
    sensor = Sensor().send(1000, image=image)
    assert sensor.at(1000) is None
    assert words in sensor.problem(1000)


def test_the_nearest_is_taken_once_no_nearer_one_can_come():
    sensor = Sensor().send(800, 900, 1000)
    assert [sensor.at(t) for t in (700, 860, 1000, 1010, 1052)] == [None, 900, 1000, 1000, None]
    sensor.send(1100, 1300)
    assert [sensor.at(t) for t in (1045, 1052, 1200)] == [1000, 1100, None]
    assert sensor.send(1200).at(1200) == 1200


def test_stamps_that_start_again_forget_the_last_pass():
    sensor = Sensor().send(5000, 5100, 1000)
    assert [sensor.at(t) for t in (1000, 5000)] == [1000, None]


def test_it_is_bounded_in_seconds_and_in_bytes():
    sensor = Sensor().send(*range(1000, 30_001, 100))
    assert [sensor.at(t) for t in (19_000, 21_000)] == [None, 21_000]
    sensor = Sensor().send(*range(1000, 2000, 10), image=flat(7, (1000, 2000)))
    assert [sensor.at(t) for t in (1000, 1970, 1980, 1990)] == [None, 7, 7, 7]
    assert sensor.buffer.bytes <= 128 << 20


def test_depth_that_is_absent_or_on_another_clock_is_reported():
    sensor = Sensor()
    assert sensor.problem(1) == 'No depth has come on /depth.'
    sensor.send(9000, 9100)
    assert sensor.problem(9000) == ''
    assert ['one clock' in sensor.problem(t) for t in (1, 2, 3)] == [False, False, True]


@pytest.mark.parametrize(
    ('sent', 'focal', 'words', 'is_used'),
    [
        ({'image': flat(1000, (3, 4))}, 400, 'it is 4x3', False),
        ({'frame_id': 'infra'}, 400, 'its frame infra', False),
        ({}, 300, 'another field of view', False),
        ({'frame_id': 'unknown'}, 400, 'may not be aligned', True),
        ({'frame_id': 'twin'}, 402, '', True),
    ],
)
def test_depth_that_is_not_aligned_is_reported(sent, focal, words, is_used):
    sensor = Sensor().send(1000, **sent)
    sensor.buffer.lens = replace(LENS, matrix=(focal, 0, 320, 0, focal, 160, 0, 0, 1))
    assert words in sensor.problem(1000) if words else not sensor.problem(1000)
    assert (sensor.at(1000) == 1000) == is_used
