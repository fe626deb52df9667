"""An event is one thing's time in view. These tests have no poses."""

import gc
import threading
import tracemalloc
from dataclasses import replace

import numpy as np

from support.world import World, answer_of
from vlm_genai_ros.core.found import found_boxes
from vlm_genai_ros.core.record import Candidate, CheckAnswer, FoundBox
from vlm_genai_ros.imaging import pictures
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder


def box(x, y=0.5, side=0.1):
    return (x - side / 2, y - side / 2, x + side / 2, y + side / 2)


def ids(world, number=-1):
    return [each.get('event') for each in world.records[number]['checks']['c']['boxes']]


def test_each_thing_has_its_own_event_and_the_state_is_the_checks(valid):
    world = World(map_frame='')
    for step in range(30):
        xs = [0.1 + 0.01 * step] * (step < 12) + [0.9 - 0.01 * step] * (step >= 5)
        world.show(answer_of([box(x) for x in xs]))
    first, second, end = world.events
    assert (end['id'], end['phase'], end['thing']) == (first['id'], 'end', first['id'])
    assert ids(world, 8) == [first['id'], second['id']] and ids(world) == [second['id']]
    assert valid(world.records[8])['checks']['c']['event'] == first['id']
    assert second['start'] == world.records[5]['timestamp']
    assert world.states == ['unknown', 'yes']


def test_two_that_cross_keep_their_events_through_the_occlusion():
    world = World(map_frame='')
    for step in range(21):
        xs = [0.1 + 0.04 * step] + [0.9 - 0.04 * step] * (abs(step - 10) > 2)
        world.show(answer_of([box(x) for x in xs]))
    assert len(world.events) == 2 and ids(world) == ids(world, 0)


def test_looks_tell_two_apart_where_motion_cannot():
    world = World(map_frame='')
    looks = [(1.0, 0.0), (0.0, 1.0)]
    for xs in [(0.45, 0.55)] * 3 + [(0.53, 0.47)]:
        world.show(answer_of([box(x, side=0.2) for x in xs], looks=looks))
    assert ids(world) == ids(world, 0)


def test_one_that_follows_another_elsewhere_is_a_new_event():
    world = World(map_frame='')
    for x in [0.1] * 5 + [0.9] * 5:
        world.show(answer_of([box(x)]))
    assert len({event['id'] for event in world.events}) == 2


def test_a_stray_box_beside_a_thing_raises_no_event():
    world = World(map_frame='')
    for step in range(10):
        world.show(answer_of([box(0.3), *[box(0.7)] * (step == 4), *[box(0.95)] * (step > 6)]))
    assert len(world.events) == 1


def test_a_weak_box_needs_four_frames_and_confirm_is_obeyed():
    for values, lead, frames in (({}, 0.3, 4), ({'checks__c__confirm': 3}, 9, 3)):
        world = World(map_frame='', **values)
        while not world.events:
            world.show(answer_of([box(0.5)], lead=lead))
        assert len(world.records) == frames


def test_a_faint_box_bridges_a_gap_but_does_not_last_for_ever():
    world = World(map_frame='')
    faint = replace(answer_of([]), candidates=(Candidate(FoundBox(box(0.5), 0.3), -1),))
    for entry in [answer_of([box(0.5)]), *[faint] * 20, answer_of([box(0.5)])]:
        world.show(entry)
    assert len(world.events) == 1
    for _ in range(35):
        world.show(faint)
    assert len(world.ended) == 1 and len(world.events) == 2


def test_a_slow_scout_does_not_end_an_event_between_its_frames():
    world = World(map_frame='', scout_rate=0.4)
    for _ in range(3):
        world.wait(2.3)
        world.show(answer_of([box(0.5)]))
    assert len(world.records) == 3 and len(world.events) == 1


def test_a_failing_scout_and_a_shutdown_end_every_event_once():
    world = World(map_frame='')
    world.show(answer_of([box(0.2), box(0.7)]))
    for _ in range(35):
        world.show(CheckAnswer('unknown', error='Failed.'))
    assert len(world.ended) == 2
    world.show(answer_of([box(0.2), box(0.7)]))
    world.schedule.deactivate('Over.')
    starts = [event['id'] for event in world.events if event['phase'] == 'start']
    assert sorted(starts) == sorted({event['id'] for event in world.ended}) and len(starts) == 4


def test_each_choice_of_one_thing_is_an_event_of_that_thing():
    world = World(map_frame='', checks__c__choices=['red', 'green', 'no light'])
    for first in ['red'] * 5 + ['green'] * 15:
        world.show(answer_of([box(0.2), box(0.7)], [first, 'red']))
    red, other, green, end = world.events
    assert [x['state'] for x in (red, other, green)] == ['red', 'red', 'green']
    assert (end['id'], green['thing']) == (red['id'], red['thing']) != (None, other['thing'])


def test_a_file_that_gives_no_boxes_takes_over():
    world = World(map_frame='')
    world.show(answer_of([box(0.2), box(0.7)]))
    world.show(CheckAnswer('yes', 0.9, taught='other', lead=4))
    assert [event['phase'] for event in world.events] == ['start'] * 2 + ['end'] * 2 + ['start']


def test_a_hundred_things_each_leave_their_best_view(tmp_path):
    world = World(map_frame='')
    evidence = world.schedule.context.evidence = Evidence()
    evidence.configure(EvidenceFolder(tmp_path, 'node'), 100)
    grid = [(0.05 + 0.1 * (n % 10), 0.05 + 0.1 * (n // 10)) for n in range(100)]
    for side in (0.04, 0.06, 0.05):
        world.show(answer_of([box(x, y, side) for x, y in grid]))
    world.schedule.deactivate('Over.')
    evidence.wait()
    assert not evidence.take_loss() and len(list(tmp_path.glob('*.jpg'))) == 100
    assert {event['timestamp'] for event in world.ended} == {world.records[1]['timestamp']}


def test_memory_does_not_grow_with_the_things_that_have_passed():
    world = World(map_frame='')
    random = np.random.default_rng(0)

    def held():
        for _ in range(60):
            stray = box(*random.uniform(0.3, 0.9, 2), side=0.05)
            for _ in range(3):
                world.show(answer_of([box(0.1), stray]))
        for kept in (world.records, world.events, world.scout.frames, world.depths):
            kept.clear()
        world.tree.__init__()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        sizes = [held() for _ in range(3)]
    finally:
        tracemalloc.stop()
    assert sizes[2] - sizes[1] < 50_000


def test_frames_that_are_seconds_apart_continue_one_event():
    world = World(map_frame='', scout_rate=0.4)
    for step in range(6):
        world.wait(2.3)
        world.show(answer_of([box(0.5 + 0.02 * step)], lead=1))
    assert len(world.events) == 1


def test_a_trigger_raises_an_event_for_each_thing_at_once():
    world = World(map_frame='')
    world.show(replace(answer_of([box(0.2), box(0.7)], lead=0.3), lead=None))
    assert len(world.events) == 2


def test_weak_frames_from_long_ago_do_not_count():
    world = World(map_frame='')
    for _ in range(3):
        world.show(answer_of([box(0.5)], lead=0.3))
    world.wait(3600)
    world.show(answer_of([box(0.5)], lead=0.3))
    assert not world.events


def test_events_that_end_together_all_leave_their_last_record(tmp_path, monkeypatch):
    world = World(map_frame='')
    evidence = world.schedule.context.evidence = Evidence()
    evidence.configure(EvidenceFolder(tmp_path, 'node'), 100)
    for best in range(40):
        sides = [0.05 if n == best else 0.04 for n in range(40)]
        boxes = [box(0.1 + n % 8 / 10, 0.1 + n // 8 / 10, side) for n, side in enumerate(sides)]
        world.show(answer_of(boxes))
        evidence.wait()
    gate = threading.Event()
    monkeypatch.setattr(pictures, 'to_jpeg', lambda rgb: gate.wait() and b'jpeg')
    world.schedule.deactivate('Over.')
    gate.set()
    evidence.wait()
    assert (len(world.ended), evidence.take_loss()) == (40, '')


def test_one_that_has_left_by_the_side_is_not_the_next_that_passes_there():
    world = World(map_frame='')
    for x in (0.5, 0.6, 0.75, 0.95, None, 0.8, 0.85):
        world.show(answer_of([box(x)] if x else []))
    assert len({event['id'] for event in world.events}) == 2


def test_a_jerk_of_the_camera_starts_no_second_event():
    world = World(map_frame='')
    for x in [0.3] * 3 + [0.75] * 3:
        world.show(answer_of([box(x)]))
    assert len(world.events) == 1


def test_a_likelier_box_without_an_event_does_not_borrow_anothers():
    boxes = (FoundBox(box(0.2), 0.9), FoundBox(box(0.7), 0.8, event='a'))
    entry = CheckAnswer('yes', boxes=boxes, event='a')
    assert [each.event for each in found_boxes(entry)] == [None, 'a']


def test_a_thing_that_comes_in_quickly_over_the_edge_is_one_event():
    world = World(map_frame='')
    for each in ((0.24, 0.9, 0.39, 1.0), (0.25, 0.35, 0.47, 1.0), (0.28, 0.3, 0.5, 0.98)):
        for _ in range(1 + 3 * (each[3] < 1)):
            world.show(answer_of([each]))
    assert len(world.events) == 1
