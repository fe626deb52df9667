"""Taught checks, with a scripted scout."""

import pytest

from support.rig import CHECK, Rig
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.health.diagnosis import scout_health
from vlm_genai_ros.pipeline.looks import scout_picks

TAUGHT = {**CHECK, 'checks__c__taught': 'c.taught', 'prompt': ''}
YES, NO = (ScoutResult({'c': CheckAnswer(a, p)}) for a, p in (('yes', 0.9), ('no', 0.1)))
DOUBT = ScoutResult({'c': CheckAnswer('unknown', 0.5, doubt='unsure')})


@pytest.fixture(autouse=True)
def _no_comparisons(monkeypatch):
    monkeypatch.setattr(scout_picks, 'AUDITED_SHARE', 0)


def test_the_scout_answers_every_frame_in_records_of_its_own(valid):
    rig = Rig(**{**TAUGHT, 'prompt': 'P'})
    for result in (NO, YES, NO):
        rig.scout_sees(result)
        rig.schedule.work()
    own = [valid(r) for r in rig.records if r.get('by') == 'scout']
    assert [(r['sequence'], r['checks']['c']['state']) for r in own] == [
        (1, 'no'),
        (2, 'yes'),
        (3, 'no'),
    ]
    assert [request.prompt for request in rig.model.requests] == ['P'] * 3


def test_the_scout_drops_and_never_queues():
    rig, times = Rig(**TAUGHT, scout_rate=100), []

    def busy():
        for _ in range(3):
            rig.push()
            rig.schedule.work_scout()
        times.append(round(rig.now, 2))
        return NO

    rig.scout_sees(busy)
    rig.scout.script.append(YES)
    for _ in range(3):
        rig.schedule.work_scout()
    assert [r['timestamp_seconds'] for r in rig.records][1:] == times
    counts = rig.schedule.conditions()[''].counts
    assert (counts.scout_frames, counts.scout_seen, counts.scout_dropped) == (4, 2, 2)


def test_scout_rate_samples_by_stamp_and_cameras_take_turns():
    rig = Rig(**TAUGHT, scout_rate=0.5, camera_names=['a', 'b'])
    rig.scout.script = [NO] * 9
    for _ in range(30):
        rig.push(camera='a')
        rig.push(camera='b')
        rig.schedule.work_scout()
    assert ''.join(record['camera'] for record in rig.records) == 'ababab'


def test_the_model_decides_a_doubt(valid):
    rig = Rig(**TAUGHT)
    rig.scout_sees(NO)
    doubted = rig.scout_sees(DOUBT)
    assert valid(rig.records[-1])['checks']['c']['state'] == 'no'
    rig.schedule.work()
    assert (rig.records[-1]['timestamp_seconds'], rig.states[-1]) == (doubted, 'yes')
    assert 'by' not in valid(rig.records[-1])


def test_doubt_gives_the_old_state_no_support():
    rig = Rig(**TAUGHT, checks__c__timeout=1)
    rig.scout_sees(NO)
    for _ in range(5):
        rig.scout_sees(DOUBT)
        rig.schedule.tick()
    assert rig.states == ['unknown', 'no', 'unknown']


@pytest.mark.parametrize('reply', [Reply('Yes'), Reply('')])
@pytest.mark.parametrize(('newer', 'state'), [(NO, 'no'), (lambda: 1 / 0, 'unknown')])
def test_a_late_answer_or_failure_never_overrides_a_newer_frame(reply, newer, state):
    rig = Rig(**TAUGHT)
    rig.scout_sees(DOUBT)
    rig.model.meanwhile, rig.model.replies = [lambda: rig.scout_sees(newer)], [reply] * 2
    rig.schedule.work()
    assert 'by' not in rig.records[-1]
    assert rig.states[-1] == rig.records[-1]['checks']['c']['state'] == state


def test_a_late_answer_does_not_override_the_scout_once_the_check_is_no_longer_taught():
    rig = Rig(**TAUGHT)
    rig.scout_sees(DOUBT)
    rig.model.meanwhile = [lambda: (rig.scout_sees(NO), rig.set(**{'checks.c.taught': ''}))]
    rig.schedule.work()
    assert rig.states == ['unknown', 'no']


def test_a_doubt_that_a_newer_frame_settles_costs_no_look():
    rig = Rig(**TAUGHT)
    rig.scout_sees(DOUBT)
    rig.scout_sees(NO)
    rig.schedule.work()
    assert not rig.model.requests


def test_frame_rate_bounds_second_opinions():
    rig = Rig(**TAUGHT, frame_rate=1)
    for _ in range(15):
        rig.scout_sees(DOUBT)
        rig.schedule.work()
    assert len(rig.model.requests) == 3


def test_comparisons_change_no_state_and_warn_when_the_model_disagrees(monkeypatch):
    monkeypatch.setattr(scout_picks, 'AUDITED_SHARE', 1)
    rig = Rig(**TAUGHT)

    def level_after(result):
        for _ in range(10):
            rig.scout_sees(result)
            rig.schedule.work()
        return scout_health(
            rig.schedule.conditions()[''].counts, rig.schedule.conditions()[''].agreements
        )[0]

    assert (level_after(YES), level_after(NO)) == (Level.OK, Level.WARN)
    assert rig.states == ['unknown', 'yes', 'no']
    rig.set(**{'checks.c.second_opinion': False})
    asked = len(rig.model.requests)
    assert (level_after(NO), len(rig.model.requests)) == (Level.OK, asked)


@pytest.mark.parametrize(
    'event',
    [
        lambda rig: rig.schedule.deactivate('Stopped.'),
        lambda rig: rig.push(1),
        lambda rig: rig.set(**{'checks.c.taught': 'other.taught'}),
        lambda rig: rig.set(camera_names=['other']),
    ],
)
def test_no_late_scout_result_after_an_interruption(event):
    rig = Rig(**TAUGHT)
    rig.scout_sees(lambda: (event(rig), NO)[1])
    assert (rig.records, set(rig.states)) == ([], {'unknown'})


def test_a_failing_scout_gives_unknown_and_never_no():
    rig = Rig(**TAUGHT)
    rig.scout_sees(NO)
    rig.scout_sees(lambda: 1 / 0)
    assert rig.states == ['unknown', 'no', 'unknown']
    assert 'The scout failed' in scout_health(rig.schedule.conditions()[''].counts, {})[1]


@pytest.mark.parametrize(('result', 'answer', 'by'), [(NO, 'no', 'scout'), (DOUBT, 'yes', None)])
def test_a_trigger_asks_the_scout_first(result, answer, by, valid):
    rig = Rig(**TAUGHT, periodic=False)
    rig.ask(None)
    rig.scout_sees(result)
    assert not rig.records
    rig.schedule.work()
    entry = valid(rig.answers[0])['checks']['c']
    assert (entry['state'], entry.get('by')) == (answer, by)


def test_the_last_doubt_of_a_camera_that_stops_reaches_the_model():
    rig = Rig(**TAUGHT, frame_rate=0.5)
    for _ in range(2):
        rig.scout_sees(DOUBT)
        rig.schedule.work()
    rig.wait(2.1)
    rig.schedule.work()
    assert len(rig.model.requests) == 2


def test_a_doubt_breaks_a_row_of_the_scouts_answers():
    rig = Rig(**TAUGHT, checks__c__confirm=2)
    for result in (YES, DOUBT, YES):
        rig.scout_sees(result)
    assert rig.states == ['unknown']


def test_one_checks_doubt_does_not_stop_the_comparisons_of_another(monkeypatch):
    monkeypatch.setattr(scout_picks, 'AUDITED_SHARE', 1)
    other = {'checks__d__question': 'Blue?', 'checks__d__taught': 'd.taught'}
    rig = Rig(**{**TAUGHT, 'check_names': ['c', 'd']}, **other)
    rig.scout_sees(ScoutResult({**DOUBT.answers, 'd': YES.answers['c']}))
    rig.schedule.work()
    assert list(rig.records[-1]['checks']) == ['c', 'd']


def test_a_failed_second_opinion_is_forgotten_once_none_is_wanted():
    rig = Rig(**TAUGHT)
    rig.model.replies = [Reply('')] * 2
    rig.scout_sees(DOUBT)
    rig.schedule.work()
    assert rig.schedule.conditions()[''].counts.failure
    rig.set(**{'checks.c.second_opinion': False})
    assert not rig.schedule.conditions()[''].counts.failure
