"""The schedule under real threads. Each test waits on events, with deadlines."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from support.rig import CHECK, Rig

DEADLINE = 30


@pytest.mark.parametrize(
    'event',
    [
        lambda rig: rig.schedule.deactivate('Stopped.'),
        lambda rig: rig.push(1),
        lambda rig: rig.set(**{'checks.c.question': 'Blue?'}),
    ],
)
def test_nothing_overtakes_a_record_that_is_being_published(event):
    """Or a stale yes would follow the unknown, and stay on the latched topic."""
    inside, go_on = threading.Event(), threading.Event()

    class Held(Rig):
        def on_check(self, camera, name, state):
            if state == 'yes':
                inside.set()
                assert go_on.wait(DEADLINE)
            super().on_check(camera, name, state)

    rig = Held(**CHECK)
    with ThreadPoolExecutor(2) as pool:
        looking = pool.submit(rig.look)
        assert inside.wait(DEADLINE)
        interrupting = pool.submit(event, rig)
        # With the lock, this always times out. A slow machine can only hide a fault.
        wait([interrupting], 0.3)
        go_on.set()
        for each in (looking, interrupting):
            each.result(DEADLINE)
    assert rig.states == ['unknown', 'yes', 'unknown']


def test_frames_are_taken_while_the_model_is_busy():
    inside, go_on = threading.Event(), threading.Event()
    rig = Rig()
    rig.model.meanwhile = [lambda: (inside.set(), go_on.wait(DEADLINE))]
    with ThreadPoolExecutor(2) as pool:
        looking = pool.submit(rig.look)
        assert inside.wait(DEADLINE)
        pool.submit(rig.push).result(DEADLINE / 2)
        assert not looking.done()
        go_on.set()
    assert rig.counts()['frames_received'] == 2
