"""Checks that wait for a detector."""

import numpy as np
import pytest

from support.drives import detections
from support.pictures import settings_of
from support.recordings import START, coloured, write_bag
from support.rig import CHECK, Rig
from vlm_genai_ros import InputError, Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.geometry import Detected, Detections
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.looks import held_frames

GATED = {**CHECK, 'checks__c__when_topic': '/people', 'checks__c__when_classes': ['person']}


def detect(rig, seconds, *classes):
    rig.schedule.detect(
        '/people', Detections(round(seconds * SECOND), '', tuple(map(Detected, classes)))
    )
    rig.schedule.work()


def test_the_model_gets_the_very_frame_that_a_late_detection_names():
    rig = Rig(**GATED, prompt='')
    for second, colour in enumerate(('red', 'green', 'blue'), 1):
        rig.push(second, colour)
        rig.schedule.work()
    assert not rig.model.requests
    detect(rig, 2, 'Person', 'dog')
    ((picture,),) = (request.pictures for request in rig.model.requests)
    assert (picture.rgb[0, 0].argmax(), rig.records[-1]['timestamp']) == (1, 2 * SECOND)
    detect(rig, 3, 'dog')
    entry = rig.records[-1]['checks']['c']
    assert (entry['state'], entry['error']) == (
        'unknown',
        'The detector on /people reports no person.',
    )
    assert (len(rig.model.requests), rig.records[-1]['status']) == (1, 'ok')


def test_other_checks_go_on_and_a_silent_detector_shows():
    rig = Rig(**GATED | {'check_names': ['c', 'd']}, checks__d__question='D?', prompt='')
    for _ in range(35):
        rig.look()
    assert {request.prompt[:2] for request in rig.model.requests} == {'D?'}
    assert rig.schedule.conditions()[''].detector_problems == {
        '/people': 'The detector on /people is silent.'
    }
    detect(rig, rig.now)
    assert not rig.schedule.conditions()[''].detector_problems


def test_frames_beyond_the_buffer_are_never_mistaken_for_others(monkeypatch):
    monkeypatch.setattr(held_frames, 'MAX_BYTES', 30_000)
    rig = Rig(**GATED, prompt='')
    for tenth in range(10, 20):
        rig.push(tenth / 10)
    detect(rig, 1, 'person')
    assert not rig.model.requests


def test_from_a_bag(server, tmp_path):
    frames = coloured('rgrg')
    # Each detection is recorded after the next frame.
    late = [
        (
            '/people',
            START + i * SECOND,
            detections(START + i * SECOND, *['person'] * (i in (1, 2))),
        )
        for i in range(4)
    ]
    bag = write_bag(
        tmp_path / 'bag', [*frames[:2], late[0], frames[2], late[1], frames[3], *late[2:]]
    )
    check = {'question': 'Is it red?', 'when_topic': '/people', 'when_classes': ['person']}
    values = {'check_names': ['c'], 'checks': {'c': check}, **server.parameters}
    records = list(Vlm(**values).replay(bag))
    assert [r['checks']['c']['answer'] for r in records] == ['unknown', 'no', 'yes', 'unknown']
    assert server.count == 2
    with pytest.raises(InputError, match='is sensor_msgs/msg/Image'):
        Vlm(values, checks={'c': {'when_topic': '/camera/image'}}).replay(bag)


def test_a_single_frame_is_asked_about_only_if_its_detector_saw_something(
    connect, server, tmp_path
):
    said = {0: ['dog'], 1: ['person'], 3: ['person']}
    messages = [
        ('/people', START + second * SECOND, detections(START + second * SECOND, *classes))
        for second, classes in said.items()
    ]
    bag = write_bag(tmp_path / 'bag', [*coloured('rrrr'), *messages])
    recording = Recording(str(bag), settings_of(**{**GATED, 'checks__c__question': 'Is it red?'}))
    wanted = {entry: ['c'] for entry, _ in recording.read()}
    answers = [r.answers['c'] for _, r in answer_frames(wanted, connect(), obey_detectors=True)]
    assert [each.answer for each in answers] == ['unknown', 'yes', 'unknown', 'yes']
    assert [bool(each.undetected) for each in answers] == [True, False, True, False]
    assert server.count == 2


def test_a_model_that_reasons_first_is_found_out_only_once():
    rig = Rig(**GATED, prompt='')
    thought = Reply('<think>Red.</think>Yes')
    rig.model.replies = [Reply('<think>', finish_reason='length'), thought, thought]
    for second in (1, 2):
        rig.push(second)
        detect(rig, second, 'person')
    assert [r.generation['max_new_tokens'] for r in rig.model.requests] == [1, 100, 100]


def watch(rig, seconds, sees, offset=0):
    """Run a 10 Hz camera and its detector, which `sees` the classes of each frame's number."""
    for number in range(seconds * 10):
        rig.push()
        detect(rig, rig.now + offset, *sees(number))
        rig.schedule.work()
        rig.schedule.tick()


def starts(rig):
    return sum(event['phase'] == 'start' for event in rig.events)


@pytest.mark.parametrize('frame_rate', [0, 0.1])
def test_five_people_who_pass_are_five_events(frame_rate):
    rig = Rig(**GATED, prompt='', frame_rate=frame_rate)
    watch(rig, 25, lambda number: ['person'] * (number % 50 < 15))
    assert (starts(rig), len(rig.events)) == (5, 10)
    assert 'no' not in rig.states


def test_a_detector_that_falls_silent_has_not_seen_that_the_person_left():
    rig = Rig(**GATED, prompt='')
    watch(rig, 1, lambda number: ['person'])
    for _ in range(65):
        rig.look()
        rig.schedule.tick()
    assert (rig.states[-1], len(rig.events)) == ('unknown', 1)


def test_a_frame_that_the_detector_misses_changes_nothing():
    rig = Rig(**GATED, prompt='', frame_rate=0.1)
    watch(rig, 59, lambda number: ['person'] * (number % 20 != 19))
    assert (rig.states, starts(rig), len(rig.model.requests)) == (['unknown', 'yes'], 1, 6)


@pytest.mark.parametrize(('offset', 'asked'), [(8e-7, 20), (-8e-7, 20), (0.004, 19), (0.05, 0)])
def test_a_detection_goes_to_the_nearest_frame_if_that_is_near(offset, asked):
    rig = Rig(**GATED, prompt='')
    watch(rig, 2, lambda number: ['person'], offset)
    assert len(rig.model.requests) == asked


def test_numbered_classes_are_named_and_never_count_as_an_empty_room():
    rig = Rig(**GATED, prompt='')
    watch(rig, 1, lambda number: ['0', '56'] * (number == 2))
    condition = rig.schedule.conditions()['']
    assert 'classes such as 0, 56' in condition.detector_problems['/people']
    assert condition.detector_classes == {'/people': {'0', '56'}}
    assert 'classes such as 0, 56' in rig.records[-1]['checks']['c']['error']


def test_each_silent_detector_is_named():
    other = {'checks__d__question': 'D?', 'checks__d__when_topic': '/cars'}
    third = {'checks__e__question': 'E?', 'checks__e__when_topic': '/dogs'}
    rig = Rig(**GATED | {'check_names': ['c', 'd', 'e']}, **other, **third, prompt='')
    watch(rig, 4, lambda number: [])
    assert set(rig.schedule.conditions()[''].detector_problems) == {'/cars', '/dogs'}


@pytest.mark.parametrize('seconds', [1.5, 2.4])
@pytest.mark.parametrize(('away', 'events'), [(30, 5), (8, 1)])
def test_events_do_not_depend_on_how_busy_the_model_is(seconds, away, events):
    rig, task, done_at = Rig(**GATED), None, 0
    for number in range(350):
        rig.push()
        classes = frozenset(['person'] * (number < 250 and number % 50 < 50 - away))
        rig.schedule.detect(
            '/people', Detections(round(rig.now * SECOND), '', tuple(map(Detected, classes)))
        )
        rig.schedule.tick()
        if task and rig.now >= done_at:
            task = rig.schedule.finish(task, task.run())
        if not task and (task := rig.schedule.start(rig.model)):
            is_free = task.job.look.known and not task.job.look.camera.prompt
            done_at = rig.now + (0 if is_free else seconds)
    assert starts(rig) == events


def test_an_empty_report_about_a_covered_lens_is_blind():
    rig = Rig(**GATED, prompt='')
    rig.push(1, np.zeros((48, 64, 3), np.uint8))
    detect(rig, 1)
    assert rig.records[-1]['checks']['c']['blind'] == 'dark'


def test_stamps_that_are_near_a_frame_by_chance_are_not_trusted():
    rig, random = Rig(**GATED, prompt=''), np.random.default_rng(0)
    for _ in range(100):
        rig.push()
        detect(rig, rig.now - random.uniform(0, 0.1), 'person')
    assert len(rig.model.requests) <= 1
    assert 'the stamp of no frame' in rig.schedule.conditions()[''].detector_problems['/people']
