"""The order of chunks, and what interrupts them."""

from dataclasses import replace

import pytest

from support.pictures import solid
from support.rig import CHECK, Rig
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.pipeline.answering.backend import Reply


def test_the_newest_chunk_wins_and_drops_are_counted(valid):
    rig = Rig()
    rig.model.meanwhile = [lambda: [rig.push(s) for s in (2, 3, 4)]]
    rig.push(1)
    for _ in range(3):
        rig.schedule.work()
    assert [(valid(r)['timestamp_seconds'], r['sequence']) for r in rig.records] == [
        (1, 1),
        (4, 4),
    ]
    assert (rig.counts()['chunks_dropped'], rig.counts()['chunks_pending']) == (2, 0)


def test_a_record_reports_the_prompt_that_it_was_asked_with():
    rig = Rig()
    rig.model.meanwhile = [lambda: (rig.push(), rig.set(prompt='new'))]
    rig.look()
    rig.schedule.work()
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
        rig.schedule.work()
    assert ''.join(record['camera'] for record in rig.records) == 'abcabc'


def test_a_cameras_records_stay_in_order_when_a_later_one_finishes_first():
    rig = Rig(http_concurrency=2)
    rig.model.meanwhile = [lambda: (rig.push(), rig.schedule.work())]
    rig.look()
    assert [record['sequence'] for record in rig.records] == [1, 2]


@pytest.mark.parametrize(
    'event',
    [
        lambda rig: rig.schedule.deactivate('Stopped.'),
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
    event = rig.events[0]['id']
    assert record['checks'] == {'c': {'answer': 'unknown', 'state': 'unknown', 'event': event}}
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
        rig.schedule.work()
    assert [r['frame_timestamps'] for r in rig.records] == [[3 * SECOND, 4 * SECOND]]


def test_a_chunk_size_past_the_memory_bound_is_refused():
    rig = Rig()
    rig.push(pixels=solid('red', 1920, 1080))
    with pytest.raises(InputError, match='at most 86'):
        rig.schedule.check_fits(replace(rig.settings, chunk_size=87))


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
