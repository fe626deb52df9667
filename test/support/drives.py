"""Renders a robot's drive past a thing, as a bag with frames, calibration and TF."""

import csv
import math
from dataclasses import dataclass
from itertools import repeat

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore

from support.pictures import photo
from support.recordings import START, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.sources.bags.serialization import typestore

WIDTH, HEIGHT, FOCAL, CAMERA_HEIGHT, RATE = 640, 360, 400.0, 0.5, 5
MATRIX = np.array([FOCAL, 0, WIDTH / 2, 0, FOCAL, HEIGHT / 2, 0, 0, 1])
# From a robot's axes to a camera's, as a quaternion.
OPTICAL = (-0.5, 0.5, -0.5, 0.5)
MAKE = {name.rpartition('/')[2]: made for name, made in get_typestore(Stores.LATEST).types.items()}


@dataclass
class Drive:
    """The thing is a picture that stands at `place`, `size` metres high, and faces the camera."""

    thing: np.ndarray
    backgrounds: list
    place: tuple = (5.0, 1.5, 0.5)
    size: float = 0.7
    seconds: float = 8.0
    speed: float = 0.6

    @property
    def times(self):
        return np.arange(0, self.seconds, 1 / RATE)

    def pose(self, time):
        """Return x, y and the heading."""
        return self.speed * time, 0.0, 0.05 * math.sin(time)

    def view(self, time):
        """Return the picture, and the thing's centre in it, which is None if it is out of view."""
        x, y, heading = self.pose(time)
        east, north = self.place[0] - x, self.place[1] - y
        ahead = east * math.cos(heading) + north * math.sin(heading)
        left = north * math.cos(heading) - east * math.sin(heading)
        rgb = resize(self.backgrounds[round(time * RATE) % len(self.backgrounds)], (WIDTH, HEIGHT))
        if ahead < 0.3:
            return rgb, None
        column = WIDTH / 2 - FOCAL * left / ahead
        row = HEIGHT / 2 - FOCAL * (self.place[2] - CAMERA_HEIGHT) / ahead
        high = max(round(FOCAL * self.size / ahead), 2)
        small = resize(self.thing, (high * self.thing.shape[1] // len(self.thing), high))
        shift = np.array([[1, 0, column - small.shape[1] / 2], [0, 1, row - high / 2]])
        rgb = cv2.warpAffine(
            small, shift, (WIDTH, HEIGHT), rgb.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        return rgb, (column / WIDTH, row / HEIGHT) if 0 < column < WIDTH else None

    def write(self, path, noise=0.0, seed=0):
        """Write the bag. With `noise` 1, its poses wander by 3 cm and half a degree."""
        random, drift = np.random.default_rng(seed), np.zeros(3)
        mount = transform(START, 'base_link', 'camera', (0, 0, CAMERA_HEIGHT), OPTICAL)
        messages = [('/tf_static', START, mount), ('/camera_info', START, camera_info())]
        for time in self.times:
            stamp = START + round(time * SECOND)
            drift = 0.9 * drift + 0.44 * random.normal(0, (0.03, 0.03, math.radians(0.5)))
            x, y, heading = self.pose(time) + noise * drift
            turn = (0, 0, math.sin(heading / 2), math.cos(heading / 2))
            messages.append(('/tf', stamp, transform(stamp, 'map', 'base_link', (x, y, 0), turn)))
            messages.append(('/image', stamp, self.view(time)[0]))
        return write_bag(path, messages)

    def write_labels(self, path, check):
        """Write a click for every second frame that shows the thing, and a no where it is gone."""
        with path.open('w') as file:
            writer = csv.writer(file)
            writer.writerow(['start', 'end', 'check', 'answer', 'x', 'y'])
            for time in self.times[::2].round(3):
                if point := self.view(time)[1]:
                    writer.writerow([time, time, check, 'yes', *point])
                elif self.pose(time)[0] > self.place[0] - 0.3:
                    writer.writerow([time, time, check, 'no', '', ''])
        return path


def past_a_cat(**changes):
    backgrounds = [photo(name) for name in ('coffee', 'rocket') for _ in range(3)]
    return Drive(photo('cat')[:, 75:375], backgrounds, **changes)


def header(stamp, frame_id):
    return MAKE['Header'](MAKE['Time'](stamp // SECOND, stamp % SECOND), frame_id)


def transform(stamp, parent, child, position, orientation):
    own = MAKE['Transform'](MAKE['Vector3'](*position), MAKE['Quaternion'](*orientation))
    return MAKE['TFMessage']([MAKE['TransformStamped'](header(stamp, parent), child, own)])


def camera_info():
    whole, projection = MAKE['RegionOfInterest'](0, 0, 0, 0, False), np.zeros(12)
    lens = ('plumb_bob', np.zeros(5), MATRIX, np.eye(3).ravel(), projection)
    return MAKE['CameraInfo'](header(START, 'camera'), HEIGHT, WIDTH, *lens, 0, 0, whole)


def detections(stamp, *classes, pixels=()):
    """Return a message with a detection of each class. `pixels` has their boxes."""
    store = typestore('cdr')
    make = {name.partition('/msg/')[::2]: made for name, made in store.types.items()}

    def new(name, *fields):
        return (make.get(('vision_msgs', name)) or make['geometry_msgs', name])(*fields)

    pose = new('Pose', new('Point', 0, 0, 0), new('Quaternion', 0, 0, 0, 1))
    pose = new('PoseWithCovariance', pose, np.zeros(36))
    head = header(stamp, '')
    found = []
    for kind, (left, top, right, bottom) in zip(
        classes, pixels or repeat((0, 0, 1, 1)), strict=False
    ):
        middle = new('Pose2D', new('Point2D', (left + right) / 2, (top + bottom) / 2), 0)
        box = new('BoundingBox2D', middle, right - left, bottom - top)
        result = new('ObjectHypothesisWithPose', new('ObjectHypothesis', kind, 1), pose)
        found.append(new('Detection2D', head, [result], box, ''))
    return new('Detection2DArray', head, found)
