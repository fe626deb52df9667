"""Scheduling, with a hand-driven clock and a model whose calls can be interleaved with events."""

import json
from dataclasses import replace

import numpy as np
import pytest

from support.pictures import frame, settings_of, solid
from vlm_genai_ros.answering.backend import Reply
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.live.loading import ModelHost
from vlm_genai_ros.live.questions import MAX_QUESTIONS, Question
from vlm_genai_ros.live.schedule import Engine
from vlm_genai_ros.settings.configuration import changed

CHECK = {'check_names': ['c'], 'checks__c__question': 'Red?'}


class FakeModel:
    name, verdict_tokens = 'openai-http', 1

    def __init__(self, settings):
        self.model = self.identity = settings.model_path
        self.requests, self.meanwhile, self.replies, self.closed = [], [], [], False

    def load(self):
        if self.model == 'broken':
            raise BackendError('It is broken.')

    def input_size(self, settings):
        return None

    def concurrency(self, settings):
        return settings.http_concurrency

    def pause(self):
        return 0

    def generate(self, request, cancel):
        self.requests.append(request)
        self.cancel = cancel
        if self.meanwhile:
            self.meanwhile.pop(0)()
        return self.replies.pop(0) if self.replies else Reply('Yes')

    def close(self):
        self.closed = True


class Rig:
    def __init__(self, **values):
        self.settings = settings_of(**{'prompt': 'P', **values})
        self.now, self.records, self.states, self.answers = 100.0, [], [], []
        self.host = ModelHost(FakeModel)
        self.load()
        self.model = self.host.backend
        self.engine = Engine(
            self.settings, self.host, OpenCvImaging(), self, lambda: self.now, lambda: None
        )
        self.engine.activate()

    def on_record(self, record):
        self.records.append(record)

    def on_void(self, camera):
        pass

    def on_check(self, camera, name, state):
        self.states.append(state)

    def load(self, **updates):
        self.host.want(changed(self.settings, updates))
        self.host.load()

    def set(self, **updates):
        self.settings = changed(self.settings, updates)
        self.engine.configure(self.settings)

    def push(self, stamp=None, pixels='red', camera=''):
        self.now += 0.1
        self.engine.push(camera, frame(stamp or self.now, pixels, received=self.now))

    def look(self, pixels='red'):
        self.push(pixels=pixels)
        self.engine.work()
        return self.records[-1]

    def ask(self, message):
        message = json.dumps(message) if isinstance(message, dict) else message
        self.engine.ask(Question(self.answers.append, stamp=round(self.now * SECOND)), message)

    def wait(self, seconds):
        self.now += seconds
        self.engine.tick()

    def tally(self):
        return self.engine.tallies()[''].figures()


def test_the_newest_chunk_wins_and_drops_are_counted(valid):
    rig = Rig()
    rig.model.meanwhile = [lambda: [rig.push(s) for s in (2, 3, 4)]]
    rig.push(1)
    for _ in range(3):
        rig.engine.work()
    assert [(valid(r)['timestamp_seconds'], r['sequence']) for r in rig.records] == [
        (1, 1),
        (4, 4),
    ]
    assert (rig.tally()['chunks_dropped'], rig.tally()['chunks_pending']) == (2, 0)


def test_a_record_reports_the_prompt_that_it_was_asked_with():
    rig = Rig()
    rig.model.meanwhile = [lambda: (rig.push(), rig.set(prompt='new'))]
    rig.look()
    rig.engine.work()
    assert (
        [r['prompt'] for r in rig.records]
        == [r.prompt for r in rig.model.requests]
        == ['P', 'new']
    )


def test_cameras_take_turns():
    rig = Rig(camera_names=['a', 'b', 'c'])
    for _ in range(6):
        for camera in 'aaabc':
            rig.push(camera=camera)
        rig.engine.work()
    assert ''.join(record['camera'] for record in rig.records) == 'abcabc'


def test_a_cameras_records_stay_in_order_when_a_later_one_finishes_first():
    rig = Rig(http_concurrency=2)
    rig.model.meanwhile = [lambda: (rig.push(), rig.engine.work())]
    rig.look()
    assert [record['sequence'] for record in rig.records] == [1, 2]


@pytest.mark.parametrize(
    'event',
    [
        lambda rig: rig.engine.deactivate('Stopped.'),
        lambda rig: rig.push(1),
        lambda rig: rig.set(camera_names=['other']),
        lambda rig: rig.set(image_transport='compressed'),
    ],
)
def test_no_late_answer_after_an_interruption(event):
    rig = Rig(**CHECK)
    rig.look()
    rig.model.meanwhile = [lambda: event(rig)]
    rig.look()
    assert len(rig.records) == 1
    assert rig.model.cancel.is_set()
    assert rig.states[:3] == ['unknown', 'yes', 'unknown']


def test_any_exception_is_an_error_record_and_never_a_no(valid):
    rig = Rig(**CHECK)
    rig.look()
    rig.model.meanwhile = [lambda: 1 / 0]
    record = valid(rig.look())
    assert 'ZeroDivisionError' in record['error']
    assert record['checks'] == {'c': {'answer': 'unknown', 'state': 'unknown'}}
    assert rig.look()['status'] == 'ok'


def test_a_check_times_out_while_the_model_is_busy():
    rig = Rig(**CHECK, checks__c__timeout=2)
    rig.look()
    during = []
    rig.model.meanwhile = [lambda: (rig.wait(1.85), during.extend(rig.states))]
    rig.look()
    assert during == ['unknown', 'yes', 'unknown']


def test_a_check_gets_more_tokens_only_when_the_first_is_no_verdict():
    rig = Rig(**CHECK, prompt='')
    rig.look()
    rig.model.replies = [Reply('<think>', finish_reason='length'), Reply('<think>yes?</think>No')]
    assert rig.look()['checks']['c']['answer'] == 'no'
    rig.look()
    assert [r.generation['max_new_tokens'] for r in rig.model.requests] == [1, 1, 100, 100]


@pytest.mark.parametrize(
    ('start', 'whole', 'answer'),
    [
        ('No, I cannot', 'No, I cannot see the image.', 'unknown'),
        ('No, there is', 'No, there is nothing red.', 'no'),
        ('Let me look. No', 'Let me look. No doubt it is red, so yes.', 'yes'),
    ],
)
def test_a_reply_that_was_cut_short_is_not_taken_for_a_no(start, whole, answer):
    rig = Rig(**CHECK, prompt='')
    rig.model.replies = [Reply(start, finish_reason='length'), Reply(whole, finish_reason='stop')]
    assert (rig.look()['checks']['c']['answer'], rig.model.replies) == (answer, [])


def test_a_caption_that_breaks_its_constraint_does_not_stop_the_checks(valid):
    record = valid(Rig(**CHECK, regex='[0-9]+').look())
    assert (record['status'], record['checks']['c']['state']) == ('error', 'yes')


def test_frames_held_for_a_chunk_are_not_kept_through_a_pause():
    rig = Rig(chunk_size=2)
    rig.push(1)
    rig.set(periodic=False)
    rig.push(2)
    rig.set(periodic=True)
    for stamp in (3, 4):
        rig.push(stamp)
        rig.engine.work()
    assert [r['frame_timestamps'] for r in rig.records] == [[3 * SECOND, 4 * SECOND]]


def test_a_chunk_size_past_the_memory_bound_is_refused():
    rig = Rig()
    rig.push(pixels=solid('red', 1920, 1080))
    with pytest.raises(InputError, match='at most 86'):
        rig.engine.check_fits(replace(rig.settings, chunk_size=87))


def test_a_question_gets_only_frames_stamped_after_it_whatever_the_rate(valid):
    rig = Rig(frame_rate=0.001)
    rig.look()
    rig.ask({'id': 7, 'question': 'Q'})
    asked = rig.now
    rig.push(asked)
    rig.engine.work()
    assert not rig.answers
    rig.look()
    assert (valid(rig.answers[0])['id'], rig.answers[0]['prompt']) == (7, 'Q')
    assert rig.answers[0]['timestamp'] > asked * SECOND
    assert len(rig.records) == 1


@pytest.mark.parametrize('form', [100.5, 100_500_000_000, {'sec': 100, 'nanosec': 500_000_000}])
def test_not_before(form):
    rig = Rig()
    rig.ask({'question': 'Q', 'not_before': form})
    for _ in range(9):
        rig.look()
    assert [answer['timestamp_seconds'] for answer in rig.answers] == [100.5]


def test_stamps_that_step_back_do_not_make_an_old_frame_fresh():
    rig = Rig(periodic=False)
    rig.push()
    rig.ask('Q')
    rig.push(rig.now - 20)
    rig.engine.work()
    assert not rig.answers


def test_a_question_follows_sim_time_when_the_bag_loops():
    rig = Rig(periodic=False)
    rig.push()
    rig.ask('Q')
    for stamp in (50, 51):
        rig.engine.push('', frame(stamp, 'red', received=stamp))
        rig.engine.work()
    assert [answer['timestamp_seconds'] for answer in rig.answers] == [51]


def test_a_questions_frames_span_no_gap():
    rig = Rig(chunk_size=2, periodic=False)
    rig.ask('Q')
    for stamp in (101, 120, 121):
        rig.push(stamp)
        rig.engine.work()
    assert rig.answers[0]['frame_timestamps'] == [120 * SECOND, 121 * SECOND]


def test_a_camera_on_another_clock_counts_by_arrival():
    rig = Rig()
    rig.now = 1.7e9
    rig.ask('Q')
    rig.push(5)
    rig.engine.work()
    assert rig.answers[0]['timestamp_seconds'] == 5


def test_questions_go_first_but_do_not_starve_the_rest():
    rig = Rig()
    for _ in range(7):
        rig.ask('Q')
    for _ in range(9):
        rig.push()
        rig.engine.work()
    assert ''.join(request.prompt for request in rig.model.requests) == 'QQQPQQQPQ'


@pytest.mark.parametrize(
    ('message', 'reason'),
    [
        ('{"id": "x", ', 'not valid JSON'),
        ('', 'empty'),
        ({'id': 'x'}, 'empty'),
        ({'id': 'x', 'question': 5}, 'must be text'),
        ({'id': 'x', 'question': 'Q', 'camera': 'top'}, 'Unknown camera'),
        ({'id': 'x', 'question': 'Q', 'timout': 1}, 'Did you mean timeout'),
        ({'id': 'x', 'question': 'Q', 'timeout': -1}, 'above 0'),
        ({'id': 'x', 'question': 'Q', 'json_schema': {'type': 5}}, 'JSON Schema'),
        ({'id': 'x', 'question': 'Q', 'json_schema': {'$schema': 7}}, 'JSON Schema'),
        (
            {'id': 'x', 'question': 'Q', 'json_schema': '{"not":' * 900 + '{}' + '}' * 900},
            'Recursion',
        ),
        ({'id': 'x', 'question': 'Q' * 20000}, 'limit is 16384'),
    ],
)
def test_a_bad_question_gets_one_error_with_its_id(message, reason, valid):
    rig = Rig()
    rig.ask(message)
    rig.wait(100)
    (answer,) = rig.answers
    assert reason in valid(answer)['error']
    assert answer['id'] == 'x' or isinstance(message, str)


def test_a_full_queue_refuses_and_the_rest_time_out_once():
    rig = Rig()
    for number in range(MAX_QUESTIONS + 1):
        rig.ask({'id': number, 'question': 'Q'})
    assert 'queue is full' in rig.answers[0]['error']
    rig.wait(30)
    rig.wait(30)
    assert sorted(answer['id'] for answer in rig.answers) == list(range(MAX_QUESTIONS + 1))
    assert 'the camera sent 0' in rig.answers[-1]['error']


def test_a_question_that_times_out_in_the_model_gets_no_second_record():
    rig = Rig()
    rig.ask({'question': 'Q', 'timeout': 1})
    rig.model.meanwhile = [lambda: rig.wait(2)]
    rig.push()
    rig.engine.work()
    assert [answer['status'] for answer in rig.answers] == ['error']
    assert rig.model.cancel.is_set()


def test_without_periodic_work_only_a_trigger_runs_the_prompt_and_checks():
    rig = Rig(**CHECK, periodic=False)
    rig.push()
    rig.engine.work()
    assert not rig.model.requests
    assert not rig.engine.wants_frames('')
    rig.ask(None)
    assert rig.engine.wants_frames('')
    assert (
        rig.look()['checks']
        == rig.answers[0]['checks']
        == {'c': {'answer': 'yes', 'state': 'yes'}}
    )


def test_a_failed_load_keeps_the_old_model_and_a_good_one_closes_it_after_its_job():
    rig = Rig(model_path='old')
    rig.load(model_path='broken')
    assert (rig.host.problem, rig.look()['model']) == ('It is broken.', 'old')
    closed = []
    rig.model.meanwhile = [lambda: (rig.load(model_path='new'), closed.append(rig.model.closed))]
    assert [rig.look()['model'] for _ in range(2)] == ['old', 'new']
    assert (closed, rig.model.closed, rig.host.problem) == ([False], True, '')


def test_an_incomplete_backend_waits_for_its_other_settings():
    rig = Rig()
    rig.load(backend='openai-http')
    assert 'needs http_server_url' in rig.host.problem
    assert rig.host.backend is rig.model


def scene(level=100, seed=0, box=False):
    noise = np.random.default_rng(seed).normal(level, 8, (480, 640, 3)).clip(0, 255)
    noise[200:220, 300:320] += 90 * box
    return noise.clip(0, 255).astype(np.uint8)


def test_the_gate_ignores_noise_and_sees_a_small_object(valid):
    rig = Rig(change_threshold=0.001, metrics=True)
    first, second = rig.look(scene()), valid(rig.look(scene(seed=1)))
    assert (second['reused'], second['frame_timestamps']) == (True, first['frame_timestamps'])
    assert second['skipped_timestamps'] == [second['timestamp']] != first['frame_timestamps']
    assert 'metrics' not in second
    assert not rig.look(scene(seed=2, box=True))['reused']


def test_the_gate_catches_slow_drift():
    rig = Rig(change_threshold=0.01)
    looks = [not rig.look(scene(100 + 2 * step, step))['reused'] for step in range(20)]
    assert 2 <= sum(looks) <= 4


@pytest.mark.parametrize(
    'event',
    [
        lambda rig: [rig.look() for _ in range(9)],
        lambda rig: rig.set(prompt='new'),
        lambda rig: rig.ask(None),
        lambda rig: rig.ask('Q'),
    ],
)
def test_what_forces_a_real_look(event):
    rig = Rig(change_threshold=0.01, refresh_period=1.05)
    assert [rig.look()['reused'] for _ in range(2)] == [False, True]
    event(rig)
    rig.look()
    assert len(rig.model.requests) == 2


def test_the_gate_does_not_hide_a_dead_server_past_a_checks_timeout():
    rig = Rig(**CHECK, change_threshold=0.01, refresh_period=60, checks__c__timeout=1)
    rig.look()
    rig.model.meanwhile = [lambda: 1 / 0] * 9
    for _ in range(9):
        rig.look()
    assert rig.states == ['unknown', 'yes', 'unknown']


def test_the_gate_reuses_neither_a_failure_nor_an_unconfirmed_answer():
    rig = Rig(**CHECK, change_threshold=0.01, checks__c__confirm=2)
    rig.model.replies = [Reply('')]
    assert [rig.look()['reused'] for _ in range(4)] == [False, False, False, True]
