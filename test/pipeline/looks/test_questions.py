"""Questions and triggers, through the schedule."""

import pytest

from support.pictures import frame
from support.rig import CHECK, Rig
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.looks.questions import MAX_QUESTIONS


def test_a_question_gets_only_frames_stamped_after_it_whatever_the_rate(valid):
    rig = Rig(frame_rate=0.001)
    rig.look()
    rig.ask({'id': 7, 'question': 'Q'})
    asked = rig.now
    rig.push(asked)
    rig.schedule.work()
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
    rig.schedule.work()
    assert not rig.answers


def test_a_question_follows_sim_time_when_the_bag_loops():
    rig = Rig(periodic=False)
    rig.push()
    rig.ask('Q')
    for stamp in (50, 51):
        rig.schedule.push('', frame(stamp, 'red', received=stamp))
        rig.schedule.work()
    assert [answer['timestamp_seconds'] for answer in rig.answers] == [51]


def test_a_questions_frames_span_no_gap():
    rig = Rig(chunk_size=2, periodic=False)
    rig.ask('Q')
    for stamp in (101, 120, 121):
        rig.push(stamp)
        rig.schedule.work()
    assert rig.answers[0]['frame_timestamps'] == [120 * SECOND, 121 * SECOND]


def test_a_camera_on_another_clock_counts_by_arrival():
    rig = Rig()
    rig.now = 1.7e9
    rig.ask('Q')
    rig.push(5)
    rig.schedule.work()
    assert rig.answers[0]['timestamp_seconds'] == 5


def test_questions_go_first_but_do_not_starve_the_rest():
    rig = Rig()
    for _ in range(7):
        rig.ask('Q')
    for _ in range(9):
        rig.push()
        rig.schedule.work()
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
            'nested too deeply',
        ),
        ({'id': 'x', 'question': 'Q', 'choices': ['one']}, 'choices must be 2 to 8'),
        ({'id': 'x', 'question': 'Q', 'choices': 'a,b'}, 'choices must be a JSON list'),
        ({'id': 'x', 'question': 'Q', 'choices': ['a', ' ']}, 'one line of 1 to 100'),
        ({'id': 'x', 'question': 'Q', 'choices': [True, False]}, 'choices must be text'),
        ({'id': 'x', 'question': 'Q', 'choices': ['a', 'b'], 'json_schema': '{}'}, 'not both'),
        ({'id': 'x', 'question': 'Q', 'region': [0, 0, 2, 1]}, 'region must be'),
        ('{"cancel": true}', 'needs the id'),
        pytest.param('{' + ' ' * 2**21, 'limit is 16384', id='huge'),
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
    rig.schedule.work()
    assert [answer['status'] for answer in rig.answers] == ['error']
    assert rig.model.cancel.is_set()


def test_a_cancelled_question_gets_its_one_record_at_once_and_frees_the_model(valid):
    rig = Rig(periodic=False)
    for own in ('running', 1, True):
        rig.ask({'id': own, 'question': 'Q'})

    def cancel():
        for own in ('running', 'running', 1, 'never asked'):
            rig.ask({'id': own, 'cancel': True})
        assert [(valid(a)['id'], a['cancelled']) for a in rig.answers] == [
            ('running', True),
            (1, True),
        ]
        assert rig.model.cancel.is_set()

    rig.model.meanwhile = [cancel]
    rig.push()
    for _ in range(3):
        rig.schedule.work()
    rig.ask({'id': True, 'cancel': True})
    assert [answer['status'] for answer in rig.answers] == ['error', 'error', 'ok']
    assert len(rig.model.requests) == 2


def test_a_question_with_choices_about_a_region(valid):
    rig = Rig(periodic=False)
    rig.ask({'question': 'Q', 'choices': ['open', 'shut'], 'region': [0.8, 0.8, 1, 1]})
    rig.model.replies = [Reply('shut')] * 4
    rig.push()
    rig.schedule.work()
    assert valid(rig.answers[0])['choice'] == 'shut'
    assert rig.model.requests[0].pictures[0].rgb.shape[1] < 64


def test_without_periodic_work_only_a_trigger_runs_the_prompt_and_checks():
    rig = Rig(**CHECK, periodic=False)
    rig.push()
    rig.schedule.work()
    assert not rig.model.requests
    assert not rig.schedule.wants_frames('')
    rig.ask(None)
    assert rig.schedule.wants_frames('')
    assert (
        rig.look()['checks']
        == rig.answers[0]['checks']
        == {'c': {'answer': 'yes', 'state': 'yes', 'event': rig.events[0]['id']}}
    )
