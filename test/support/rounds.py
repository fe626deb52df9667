"""Bags of a round past some bins, with TF and a detector."""

import math

import numpy as np

from support import drives
from support.recordings import START, write_bag
from support.watch import picture
from support.world import SIZE, Body, view_from
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Detected

BINS = {'check_names': '[bin]', 'checks.bin.when_topic': '/d', 'map_frame': 'map'}
ROW = [Body((x, y, 0.5), answer='red') for x, y in ((5, 1.5), (8.5, -1.2), (11, 1.1), (17, -1.6))]


def frames_of(bodies, start, end, seed=0):
    """Yield x, the picture and the detections, for each fifth of a second at 1.5 m/s."""
    random = np.random.default_rng(seed)
    for x in np.arange(start, end, 0.3):
        near = [body for body in bodies if math.dist(body.place[:2], (x, 0)) < 6]
        boxes, colours, _ = view_from((x, 0, 0), near, random, noise=0.02)
        found = [Detected('bin', 1.0, tuple(np.tile(SIZE, 2) * box)) for box in boxes]
        rgb = picture(zip(colours, found, strict=True))
        # A camera that repeats its picture is frozen.
        rgb[0, 0] = random.integers(256, size=3)
        yield x, rgb, found


def write_round(
    path,
    bodies=ROW,
    start=0,
    end=18,
    *,
    seed=0,
    shift=(0, 0),
    yaw=0,
    at=0,
    parent='map',
    score=1.0,
):
    """Drive along the x axis from the second `at`. `shift` and `yaw` are the map's own error."""
    first = START + at * SECOND
    mount = drives.transform(
        first, 'base_link', 'camera', (0, 0, drives.CAMERA_HEIGHT), drives.OPTICAL
    )
    messages = [('/tf_static', first, mount), ('/camera_info', first, drives.camera_info())]
    turn = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
    for number, (x, rgb, found) in enumerate(frames_of(bodies, start, end, seed)):
        stamp = first + number * SECOND // 5
        place = (x * math.cos(yaw) + shift[0], x * math.sin(yaw) + shift[1], 0)
        boxes = drives.detections(stamp, *['bin'] * len(found), pixels=[x.pixels for x in found])
        for detection in boxes.detections:
            detection.results[0].hypothesis.score = score
        messages += [
            ('/tf', stamp, drives.transform(stamp, parent, 'base_link', place, turn)),
            ('/image', stamp, rgb),
            ('/d', stamp, boxes),
        ]
    return write_bag(path, messages)
