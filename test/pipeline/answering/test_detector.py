"""A check that a detector answers, with its boxes."""

import numpy as np
import pytest

from support.pictures import settings_of
from support.watch import HEIGHT, PERSON, WIDTH, Watch, person
from vlm_genai_ros.core.geometry import Detected


def watch(**values):
    return Watch(['person'], **values)


def test_each_thing_gets_an_event_with_no_model(valid):
    rig = watch()
    rig.is_busy = True
    rig.show(person(100), person(400), person(250, kind='dog'), seconds=1)
    record = valid(rig.records[-1])
    assert (record['by'], record['checks']['person']['count']) == ('detector', 2)
    assert {box['event'] for box in record['checks']['person']['boxes']} == {
        event['id'] for event in rig.events
    }
    rig.show(seconds=2.4)
    assert sorted(round(event['box'][0] * WIDTH) for event in rig.of('person')) == [70, 370]
    assert [state for _, state in rig.states] == ['unknown', 'yes', 'no']
    assert not rig.model.requests


def test_the_local_model_is_not_loaded_for_it():
    local = {'backend': 'openvino-genai', 'model_path': '', 'http_server_url': '', 'prompt': ''}
    assert settings_of(**local, **PERSON, check_names=['person']).defers_model
    described = {**PERSON, 'checks__person__describe': 'Who?'}
    assert not settings_of(**local, **described, check_names=['person']).defers_model


def test_a_stray_box_and_a_missed_frame_change_nothing():
    rig = watch()
    rig.show(seconds=1)
    rig.show(person(500, score=0.4))
    rig.show(seconds=1)
    assert not rig.events
    rig.show(person(100, score=0.6), seconds=1)
    rig.show()
    rig.show(person(100, score=0.6), seconds=1)
    assert [state for _, state in rig.states] == ['unknown', 'no', 'yes']
    assert len(rig.events) == 1


def test_the_score_and_the_region_choose_the_boxes():
    rig = watch(checks__person__when_score=0.7, checks__person__region=[0.0, 0.0, 0.5, 1.0])
    rig.show(person(60, score=0.69), person(200, score=0.7), person(500), seconds=1)
    assert [event['probability'] for event in rig.events] == [0.7]


def test_a_box_is_in_the_turned_picture():
    rig = watch(rotation=90)
    rig.show(('red', Detected('person', 0.9, (0, 0, WIDTH / 4, HEIGHT / 2))))
    assert rig.events[0]['box'] == [0.5, 0, 1, 0.25]


@pytest.mark.parametrize(
    ('shown', 'cause'),
    [
        ({'pixels': np.zeros((HEIGHT, WIDTH, 3), np.uint8)}, 'The picture is dark'),
        ({'is_reported': False}, 'is silent'),
    ],
)
def test_a_blind_camera_or_a_silent_detector_is_no_no(shown, cause):
    rig = Watch()
    rig.show(seconds=1)
    rig.show(seconds=3.4, **shown)
    assert (rig.state('person'), rig.state('red')) == ('unknown', 'unknown')
    assert cause in rig.records[-1]['checks']['person']['error']


@pytest.mark.parametrize(
    ('detected', 'cause'),
    [
        (Detected('0', 0.9, (10, 10, 90, 90)), 'reports classes such as 0'),
        (Detected('person', 0.9, (0.1, 0.1, 0.6, 0.9)), 'must be in pixels'),
        (Detected('person', 0.9, (float('nan'),) * 4), 'must be in pixels'),
    ],
)
def test_a_detector_that_cannot_be_used_says_why(detected, cause):
    rig = watch()
    rig.show(
        ('red', detected),
        seconds=1,
        pixels=np.arange(WIDTH * HEIGHT * 3, dtype=np.uint8).reshape(HEIGHT, WIDTH, 3),
    )
    assert rig.state('person') == 'unknown'
    assert cause in rig.records[-1]['checks']['person']['error']


def test_a_server_that_is_down_leaves_the_detectors_state():
    rig = Watch()
    rig.respond = lambda request: rig.model.die()
    rig.show(person(100), seconds=2)
    assert [state for name, state in rig.states if name == 'person'] == ['unknown', 'yes']


def test_a_thing_with_two_of_the_classes_is_one_thing():
    rig = watch(checks__person__when_classes=['car', 'truck'])
    rig.show(person(100, kind='truck', score=0.8), person(101, kind='car'), seconds=1)
    assert [event['probability'] for event in rig.events] == [0.95]
