"""Searches for an order of events that breaks the schedule's promises.

To search for longer, and afresh: LIVE_EXAMPLES=5000 pytest -k properties
"""

import itertools
import json
import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from unittest.mock import patch

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from support.pictures import frame
from support.rig import Rig
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.looks import scout_picks
from vlm_genai_ros.pipeline.looks.questions import Question

START = {
    'camera_names': ['a', 'b'],
    'check_names': ['plain', 'caught', 'taught'],
    **{f'checks__{name}__question': 'Q?' for name in ('plain', 'caught', 'taught')},
    **{f'checks__{name}__timeout': 5 for name in ('plain', 'caught', 'taught')},
    'checks__caught__catch': True,
    'checks__taught__taught': 'taught.taught',
    'scout_rate': 100,
}
VALUES = {
    'prompt': ('', 'P'),
    'periodic': (True, False),
    'frame_rate': (0, 1),
    'chunk_size': (1, 2),
    'http_concurrency': (1, 3),
    'change_threshold': (0, 0.5),
    'camera_names': (['a', 'b'], ['b']),
    'cameras.a.topic': ('one', 'two'),
    'check_names': (['plain', 'caught', 'taught'], ['plain'], ['taught'], ['caught']),
    'checks.plain.question': ('Q?', 'Other?'),
    'checks.plain.catch': (True, False),
    'checks.plain.confirm': (1, 2),
    'checks.plain.timeout': (1, 5),
    'checks.caught.catch': (True, False),
    'checks.caught.region': ([], [0, 0, 0.5, 0.5]),
    'checks.taught.taught': ('taught.taught', 'other.taught', ''),
    'checks.taught.second_opinion': (True, False),
}
CHANGES = st.sampled_from([(name, value) for name, each in VALUES.items() for value in each])
CAMERAS = st.sampled_from('aab')
REPLIES = st.sampled_from(['Yes', 'No', 'Yes', 'No', 'Maybe', 'fails', 'down'])
SCOUT_SAYS = st.sampled_from(['yes', 'no', 'doubt', 'doubt', 'fails'])
STEPS = st.sampled_from([0.2, 0.2, 0.2, 0.2, 0, -0.05, 20, -50])


@dataclass(frozen=True)
class Said:
    """One check's answer in a published record."""

    answer: str
    arrival: float
    by_scout: bool


class Listening(Rig):
    """Keeps, for each check, the answers that a state may rest on."""

    def __init__(self):
        self.heard, self.support = {}, defaultdict(list)
        self.arrivals, self.asked, self.reset_at = {}, {}, {}
        self.sequences, self.published = Counter(), Counter()
        super().__init__(**START)

    def on_check(self, camera, name, state):
        self.heard[camera, name] = state

    def on_record(self, record):
        camera, arrival = record.camera, self.arrivals[record.frame_id]
        assert record.sequence > self.sequences[camera, record.by], 'Records are out of order.'
        assert arrival > self.reset_at.get(camera, 0), 'A record from before an interruption.'
        self.sequences[camera, record.by] = record.sequence
        self.published[camera, record.by] += 1
        asked = self.asked[camera, record.by or record.sequence]
        for name, entry in record.answers.items():
            check = self.settings.active_cameras()[camera].checks.get(name)
            assert entry.answer == 'unknown' or not entry.error
            picked = check and asked[name].catch and not check.catch
            if check and check.meaning == asked[name].meaning and not (entry.doubt or picked):
                answer = (
                    'failed'
                    if entry.error or (record.error and entry.answer == 'unknown')
                    else entry.answer
                )
                self.support[camera, name].append(
                    Said(answer, arrival, bool(record.by or entry.by))
                )

    def forget(self, camera):
        self.reset_at[camera] = self.now
        for key in [key for key in self.support if key[0] == camera]:
            del self.support[key]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.comparisons = patch.object(scout_picks, 'AUDITED_SHARE', 0.5)
        self.comparisons.start()
        self.rig = Listening()
        self.schedule = self.rig.schedule
        self.stamps, self.numbers = {'a': 1e6, 'b': 1e6}, itertools.count()
        self.tasks, self.scout_task, self.replies = [], None, {}

    @initialize(changes=st.lists(CHANGES, max_size=4))
    def begin(self, changes):
        for change in changes:
            self.change(change)

    @rule(change=CHANGES)
    def change(self, change):
        rig, before = self.rig, self.rig.settings.active_cameras()
        with suppress(InputError):
            rig.set(**dict([change]))
        after = rig.settings.active_cameras()
        for name, camera in before.items():
            if name not in after or camera.topic != after[name].topic:
                rig.forget(name)
            if name not in after:
                for counter, by in itertools.product(
                    (rig.sequences, rig.published), (None, 'scout')
                ):
                    counter[name, by] = 0
                continue
            for key, check in camera.checks.items():
                if (
                    key not in after[name].checks
                    or check.meaning != after[name].checks[key].meaning
                ):
                    rig.support.pop((name, key), None)
        self.schedule.tick()

    @rule(camera=CAMERAS, step=STEPS, colour=st.sampled_from(['red', 'blue']))
    def push(self, camera, step=0.2, colour='red'):
        rig, number = self.rig, str(next(self.numbers))
        self.stamps[camera] += step
        if step == -50 and self.stamps.get((camera, 'epoch')) == rig.reset_at.get(camera, 0):
            rig.forget(camera)
            self.stamps[camera, 'epoch'] = None
        rig.wait(0.2)
        rig.arrivals[number] = rig.now
        self.schedule.push(camera, replace(frame(self.stamps[camera], colour), frame_id=number))
        if self.schedule.active and camera in rig.settings.camera_names:
            # From here on the camera has a last stamp, so a step back is a rewind.
            self.stamps[camera, 'epoch'] = rig.reset_at.get(camera, 0)

    @rule()
    def start(self):
        while task := self.schedule.start(self.rig.model):
            self.tasks.append(task)
            camera = task.job.look.camera
            self.rig.asked[camera.name, task.job.sequence] = camera.checks

    @precondition(lambda self: self.tasks)
    @rule(which=st.integers(0, 2), reply=REPLIES)
    def finish(self, which, reply):
        rig, task, calls = self.rig, self.tasks.pop(which % len(self.tasks)), []

        def generate(request, cancel):
            calls.append(request)
            rig.model.paused = int(reply == 'down') or rig.model.paused
            if reply in ('fails', 'down'):
                raise BackendError(reply)
            return Reply(reply)

        rig.model.generate, rig.scout.look = generate, lambda _, camera: scout_result('no', camera)
        self.schedule.finish(task, task.run())
        if calls and reply == 'down':
            for said in rig.support.values():
                said[:] = [each for each in said if each.by_scout]

    @rule()
    def start_scout(self):
        if scout_task := self.schedule.start_scout():
            assert self.scout_task is None
            self.scout_task = scout_task

    @precondition(lambda self: self.scout_task)
    @rule(says=SCOUT_SAYS)
    def finish_scout(self, says):
        scout_task, self.scout_task = self.scout_task, None
        self.rig.asked[scout_task.camera.name, 'scout'] = scout_task.camera.checks
        self.rig.scout.look = lambda _, camera: scout_result(says, camera)
        self.schedule.finish_scout(scout_task, scout_task.run())

    @rule(camera=CAMERAS, says=SCOUT_SAYS, reply=st.none() | REPLIES)
    def carry_on(self, camera, says, reply):
        """A whole round, so that runs reach known states often."""
        self.push(camera)
        self.start_scout()
        if self.scout_task:
            self.finish_scout(says)
        self.recover()
        self.start()
        if self.tasks and reply:
            self.finish(0, reply)

    @rule(camera=CAMERAS, says=SCOUT_SAYS, reply=REPLIES)
    def overtake(self, camera, says, reply):
        """The scout sees a newer frame while the model is at a doubt."""
        while self.start() or self.tasks:
            self.finish(0, reply)
        self.carry_on(camera, 'doubt', None)
        self.carry_on(camera, says, reply)

    @rule(camera=st.sampled_from('aabx'), trigger=st.booleans(), timeout=st.sampled_from([1, 30]))
    def ask(self, camera, trigger, timeout):
        replies = self.replies[number := next(self.numbers)] = []
        question = Question(replies.append, number, camera=camera, timeout=timeout)
        fields = {'id': number, 'question': 'Q', 'camera': camera, 'timeout': timeout}
        self.schedule.ask(question, None if trigger else json.dumps(fields))

    @precondition(lambda self: self.replies)
    @rule(back=st.integers(1, 3))
    def cancel(self, back):
        number, own = list(self.replies)[-back % len(self.replies)], []
        was_open = not self.replies[number]
        self.schedule.ask(Question(own.append), json.dumps({'id': number, 'cancel': True}))
        assert not own
        assert not was_open or self.replies[number][0].cancelled

    @rule(seconds=st.sampled_from([0.5, 2, 6]))
    def wait(self, seconds):
        self.rig.wait(seconds)

    @precondition(lambda self: self.rig.model.paused or not self.schedule.active)
    @rule()
    def recover(self):
        self.rig.model.paused = 0
        self.schedule.activate()

    @rule(for_long=st.booleans())
    def deactivate(self, for_long):
        self.schedule.deactivate('Stopped.')
        assert all(self.replies.values())
        for camera in 'ab':
            self.rig.forget(camera)
        if not for_long:
            self.schedule.activate()

    @invariant()
    def no_state_is_known_without_fresh_support(self):
        rig, readings = self.rig, self.schedule.readings()
        known = {(c, n): r.state for c in readings for n, r in readings[c].items()}
        assert rig.heard == {key: known.get(key, 'unknown') for key in rig.heard} | known
        for (camera, name), state in known.items():
            if state == 'unknown':
                continue
            check, said = rig.settings.checks[name], rig.support[camera, name]
            newest = max((each.arrival for each in said if each.answer == state), default=0)
            assert rig.now - newest < check.timeout
            later = {each.answer for each in said if each.arrival > newest}
            assert 'failed' not in later, 'A failure reads as an answer.'
            assert not later or name == 'plain', 'An older frame has overridden a newer one.'

    @invariant()
    def a_yes_has_one_open_event_and_no_event_starts_or_ends_twice(self):
        phases = defaultdict(list)
        for event in self.rig.events:
            phases[event['camera'], event['check'], event['id']].append(event['phase'])
        assert all(own in (['start'], ['start', 'end']) for own in phases.values())
        still_open = Counter(key[:2] for key, own in phases.items() if own == ['start'])
        assert set(still_open.values()) <= {1}
        assert {key for key, state in self.rig.heard.items() if state == 'yes'} <= set(still_open)

    @invariant()
    def nothing_is_counted_or_answered_twice(self):
        assert all([r.id for r in got] in ([], [n]) for n, got in self.replies.items())
        for camera, condition in self.schedule.conditions().items():
            counts = condition.counts
            assert counts.answered + counts.failed == self.rig.published[camera, None]
            assert condition.figures()['chunks_pending'] >= 0
            ended = counts.scout_seen + counts.scout_failed + counts.scout_dropped
            assert 0 <= counts.scout_frames - ended <= 2

    def teardown(self):
        """Once the workers are through, every chunk, frame and question is accounted for."""
        self.comparisons.stop()
        self.recover()
        while self.start() or self.start_scout() or self.tasks or self.scout_task:
            self.finish_scout('no') if self.scout_task else self.finish(0, 'No')
        self.rig.wait(31)
        self.rig.wait(7)
        assert set(Counter(event['id'] for event in self.rig.events).values()) <= {2}
        assert all(len(got) == 1 for got in self.replies.values())
        assert set(self.rig.heard.values()) <= {'unknown'}
        for condition in self.schedule.conditions().values():
            counts = condition.counts
            assert counts.chunks == counts.answered + counts.failed + counts.dropped
            ended = counts.scout_seen + counts.scout_failed + counts.scout_dropped
            assert counts.scout_frames == ended


def scout_result(says, camera):
    if says == 'fails':
        raise BackendError('It fails.')
    scouted = {name: check for name, check in camera.checks.items() if check.scouted}
    answers = {
        name: CheckAnswer('unknown', doubt='unsure')
        if says == 'doubt' and check.second_opinion
        else CheckAnswer('yes' if says == 'yes' else 'no')
        for name, check in scouted.items()
        if check.taught
    }
    return ScoutResult(
        answers, dict.fromkeys(scouted.keys() - answers.keys(), 0.1 * (says == 'yes'))
    )


_LONG = int(os.environ.get('LIVE_EXAMPLES', 0))
TestSchedule = Machine.TestCase
TestSchedule.settings = settings(
    max_examples=_LONG or 100,
    stateful_step_count=60,
    derandomize=not _LONG,
    phases=[Phase.generate],
)
