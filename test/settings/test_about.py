"""Which `about` is refused, and when."""

import pytest

from vlm_genai_ros import InputError, Vlm
from vlm_genai_ros.settings.configuration import at_startup, changed

GOOD = {
    'check_names': ['person', 'door', 'helmet'],
    'checks.person.when_topic': '/d',
    'checks.door.question': 'Is the door open?',
    'checks.helmet.question': 'A helmet?',
    'checks.helmet.about': 'person',
}


@pytest.mark.parametrize(
    ('values', 'message'),
    [
        ({'checks.helmet.about': 'persn'}, 'not in check_names. Did you mean .?person'),
        ({'checks.helmet.about': 'door'}, 'door, which gives no boxes. Teach it'),
        ({'checks.helmet.about': 'helmet'}, 'circle: helmet is about helmet'),
        ({'checks.door.about': 'helmet', 'checks.helmet.about': 'door'}, 'goes in a circle'),
        ({'checks.door.about': 'person', 'checks.door.catch': True}, 'cannot go with'),
    ],
)
def test_it_is_refused_at_the_start_and_while_running(values, message):
    with pytest.raises(InputError, match=message):
        at_startup(GOOD | values)
    with pytest.raises(InputError, match=message):
        changed(at_startup(GOOD), values)


def test_a_dump_loads_in_the_order_of_its_names():
    settings = at_startup({'prompt': 'P'})
    for name in sorted(GOOD):
        settings = changed(settings, {name: GOOD[name]})
    assert settings.checks == at_startup(GOOD).checks


def test_it_runs_only_on_the_cameras_of_the_other_check():
    values = GOOD | {'camera_names': ['front', 'rear'], 'checks.person.cameras': ['rear']}
    cameras = at_startup(values).active_cameras()
    assert ['helmet' in camera.checks for camera in cameras.values()] == [False, True]
    with pytest.raises(InputError, match='none of its cameras'):
        at_startup(values | {'checks.helmet.cameras': ['front']})


def test_a_check_that_is_still_to_be_taught_can_be_opened_but_not_run():
    vlm = Vlm(GOOD | {'checks.helmet.about': 'door'})
    with pytest.raises(InputError, match='gives no boxes'):
        vlm.events('sample:slideshow')
