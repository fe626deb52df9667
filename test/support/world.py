"""Things on a map, a camera that moves among them, and a scout that sees their true boxes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from support import drives
from support.pictures import frame
from support.rig import CHECK, Rig
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Calibration, Transform
from vlm_genai_ros.core.record import Candidate, CheckAnswer, FoundBox, Pose
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.output.updates import ThingChange
from vlm_genai_ros.things.transforms import TransformTree

TAUGHT = {**CHECK, 'prompt': '', 'checks__c__taught': 'c', 'checks__c__second_opinion': False}
SIZE = np.array([drives.WIDTH, drives.HEIGHT])
LENS = Calibration('optical', (0, 0, drives.WIDTH, drives.HEIGHT), tuple(drives.MATRIX))
WALL = 30.0


@dataclass(frozen=True)
class Body:
    """A cylinder that faces the camera."""

    place: tuple
    width: float = 0.4
    height: float = 0.6
    answer: str | None = None

    def at(self, x, y):
        return replace(self, place=(x, y, self.place[2]))


def answer_of(boxes, answers=None, lead=4.0, looks=None):
    """Return what a taught file says about these boxes."""
    if not len(boxes):
        return CheckAnswer('no', 0.02, taught='t', lead=4.0, candidates=())
    answers = answers or [None] * len(boxes)
    found = [
        FoundBox(tuple(box), 0.98, answer, answer and {answer: 0.98})
        for box, answer in zip(boxes, answers, strict=True)
    ]
    looks = looks or [()] * len(boxes)
    return CheckAnswer(
        found[0].answer or 'yes',
        0.98,
        box=found[0].box,
        boxes=tuple(found),
        taught='t',
        lead=lead,
        candidates=tuple(map(lambda each, own: Candidate(each, lead, True, own), found, looks)),
    )


def view_from(pose, bodies, random, noise):
    """Return the boxes and the answers of the bodies in view, and the depth image."""
    boxes = []
    answers = []
    depth = np.full((90, 160), WALL, np.float32)
    for body in sorted(bodies, key=lambda each: -math.dist(each.place[:2], pose[:2])):
        east, north = np.subtract(body.place[:2], pose[:2])
        ahead = east * math.cos(pose[2]) + north * math.sin(pose[2])
        right = east * math.sin(pose[2]) - north * math.cos(pose[2])
        if ahead < 0.5:
            continue
        middle = np.array([right, drives.CAMERA_HEIGHT - body.place[2]])
        half = np.array([body.width, body.height]) / 2
        box = np.append(middle - half, middle + half) * drives.FOCAL / ahead
        box = box / np.tile(SIZE, 2) + 0.5
        left, top, end, bottom = (box.clip(0, 1) * (160, 90, 160, 90)).round().astype(int)
        depth[top:bottom, left:end] = ahead - body.width / 4
        box += random.normal(0, noise, 4) * np.tile(box[2:] - box[:2], 2)
        if (box.clip(0, 1)[2:] - box.clip(0, 1)[:2] > (box[2:] - box[:2]) / 3).all():
            boxes.append(box.clip(0, 1).round(4).tolist())
            answers.append(body.answer)
    return boxes, answers, depth


class World(Rig):
    """A rig with TF. `things` is as on the topic. Depth comes `depth` frames late."""

    def __init__(self, depth=None, noise=0.03, seed=0, **values):
        self.things = {}
        super().__init__(**{**TAUGHT, 'map_frame': 'map', **values})
        self.random = np.random.default_rng(seed)
        self.noise = noise
        self.depths = {}
        self.correction = (0, 0, 0)
        geometry = self.schedule.context.geometry
        geometry.calibration = lambda camera: LENS
        geometry.tree = self.tree = TransformTree()
        mount = Pose('base_link', (0, 0, drives.CAMERA_HEIGHT), drives.OPTICAL)
        self.tree.add(Transform('optical', None, mount))
        if depth is not None:
            late = 0.2 * depth - 0.01
            geometry.has_depth = lambda camera: True
            geometry.depth = lambda camera, stamp: (
                self.depths[stamp] if self.now - stamp / SECOND > late else None
            )

    def publish(self, update):
        super().publish(update)
        if isinstance(update, ThingChange):
            self.things[update.id] = update.thing and update.thing.as_dict()
            if not update.thing:
                del self.things[update.id]

    @property
    def ended(self):
        return [event for event in self.events if event['phase'] == 'end']

    def show(self, entry, pose=(0, 0, 0), camera='', depth=None):
        """Let the scout give this answer about a new frame, a fifth of a second on."""
        self.now += 0.2
        image = replace(frame(self.now, 'red', received=self.now), frame_id='optical')
        self.depths[image.stamp] = depth
        for child, parent, (x, y, yaw) in (
            ('odom', 'map', self.correction),
            ('base_link', 'odom', pose),
        ):
            turn = (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
            self.tree.add(Transform(child, image.stamp, Pose(parent, (x, y, 0), turn)))
        self.scout.script.append(ScoutResult({'c': entry}))
        self.schedule.push(camera, image)
        self.schedule.work_scout()
        self.schedule.tick()

    def see(self, bodies, pose=(0, 0, 0), camera=''):
        """Let the camera see the bodies from x, y and a heading in odom."""
        boxes, answers, depth = view_from(pose, bodies, self.random, self.noise)
        self.show(answer_of(boxes, answers), pose, camera, depth)

    def drive(self, bodies, start, end, camera=''):
        """Drive along the x axis at 1 m/s. `bodies` may be a function of the seconds."""
        heading = 0 if end > start else math.pi
        for step, x in enumerate(np.arange(start, end, math.copysign(0.2, end - start))):
            self.see(bodies(0.2 * step) if callable(bodies) else bodies, (x, 0, heading), camera)

    def rest(self, seconds=2.6):
        for _ in range(round(seconds / 0.2)):
            self.show(answer_of([]))


def miss(item, body):
    """Return how far an event or a thing is placed from a body."""
    return math.dist(item['position']['xyz'], body.place)
