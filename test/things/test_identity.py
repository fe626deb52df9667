"""Each thing once, with its place."""

import math
from unittest import mock

import numpy as np
import pytest

from support.world import Body, World, answer_of, miss
from vlm_genai_ros.things import known
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.identity import Claim, identify
from vlm_genai_ros.things.known import KnownThings, Visit

LEFT = Body((5, 1.5, 0.5))
RIGHT = Body((8.4, -1.2, 0.5))


def nearest(world, body):
    return min(world.things.values(), key=lambda thing: miss(thing, body))


def test_out_and_back_gives_each_thing_once_and_surer():
    world = World()
    world.drive([LEFT, RIGHT], 0, 12)
    before = dict(world.things)
    world.correction = (0.2, -0.2, 0)
    world.drive([LEFT, RIGHT], 12, 0)
    world.rest()
    assert (len(world.ended), set(world.things)) == (4, set(before)) and len(before) == 2
    for body in (LEFT, RIGHT):
        thing = nearest(world, body)
        assert miss(thing, body) < min(0.3, thing['position']['error_m'])
        assert thing['position']['error_m'] < before[thing['id']]['position']['error_m']
        assert thing['events'] == [x['id'] for x in world.ended if x['thing'] == thing['id']]


@pytest.mark.parametrize('depth', [None, 0])
def test_two_side_by_side_stay_two_with_the_localizer_off_by_their_distance(depth):
    world = World(depth)
    pair = [Body((5, 1.5, 0.5), 0.15, 0.2), Body((5, 1.2, 0.5), 0.15, 0.2)]
    for off in (0, 0.3):
        world.correction = (0, off, 0)
        world.drive(pair, 0, 5)
        world.rest()
    assert len(world.things) == 2
    by_side = sorted(world.ended, key=lambda event: event['box'][0] - event['start'])
    assert [x['thing'] for x in by_side[:2]] == [x['thing'] for x in by_side[2:]]


def test_another_camera_sees_the_same_thing():
    topics = {f'cameras__{name}__topic': f'/{name}' for name in 'ab'}
    world = World(camera_names=['a', 'b'], **topics)
    for x in np.arange(0, 5, 0.2):
        for camera in 'ab':
            world.see([LEFT], (x, 0, 0), camera)
    world.schedule.deactivate('Over.')
    assert {event['camera'] for event in world.ended} == {'a', 'b'}
    assert {event['thing'] for event in world.ended} == set(world.things) and len(
        world.things
    ) == 1


@pytest.mark.parametrize('correction', [(0.3, 0, 0), (0, 0, math.radians(4))])
def test_a_correction_during_an_event_moves_its_whole_place(correction):
    world = World()
    world.drive([LEFT], 0, 2)
    world.correction = x, y, yaw = correction
    world.drive([LEFT], 2, 5)
    world.rest()
    turned = complex(*LEFT.place[:2]) * complex(math.cos(yaw), math.sin(yaw))
    (end,) = world.ended
    assert miss(end, LEFT.at(turned.real + x, turned.imag + y)) < 0.15


@pytest.mark.parametrize('speed', [(0, 0.3), (0, -0.5), (-0.5, -0.4), (0.4, 0.3), (1.2, 0)])
def test_a_thing_that_moves_is_not_triangulated(speed):
    world = World()
    person = Body((6, 1, 0.8), 0.5, 1.6)
    world.drive(lambda t: [person.at(6 + speed[0] * t, 1 + speed[1] * t)], 0, 5)
    world.rest()
    assert world.ended and not any('position' in event for event in world.ended)
    assert not world.things


def test_one_that_comes_straight_towards_the_robot_is_too_small_for_its_kind():
    world = World()
    world.drive([Body((x, -1.5, 0.5)) for x in (5, 7, 9)], 0, 10)
    world.rest()
    world.drive(lambda t: [Body((24 - 1.5 * t, 1.5, 0.5))], 10, 17)
    world.rest()
    assert (len(world.ended), len(world.things), 'position' in world.ended[-1]) == (4, 3, False)


def test_a_known_thing_is_known_again_when_the_robot_drives_straight_at_it():
    world = World()
    bodies = [Body((x, y, 0.5)) for x, y in ((5, 1.5), (8, -1.5), (11, 1.5))]
    world.drive(bodies, 0, 12)
    world.rest()
    for x in (1.0, 1.2, 1.4):
        world.see(bodies[:1], (x, 1.5, 0))
    world.rest()
    assert world.ended[-1]['thing'] == nearest(world, bodies[0])['id'] and len(world.things) == 3


def test_nine_places_in_ten_are_within_their_error():
    within = []
    for seed in range(20):
        world = World(noise=0.07, seed=seed)
        body = LEFT.at(5, (-1) ** seed * (1 + seed / 10))
        world.drive([body], 0, 5)
        world.schedule.deactivate('Over.')
        (thing,) = world.things.values()
        within.append(miss(thing, body) <= thing['position']['error_m'] < 1)
    assert sum(within) >= 18


def test_depth_places_a_thing_from_the_first_frame_of_a_robot_that_stands():
    world = World(depth=0)
    world.see([LEFT])
    (start,) = world.events
    assert miss(start, LEFT) < min(0.15, start['position']['error_m'])
    assert list(world.things) == [start['thing']]


def test_depth_that_comes_late_still_counts():
    world = World(depth=4)
    world.see([LEFT])
    world.rest()
    start, end = world.events
    assert 'position' not in start and miss(end, LEFT) < 0.15


def test_depth_follows_a_thing_that_moves_and_takes_it_for_no_other():
    world = World(depth=0)
    for path in ([1.5] * 3, np.arange(-1.5, 1.6, 0.2)):
        for y in path:
            world.see([LEFT.at(5, y)])
        world.rest()
    standing, walking = world.ended
    assert walking['thing'] != standing['thing'] and len(world.things) == 2
    assert miss(walking, LEFT) < min(0.4, walking['position']['error_m'])


@pytest.mark.parametrize(
    'change', [{'checks.c.question': 'Blue?', 'checks.c.taught': ''}, {'map_frame': 'odom'}]
)
def test_things_go_when_they_would_mean_something_else(change):
    world = World(depth=0)
    world.see([LEFT])
    world.set(**{'checks.c.release': 3.0})
    assert world.things
    world.set(**change)
    assert not world.things and len(world.ended) == 1


def fill(things, count):
    for number in range(count):
        estimate = Estimate(
            np.array([50.0 + number % 100, number // 100, 0]), np.eye(3) / 100, 0.5
        )
        visit = known.Visit(estimate, False, 'yes', (), 0, 0, (), None, ())
        things.put(f'{number:x}', 'c', 'map', '', visit)


def test_a_frame_looks_only_at_the_things_near_it():
    world = World(depth=0)
    things = world.schedule.context.things
    fill(things, 10_000)
    things.take_changes()
    with mock.patch.object(things, 'estimate', wraps=things.estimate) as estimate:
        world.see([LEFT.at(55, 3)], (52, 3, 0))
    assert world.events[0]['thing'] == f'{305:x}' and estimate.call_count < 100


def test_past_the_limit_the_oldest_thing_is_forgotten(monkeypatch, caplog):
    monkeypatch.setattr(known, 'MOST_THINGS', 5)
    things = known.KnownThings()
    fill(things, 6)
    assert (len(things), things.take_changes()['0']) == (5, None)
    assert 'oldest are forgotten' in caplog.text


def test_what_passes_in_front_of_a_thing_does_not_move_it():
    world = World(depth=0, noise=0)
    for _ in range(10):
        world.see([LEFT])
    last = world.records[-1]['checks']['c']['box']
    for _ in range(2):
        world.show(answer_of([last]), depth=np.full((90, 160), 2.0, np.float32))
    world.rest()
    assert miss(world.ended[0], LEFT) < 0.15


def test_a_thing_that_was_put_down_is_known_again():
    world = World(depth=0)
    for path in ([*np.arange(-1.5, 1.5, 0.2), *[1.5] * 40], [1.5] * 3):
        for y in path:
            world.see([LEFT.at(5, y)])
        world.rest()
    assert (len(world.ended), len(world.things)) == (2, 1)


def test_a_kind_that_comes_in_two_sizes_is_learnt():
    world = World()
    for number, height in enumerate([0.5] * 3 + [1.0] * 4):
        world.drive([Body((6 * number + 5, 1.5, 0.5), 0.4, height)], 6 * number, 6 * number + 5)
        world.rest()
    assert 'position' in world.ended[-1]


def test_a_guess_does_not_take_a_known_thing_from_the_track_that_has_placed_it():
    def at(x):
        return Estimate(np.array([x, 0.0, 0.0]), 0.2 * np.eye(3), size=1.0)

    known = KnownThings()
    known.put('known', 'c', 'map', 'old', Visit(at(0), False, 'yes', (), 0, 0, (), None, ()))
    claims = [Claim('guess', at(0), True, ()), Claim('placed', at(0.8), False, ())]
    assert identify('c', claims, known) == {'guess': 'known', 'placed': 'known'}
