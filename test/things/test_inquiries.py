"""Checks that are `about` things, and `describe`."""

import pytest

from support.rig import CHECK, Rig
from support.watch import Watch, by_colour, person
from support.world import Body, World
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.things import inquiries


def answers(rig, name='red'):
    return [event['answers'][name] for event in rig.of('person')]


def test_each_thing_is_asked_about_once_and_raises_its_own_alert(valid):
    rig = Watch()
    rig.show(person(100, 'red'), person(165, 'green'), seconds=40)
    assert (len(rig.model.requests), rig.state('red')) == (2, 'yes')
    (alert,) = rig.of('red', 'start')
    assert [box['event'] for box in rig.records[-1]['checks']['red']['boxes']] == [alert['id']]
    rig.show(person(165, 'green'), seconds=3)
    assert rig.state('red') == 'no'
    rig.show(seconds=3)
    red, green = rig.of('person')
    assert answers(rig) == [{'answer': 'yes'}, {'answer': 'no'}]
    (end,) = rig.of('red')
    assert [end[key] for key in ('thing', 'start', 'end', 'box')] == [
        red[key] for key in ('thing', 'start', 'end', 'box')
    ]
    assert end['about'] == red['id'] and red['thing'] != green['thing']
    close_ups = [valid(record) for record in rig.records if 'close_up' in record]
    assert [record['thing'] for record in close_ups] == [red['thing'], green['thing']]


def test_it_is_unknown_until_the_model_has_answered():
    rig = Watch()
    rig.show(seconds=1)
    rig.is_busy = True
    rig.show(person(100, 'green'), seconds=3)
    assert rig.events[0]['answers'] == {'red': {'answer': 'unknown', 'pending': True}}
    rig.is_busy = False
    rig.show(person(100, 'green'))
    assert [s for name, s in rig.states if name == 'red'] == ['unknown', 'no', 'unknown', 'no']


def test_choices_descriptions_and_a_check_about_that_check(valid):
    rig = Watch(
        ['person', 'red', 'colour'],
        checks__colour__question='Which colour?',
        checks__colour__choices=['red', 'green', 'blue'],
        checks__colour__about='red',
        checks__person__describe='Describe it.',
        checks__red__describe='Describe the alert.',
        regex='never',
    )
    rig.show(person(100, 'red'), person(300, 'blue'), seconds=2)
    assert rig.state('colour') == 'red'
    rig.show(seconds=3)
    assert [event['description'] for event in rig.of('person')] == ['It is red.', 'It is blue.']
    ((alert,), (colour,)) = rig.of('red'), rig.of('colour')
    assert (alert['description'], alert['answers']) == (
        'It is red.',
        {'colour': {'answer': 'red'}},
    )
    assert (colour['state'], colour['thing']) == ('red', rig.of('person')[0]['thing'])
    assert not any({'result', 'prompt'} & valid(record).keys() for record in rig.records)
    # All questions about one thing are about the very same pixels, so they share its encoding.
    assert len({request.pictures[0].digest for request in rig.model.requests}) == 2


def test_an_event_without_a_box_is_described_from_its_frame():
    rig = Rig(**CHECK, prompt='', checks__c__describe='What?')
    rig.look()
    rig.model.replies.append(Reply('A red wall.'))
    rig.schedule.work()
    rig.schedule.deactivate('The end.')
    assert rig.events[-1]['description'] == 'A red wall.'
    assert rig.records[-1]['close_up'] == [0, 0, 1, 1]


def test_the_close_up_has_the_frames_own_pixels():
    rig = Watch(max_image_size=128)
    rig.show(person(100, size=100), seconds=1)
    assert rig.model.requests[0].pictures[0].rgb.shape[:2] == pytest.approx((120, 120), abs=2)


def test_a_thing_that_comes_nearer_is_asked_about_soon_and_again_at_its_best():
    rig = Watch()
    for step in range(40):
        rig.show(person(320, size=40 * 1.04**step))
        assert len(rig.model.requests) == (step >= 10)
    rig.show(seconds=3)
    sizes = [len(request.pictures[0].rgb) for request in rig.model.requests]
    assert len(sizes) == 2 and sizes[1] == pytest.approx(1.2 * 40 * 1.04**39, abs=2)
    assert len(rig.of('red')) == 1


def test_a_better_view_that_changes_the_answer_ends_the_alert():
    rig = Watch()
    rig.show(person(320, 'red', size=50), seconds=2)
    for size in (60, 72, 86, 104):
        rig.show(person(320, 'green', size))
    rig.show(person(320, 'green', 104), seconds=1)
    assert (len(rig.of('red')), rig.state('red'), rig.of('person')) == (1, 'no', [])


def test_an_unsure_answer_is_asked_once_more():
    rig = Watch()
    rig.respond = lambda request: Reply('I cannot tell.', finish_reason='stop')
    rig.show(person(100), seconds=10)
    assert (len(rig.model.requests), rig.state('red')) == (2, 'unknown')
    rig.show(seconds=3)
    assert answers(rig) == [{'answer': 'unknown', 'text': 'I cannot tell.'}]


def fail(request):
    raise BackendError('It broke.')


def test_a_failure_says_so_and_is_tried_again_while_the_thing_stays():
    rig = Watch(checks__person__describe='Describe it.')
    rig.respond = fail
    rig.show(person(100), seconds=1)
    assert rig.state('red') == 'unknown'
    rig.show(seconds=3)
    assert answers(rig) == [{'answer': 'unknown', 'error': 'It broke.'}]
    assert rig.of('person')[0]['description_error'] == 'It broke.'
    rig.show(person(400), seconds=1)
    rig.respond = by_colour
    rig.show(person(400), seconds=6)
    assert rig.state('red') == 'yes'


def test_an_end_waits_for_its_answers_and_the_next_thing_does_not():
    rig = Watch()
    rig.is_busy = True
    for colour in ('red', 'green', 'red'):
        rig.show(person(100, colour), seconds=1)
        rig.show(seconds=3)
    assert [event['phase'] for event in rig.events] == ['start'] * 3
    assert rig.counts()['things_waiting'] == 3
    rig.is_busy = False
    rig.show()
    assert [answer['answer'] for answer in answers(rig)] == ['yes', 'no', 'yes']
    assert len(rig.of('red', 'start')) == len(rig.of('red')) == 2
    assert rig.state('red') == 'no'


@pytest.mark.parametrize('check', ['person', 'red'])
def test_an_end_waits_no_longer_than_the_timeout(check):
    rig = Watch(**{f'checks__{check}__timeout': 5.0})
    rig.is_busy = True
    rig.show(person(100), seconds=1)
    rig.show(seconds=4.8)
    assert not rig.of('person')
    rig.show(seconds=0.4)
    (answer,) = answers(rig)
    assert answer['answer'] == 'unknown' and 'no answer within 5 s' in answer['error']
    assert rig.counts()['things_not_asked'] == 1


@pytest.mark.parametrize(('limit', 'value'), [('MOST_WAITING', 2), ('MOST_BYTES', 2_800_000)])
def test_the_queue_is_bounded(monkeypatch, limit, value):
    monkeypatch.setattr(inquiries, limit, value)
    rig = Watch()
    rig.is_busy = True
    for _ in range(5):
        rig.show(person(100), seconds=0.6)
        rig.show(seconds=2.4)
    assert len(answers(rig)) == 3
    assert all('faster than it answers' in answer['error'] for answer in answers(rig))


def test_a_shutdown_ends_what_waits_and_drops_the_answer_in_flight():
    rig = Watch()
    rig.is_busy = True
    rig.show(person(100), seconds=1)
    rig.show(seconds=3)
    task = rig.schedule.start(rig.model)
    rig.schedule.deactivate('Shutting down.')
    rig.schedule.finish(task, task.run())
    assert 'cut short' in answers(rig)[0]['error']
    assert len(rig.events) == 2


def test_a_reworded_check_is_asked_again_about_the_things_in_view():
    rig = Watch()
    rig.show(person(100, 'red'), person(300, 'green'), seconds=2)
    rig.set(**{'checks.red.question': 'Is it green?'})
    assert (len(rig.of('red')), rig.state('red')) == (1, 'unknown')
    rig.show(person(100, 'red'), person(300, 'green'), seconds=1)
    first, second = rig.of('red', 'start')
    assert first['thing'] != second['thing']
    rig.set(check_names=['person'])
    assert len(rig.of('red')) == 2 and not rig.of('person')


def test_a_thing_on_the_map_gets_the_answers_that_come_after_it_has_gone():
    about = {'checks__red__question': 'Red?', 'checks__red__about': 'c'}
    world = World(check_names=['c', 'red'], checks__c__describe='What?', **about)
    world.drive([Body((5, 1.5, 0.5))], 0, 5)
    world.rest()
    world.model.replies.append(Reply('A bin.'))
    world.schedule.work()
    (thing,) = world.things.values()
    assert (thing['answers'], thing['description']) == ({'red': {'answer': 'yes'}}, 'A bin.')
    assert [(x['thing'], x['position']) for x in world.ended] == [
        (thing['id'], thing['position'])
    ] * 2


def test_a_toss_up_between_choices_raises_no_alert():
    rig = Watch(checks__red__choices=['helmet', 'no helmet'])
    rig.respond = lambda request: Reply(
        'A',
        finish_reason='stop',
        tokens=[{'A': 0.9 + 0.002 * ('A. helmet' in request.prompt), 'B': 0.1}],
    )
    rig.show(person(100), seconds=1)
    rig.show(seconds=3)
    assert (answers(rig)[0]['answer'], rig.of('red')) == ('unknown', [])


def test_an_end_that_has_its_answer_does_not_wait_long_for_a_better_one():
    rig = Watch()
    rig.show(person(320, size=50), seconds=2)
    rig.is_busy = True
    for size in (60, 72, 86, 104):
        rig.show(person(320, size=size))
    rig.show(seconds=5.2)
    assert answers(rig) == [{'answer': 'yes'}]


def test_a_third_check_is_unknown_while_a_thing_waits_for_the_second():
    green = {'checks__green__about': 'red', 'checks__green__question': 'Is it green?'}
    rig = Watch(['person', 'red', 'green'], **green)
    rig.show(person(100), seconds=2)
    assert rig.state('green') == 'no'
    rig.is_busy = True
    rig.show(person(100), person(400), seconds=2)
    assert rig.state('green') == 'unknown'
    rig.is_busy = False
    rig.show(person(100), person(400), seconds=1)
    assert rig.state('green') == 'no'
