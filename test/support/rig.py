"""A schedule with a hand-driven clock, and a model whose calls can be interleaved with events."""

import json

from support.pictures import frame, settings_of
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.clock import SetClock
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.pipeline.output.updates import StateChange
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.settings.configuration import changed

CHECK = {'check_names': ['c'], 'checks__c__question': 'Red?'}


class FakeModel:
    name, verdict_tokens, threshold = 'openai-http', 1, 0.5

    def __init__(self, settings):
        self.model = self.identity = settings.model_path
        self.requests, self.meanwhile, self.replies, self.closed = [], [], [], False
        self.paused = 0

    def load(self):
        if self.model == 'broken':
            raise BackendError('It is broken.')

    def input_size(self, settings):
        return None

    def concurrency(self, settings):
        return settings.http_concurrency

    def pause(self):
        return self.paused

    def generate(self, request, cancel):
        self.requests.append(request)
        self.cancel = cancel
        if self.meanwhile:
            self.meanwhile.pop(0)()
        return self.replies.pop(0) if self.replies else Reply('Yes')

    def die(self):
        """Fail as a server that is down does. This is a step for `meanwhile`."""
        self.paused = 1
        raise BackendError('The server is down.')

    def close(self):
        self.closed = True


class FakeScout:
    """Says what `script` holds next: a result, or a function to call meanwhile for one."""

    model = 'scout'

    def __init__(self):
        self.script, self.frames = [], []

    def look(self, frame, camera):
        self.frames.append(frame)
        step = self.script.pop(0) if self.script else ScoutResult()
        return step() if callable(step) else step


class Rig:
    def __init__(self, **values):
        self.settings = settings_of(**{'prompt': 'P', **values})
        self.clock = SetClock(100.0)
        self.records, self.states, self.answers, self.events = [], [], [], []
        self.host = ModelHost(FakeModel)
        self.load()
        self.model = self.host.backend
        self.schedule = Schedule(self.settings, self.host, self.clock, self.publish)
        self.scout = FakeScout()
        self.set()
        self.schedule.activate()

    @property
    def now(self):
        return self.clock.time

    @now.setter
    def now(self, time):
        self.clock.time = time

    def publish(self, update):
        match update:
            case Record():
                self.on_record(update)
            case Event():
                self.on_event(update)
            case StateChange(camera, check, state):
                self.on_check(camera, check, state)

    def on_event(self, event):
        self.events.append(event.as_dict())

    def on_answer(self, record):
        self.answers.append(record.as_dict())

    def on_record(self, record):
        self.records.append(record.as_dict())

    def on_check(self, camera, name, state):
        self.states.append(state)

    def load(self, **updates):
        self.host.want(changed(self.settings, updates))
        self.host.load()

    def set(self, **updates):
        self.settings = changed(self.settings, updates)
        self.schedule.configure(self.settings, self.scout)

    def push(self, stamp=None, pixels='red', camera=''):
        self.now += 0.1
        self.schedule.push(camera, frame(stamp or self.now, pixels, received=self.now))

    def look(self, pixels='red'):
        self.push(pixels=pixels)
        self.schedule.work()
        return self.records[-1]

    def scout_sees(self, result, camera=''):
        """Let the scout see this in a new frame, a fifth of a second on. Return its time."""
        self.now += 0.1
        self.scout.script.append(result)
        self.push(camera=camera)
        self.schedule.work_scout()
        return round(self.now, 2)

    def ask(self, message):
        message = json.dumps(message) if isinstance(message, dict) else message
        self.schedule.ask(Question(self.on_answer, stamp=round(self.now * SECOND)), message)

    def wait(self, seconds):
        self.now += seconds
        self.schedule.tick()

    def counts(self):
        return self.schedule.conditions()[''].counts.figures()
