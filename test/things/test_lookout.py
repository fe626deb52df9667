"""When a thing of an earlier round is missing, and when its place was not seen well enough."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.world import Body, World, answer_of
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Detected, Detections
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.core.thing import Thing
from vlm_genai_ros.things.earlier import EarlierRound, EarlierThing

BIN = Body((5, 1.5, 0.5))


def first_round(bodies=(BIN,), end=5):
    first = World()
    first.drive(bodies, 0, end)
    first.rest()
    known = first.schedule.context.things
    things = {
        key: EarlierThing(Thing.from_dict(own), known.estimate(key))
        for key, own in first.things.items()
    }
    return EarlierRound(Path('monday'), 'map', things)


def second_round(bodies=(BIN,), end=5, **values):
    world = World(seed=1, **values)
    world.schedule.compare_with(first_round(bodies, end))
    return world


def changes(world):
    world.show(answer_of([]), (-50, 0, 0))
    world.wait(3)
    return [thing['change'] for thing in world.things.values()]


def test_a_place_that_is_passed_empty_raises_one_event():
    world = second_round()
    for _ in range(2):
        world.drive([], 0, 5)
    assert changes(world) == ['missing']
    start, end = world.events
    assert (start['state'], end['change'], [end['thing']]) == (
        'missing',
        'missing',
        [*world.things],
    )
    world.drive([BIN], 0, 5)
    assert changes(world) == ['same']


def test_a_robot_that_stands_finds_it_the_same_or_missing():
    world = second_round()
    for _ in range(5):
        world.see([BIN], (2.4, 0, 0))
    assert [thing['change'] for thing in world.things.values()] == ['same']
    for _ in range(150):
        world.see([], (2.4, 0, 0))
    assert [event['change'] for event in world.ended] == ['same', 'missing']


@pytest.mark.parametrize(
    'way',
    [
        pytest.param([(x, 0, 0) for x in np.arange(-4, 0, 0.2)], id='too far'),
        pytest.param([(2, 0, 0)] * 2, id='too short'),
        pytest.param([(x, 0, -1.2) for x in np.arange(0, 5, 0.2)], id='looking away'),
        pytest.param([(x, 4, -0.6) for x in np.arange(1, 5, 0.2)], id='from the next corridor'),
    ],
)
def test_a_poor_look_is_no_verdict(way):
    world = second_round()
    for pose in way:
        world.see([], pose)
    assert (changes(world), world.events) == (['not_seen'], [])


def test_a_blind_camera_sees_no_empty_place():
    world = second_round()
    for x in np.arange(0, 5, 0.2):
        world.show(CheckAnswer.unseen('dark'), (x, 0, 0))
    assert changes(world) == ['not_seen']


def test_a_place_behind_another_thing_is_not_seen():
    world = second_round()
    world.drive([Body((4.3, 1.1, 0.5), width=2.0, height=1.8)], 0, 5)
    assert 'missing' not in changes(world)


@pytest.mark.parametrize(('metres', 'change'), [(0.8, 'not_seen'), (30, 'missing')])
def test_depth_shows_whether_the_place_is_hidden(metres, change):
    world = second_round(depth=0)
    for x in np.arange(0, 5, 0.2):
        world.show(answer_of([]), (x, 0, 0), depth=np.full((90, 160), metres, np.float32))
    assert changes(world) == [change]


def test_a_thing_that_is_found_only_from_near_is_not_missing():
    world = second_round()
    world.drive([], 0, 2)
    world.drive([BIN], 2, 5)
    assert changes(world) == ['same']
    assert 'missing' not in {event['state'] for event in world.events}


def test_a_node_stops_reporting_once_the_rounds_plainly_do_not_line_up():
    row = [
        Body((x, y, 0.5))
        for x, y in ((4, 1.5), (7, -1.2), (12, 1.1), (15, -1.6), (21, 1.3), (24, -1))
    ]
    world = second_round(row, end=25)
    world.correction = (2, 0, 0)
    world.drive(row, 0, 25)
    assert changes(world).count('missing') <= 3
    assert 'does not line up' in world.schedule.context.things.problem


def test_depth_that_comes_after_the_last_frames_still_counts():
    world = second_round(depth=4)
    for x in (2.0, 2.2, 2.4, 2.6):
        world.see([], (x, 0, 0))
    world.wait(1)
    world.wait(2)
    assert [event['state'] for event in world.ended] == ['missing']


@pytest.mark.parametrize(('is_there', 'change'), [(True, 'not_seen'), (False, 'missing')])
def test_a_place_behind_a_detectors_thing_is_not_seen(is_there, change):
    world = second_round(check_names=['c', 'person'], checks__person__when_topic='/d')
    found = (Detected('person', 0.95, (0, 0, 10_000, 10_000)),) * is_there
    for x in np.arange(0, 5, 0.2):
        world.see([], (x, 0, 0))
        world.schedule.detect('/d', Detections(round(world.now * SECOND), 'optical', found))
        world.schedule.work_scout()
    assert changes(world)[0] == change


def test_a_frame_with_more_things_than_boxes_shows_no_empty_place():
    world = second_round()
    crowd = replace(answer_of([(0.9, 0.0, 0.95, 0.05)]), boxes_truncated=True)
    for x in np.arange(0, 5, 0.2):
        world.show(crowd, (x, 0, 0))
    assert changes(world)[0] == 'not_seen'


def test_a_round_that_is_set_late_takes_in_the_things_seen_so_far():
    earlier = first_round()
    world = World(seed=1, checks__c__describe='What?')
    world.drive([BIN, Body((4, -1.5, 0.5))], 0, 5)
    world.rest()
    world.schedule.compare_with(earlier)
    for _ in range(2):
        world.schedule.work()
    assert sorted(changes(world)) == ['new', 'same']
    assert [world.things[key]['description'] for key in earlier.things] == ['Yes']
    world.drive([BIN], 0, 5)
    assert sorted(changes(world)) == ['new', 'same']


def test_another_known_round_starts_a_new_one():
    world = second_round()
    world.drive([BIN], 0, 5)
    assert changes(world) == ['same']
    world.schedule.compare_with(first_round())
    assert changes(world) == ['not_seen']
