"""A camera that is covered, stops or freezes."""

import numpy as np
import pytest

from support.pictures import solid
from support.rig import CHECK, Rig
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.pipeline.health.diagnosis import camera_health


def live(number):
    """A picture with a sensor's noise."""
    rgb = solid('red')
    rgb[0, 0, 0] = number
    return rgb


def health(rig):
    return camera_health(rig.schedule.conditions()[''], '', '')


def test_a_covered_lens_is_unknown_and_still_gets_its_caption():
    rig = Rig(**CHECK)
    rig.look()
    record = rig.look(np.zeros((48, 64, 3), np.uint8))
    entry = record['checks']['c']
    assert (entry['state'], entry['blind'], record['result']) == ('unknown', 'dark', 'Yes')
    assert health(rig) == (Level.ERROR, entry['error'])
    assert (rig.look()['checks']['c']['state'], health(rig)[0]) == ('yes', Level.OK)


@pytest.mark.parametrize(
    ('step', 'values', 'lasts'), [(0, {}, 2.5), (3.9, {}, 12), (0, {'checks__c__timeout': 20}, 20)]
)
def test_a_camera_that_stops_is_judged_by_its_own_pace(step, values, lasts):
    rig = Rig(**CHECK, **values)
    for number in range(5):
        rig.wait(step)
        rig.look(live(number))
    rig.wait(lasts - 0.3)
    assert rig.states == ['unknown', 'yes']
    rig.wait(0.4)
    assert rig.states[-1] == 'unknown'


def test_an_answer_that_comes_after_the_camera_has_stopped_does_not_count():
    rig = Rig(**CHECK)
    for number in range(5):
        rig.push(pixels=live(number))
    rig.model.meanwhile = [lambda: rig.wait(4)]
    rig.schedule.work()
    assert (rig.records[-1]['checks']['c']['answer'], rig.states) == ('yes', ['unknown'])


@pytest.mark.parametrize(
    ('changes', 'simulated', 'state', 'level'),
    [
        (8, False, 'unknown', Level.ERROR),
        (8, True, 'yes', Level.WARN),
        (1, False, 'yes', Level.WARN),
    ],
)
def test_only_a_camera_that_was_live_can_freeze(changes, simulated, state, level):
    rig = Rig(**CHECK, use_sim_time=simulated, change_threshold=0.1)
    for number in [*range(changes), *[changes] * 35]:
        entry = rig.look(live(number))['checks']['c']
    assert (entry['state'], health(rig)[0]) == (state, level)
    assert 'repeats one picture' in health(rig)[1]
    assert rig.look(live(99))['checks']['c']['state'] == 'yes'
