"""The change gate, through the schedule."""

import numpy as np
import pytest

from support.rig import CHECK, Rig
from vlm_genai_ros.pipeline.answering.backend import Reply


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
