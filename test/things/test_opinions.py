"""Second opinions on the things of a check that gives boxes."""

from dataclasses import replace

import pytest

from support.world import World, answer_of
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.things import thing_spells

LEFT, RIGHT = (0.1, 0.4, 0.2, 0.6), (0.7, 0.4, 0.8, 0.6)


def world_with(*replies, **values):
    world = World(map_frame='', checks__c__second_opinion=True, **values)
    world.model.replies += [Reply(text, finish_reason='stop') for text in replies]
    world.rest(0.4)
    return world


def see(world, entry, frames, is_busy=False):
    for _ in range(frames):
        world.show(entry)
        if not is_busy:
            world.schedule.work()


def test_a_sure_thing_and_a_flicker_cost_no_look():
    world = world_with()
    see(world, answer_of([RIGHT], lead=0.3), 3)
    world.rest()
    see(world, answer_of([LEFT]), 1)
    assert len(world.events) == 1
    see(world, answer_of([LEFT], lead=0.3), 200)
    assert (len(world.events), world.states[-1], world.model.requests) == (1, 'yes', [])


@pytest.mark.parametrize(('reply', 'state'), [('Yes', 'yes'), ('No', 'no'), ('Hm.', 'yes')])
def test_a_doubtful_thing_is_put_to_the_model_once(reply, state, valid):
    world = world_with(reply)
    see(world, answer_of([LEFT], lead=0.3), 6, is_busy=True)
    assert (world.events, world.states[-1]) == ([], 'no')
    assert valid(world.records[-1])['checks']['c']['doubt'] == 'unsure'
    see(world, answer_of([LEFT], lead=0.3), 200)
    assert (len(world.model.requests), world.states[-1]) == (1, state)
    assert len(world.events) == (state == 'yes') == ('boxes' in world.records[-1]['checks']['c'])


def test_a_rejected_thing_does_not_hide_its_neighbour():
    world = world_with('No')
    entry = answer_of([LEFT, RIGHT])
    entry = replace(
        entry, candidates=(entry.candidates[0], replace(entry.candidates[1], lead=0.3))
    )
    see(world, entry, 10)
    assert [tuple(event['box']) for event in world.events] == [LEFT]
    assert [tuple(x['box']) for x in world.records[-1]['checks']['c']['boxes']] == [LEFT]


def test_a_real_thing_in_a_rejected_ones_place_is_asked_about():
    world = world_with('No', 'No', 'Yes')
    see(world, answer_of([LEFT], lead=0.3), 20)
    see(world, answer_of([LEFT]), 100)
    assert (len(world.model.requests), world.events) == (2, [])
    see(world, answer_of([LEFT]), 100)
    assert (len(world.model.requests), len(world.events)) == (3, 1)


@pytest.mark.parametrize('is_answered', [True, False])
def test_a_doubtful_thing_that_has_gone_is_not_lost_to_a_busy_model(is_answered):
    world = world_with()
    see(world, answer_of([LEFT], lead=0.3), 5, is_busy=True)
    world.rest(10)
    see(world, answer_of([LEFT]), 2, is_busy=True)
    if is_answered:
        world.schedule.work()
    world.rest(25)
    first, second = sorted(world.ended, key=lambda event: event['start'])
    assert first['end'] < second['start']


def test_the_model_decides_a_doubtful_choice():
    choices = ['red', 'green', 'no light']
    world = world_with('green', 'green', 'no light', 'no light', checks__c__choices=choices)
    for place in (LEFT, RIGHT):
        see(world, replace(answer_of([place], ['red'], lead=0.3), absent='no light'), 10)
        world.rest()
    assert [event['state'] for event in world.events] == ['green', 'green']
    assert 'red' not in world.states


@pytest.mark.parametrize('reply', ['Yes', 'No'])
def test_a_trigger_gets_the_opinion_at_once(reply):
    world = World(map_frame='', checks__c__second_opinion=True, periodic=False)
    world.model.replies.append(Reply(reply))
    world.scout.script.append(ScoutResult({'c': answer_of([LEFT], lead=0.3)}))
    world.schedule.ask(Question(world.on_answer))
    world.look()
    world.schedule.work()
    assert world.answers[0]['checks']['c']['state'] == reply.lower()
    assert (len(world.model.requests), len(world.events)) == (1, reply == 'Yes')


def test_one_sure_thing_in_ten_is_audited_and_stays_an_event():
    world = world_with('No')
    for _ in range(10):
        see(world, answer_of([LEFT]), 6)
        world.rest()
    assert (len(world.model.requests), len(world.ended)) == (1, 10)
    assert world.schedule.conditions()[''].agreements['c'].agreed == (False,)


def doubt_about_an_open_event(**values):
    """Return a world whose thing was red, then green, and is now doubtfully red again."""
    world = world_with(checks__c__choices=['red', 'green', 'none'], **values)
    for choice, lead, frames in (('red', 4, 2), ('green', 4, 2), ('red', 0.3, 6)):
        see(world, light(choice, lead), frames, is_busy=True)
    return world


def light(choice, lead=4):
    return replace(answer_of([LEFT], [choice], lead=lead), absent='none')


def test_a_doubt_and_a_question_about_one_event_run_side_by_side():
    world = doubt_about_an_open_event(http_concurrency=2, checks__c__describe='What?')
    tasks = [world.schedule.start(world.model) for _ in range(2)]
    world.show(light('red'))
    for task in tasks:
        world.schedule.finish(task, task.run())
    world.schedule.deactivate('The end.')
    assert [x.get('description') for x in world.ended if x['state'] == 'red'] == ['Yes']


def test_a_doubt_whose_event_has_ended_frees_its_track(monkeypatch):
    monkeypatch.setattr(thing_spells, '_MOST_TRACKS', 1)
    world = doubt_about_an_open_event()
    world.rest(40)
    before = len(world.events)
    see(world, light('green'), 3)
    assert len(world.events) == before + 1


@pytest.mark.parametrize('is_reworded', [False, True])
def test_a_doubtful_thing_is_not_lost_when_its_check_stops(is_reworded):
    world = world_with()
    see(world, answer_of([LEFT], lead=0.3), 6, is_busy=True)
    world.rest(5)
    if is_reworded:
        world.set(**{'checks.c.question': 'Green?'})
    else:
        world.schedule.deactivate('The end.')
    assert [event['phase'] for event in world.events] == ['start', 'end']


def test_a_check_about_a_doubtful_thing_does_not_say_no():
    world = world_with(
        check_names=['c', 'red'], checks__red__question='Red?', checks__red__about='c'
    )
    see(world, answer_of([LEFT], lead=0.3), 6, is_busy=True)
    assert world.records[-1]['checks']['red']['state'] == 'unknown'


def test_an_audit_holds_no_end_for_long():
    world = world_with()
    for _ in range(10):
        see(world, answer_of([LEFT]), 6, is_busy=True)
        world.rest()
    world.rest()
    assert len(world.ended) == 10
