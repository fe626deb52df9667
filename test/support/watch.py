"""A fixed camera behind a detector, and a model that tells what colour it is shown."""

from types import SimpleNamespace

import cv2
import numpy as np

from support.drives import detections
from support.pictures import frame
from support.recordings import START, write_bag
from support.rig import Rig
from support.server import completion, jpegs_of, text_of
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Detected, Detections
from vlm_genai_ros.pipeline.answering.backend import Reply

WIDTH, HEIGHT = 640, 360
COLOURS = {'red': (220, 20, 20), 'green': (20, 220, 20), 'blue': (20, 20, 220)}
PERSON = {'checks__person__when_topic': '/d', 'checks__person__when_classes': ['person']}
RED = {'checks__red__question': 'Is it red?', 'checks__red__about': 'person'}
# Grey stripes, so that the empty room is not a blank picture.
_ROOM = np.tile((np.arange(WIDTH) // 40 % 2 * 80 + 60).astype(np.uint8)[:, None], (HEIGHT, 1, 3))


def person(x, colour='red', size=60, score=0.95, kind='person'):
    """Return a square thing whose centre is x pixels from the left."""
    return colour, Detected(
        kind, score, (x - size / 2, 180 - size / 2, x + size / 2, 180 + size / 2)
    )


def picture(people):
    rgb = _ROOM.copy()
    for colour, detected in people:
        left, top, right, bottom = (max(round(each), 0) for each in detected.pixels)
        rgb[top:bottom, left:right] = COLOURS[colour]
    return rgb


def colour_of(rgb):
    return list(COLOURS)[rgb.reshape(-1, 3).mean(0).argmax()]


def by_colour(request):
    colour = colour_of(request.pictures[0].rgb)
    if 'yes or no' in request.prompt:
        return Reply('Yes' if colour in request.prompt else 'No', finish_reason='stop')
    if 'one letter' in request.prompt:
        line = next(line for line in request.prompt.splitlines() if line.endswith(colour))
        return Reply(line[0], finish_reason='stop')
    return Reply(f'It is {colour}.', finish_reason='stop')


class Watch(Rig):
    """The model answers at once unless it `is_busy`."""

    def __init__(self, check_names=('person', 'red'), **values):
        super().__init__(prompt='', check_names=list(check_names), **{**PERSON, **RED, **values})
        self.is_busy = False
        self.respond = by_colour
        self.model.generate = self._generate
        self.frames = 0

    def on_check(self, camera, name, state):
        self.states.append((name, state))

    def state(self, check):
        return next(state for name, state in reversed(self.states) if name == check)

    def of(self, check, phase='end'):
        return [e for e in self.events if (e['check'], e['phase']) == (check, phase)]

    def show(self, *people, seconds=0.2, pixels=None, is_reported=True):
        for _ in range(round(seconds / 0.2)):
            self.now += 0.2
            rgb = picture(people) if pixels is None else pixels.copy()
            self.frames += 1
            rgb[0, 0] = self.frames % 2
            image = frame(self.now, rgb, received=self.now)
            self.schedule.push('', image)
            if is_reported:
                found = tuple(detected for _, detected in people)
                self.schedule.detect('/d', Detections(image.stamp, image.frame_id, found))
            self.schedule.work_scout()
            self.schedule.tick()
            for _ in range(0 if self.is_busy else 10):
                self.schedule.work()

    def _generate(self, request, cancel):
        self.model.requests.append(request)
        return self.respond(request)


def write_visits(path, *scenes):
    """Write a bag at 5 Hz with a detector. Each scene is its seconds, and who is in it."""
    messages = []
    frames = [people for seconds, people in scenes for _ in range(round(seconds * 5))]
    for number, people in enumerate(frames):
        stamp = START + number * SECOND // 5
        found = [detected for _, detected in people]
        message = detections(stamp, *(x.class_id for x in found), pixels=[x.pixels for x in found])
        messages += [('/image', stamp, picture(people)), ('/d', stamp, message)]
    return write_bag(path, messages)


def serve_colours(body):
    """Answer as `by_colour` does, for the scripted server."""
    bgr = cv2.imdecode(np.frombuffer(jpegs_of(body)[0], np.uint8), cv2.IMREAD_COLOR)
    request = SimpleNamespace(pictures=[SimpleNamespace(rgb=bgr[..., ::-1])], prompt=text_of(body))
    return completion(by_colour(request).text)
