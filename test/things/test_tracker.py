"""States and events, through the schedule."""

import gc
import tracemalloc

import pytest

from support.rig import CHECK, Rig
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import CheckAnswer, log_odds
from vlm_genai_ros.pipeline.answering.scout import ScoutResult

TAUGHT = {**CHECK, 'prompt': '', 'checks__c__taught': 'c', 'checks__c__second_opinion': False}


def see(rig, *chances):
    """Let the scout give these probabilities, five a second. None is a failure."""
    times = []
    for chance in chances:
        entry = CheckAnswer('unknown', error='Failed.')
        if chance is not None:
            answer, lead = ('yes' if chance >= 0.5 else 'no'), abs(log_odds(chance))
            entry = CheckAnswer(answer, chance, box=(0.1, 0.1, chance, 1), taught='t', lead=lead)
        times.append(rig.scout_sees(ScoutResult({'c': entry})))
        rig.schedule.tick()
    return times


def phases(rig):
    return [event['phase'] for event in rig.events]


def test_a_clear_answer_changes_the_state_at_once_and_a_weak_one_needs_support():
    rig = Rig(**TAUGHT)
    see(rig, 0.01, 0.6, 0.4, 0.6, 0.6, 0.01, 0.99, 0.4, 0.99, 0.45, 0.45, 0.45, 0.45, None)
    states = ''.join(record['checks']['c']['state'][0] for record in rig.records)
    assert states == 'nnnnnnyyyyyynu'


def test_confirm_means_answers_in_a_row_however_clear():
    rig = Rig(**TAUGHT, checks__c__confirm=2)
    see(rig, 0.99, 0.51, 0.01, 0.49)
    assert ''.join(record['checks']['c']['state'][0] for record in rig.records) == 'uyyn'


def test_one_event_outlasts_doubts_and_ends_with_its_best_frame():
    rig = Rig(**TAUGHT)
    times = see(rig, 0.01, 0.9, 0.01, 0.01, 0.97, None, 0.4, 0.95, *[0.01] * 12)
    start, end = rig.events
    assert (start['phase'], start['id'], 'end' in start) == ('start', end['id'], False)
    stamps = [round(end[key] / SECOND, 2) for key in ('start', 'timestamp', 'end')]
    assert stamps == [times[1], times[4], times[7]]
    assert (end['probability'], end['box'][2]) == (0.97, 0.97)
    ids = [record['checks']['c'].get('event') for record in rig.records]
    assert ids[0] is ids[-1] is None and set(ids[1:9]) == {start['id']}
    see(rig, 0.99)
    assert rig.events[2]['id'] != start['id']


def test_a_short_outage_starts_no_second_event_and_a_dead_camera_ends_it():
    rig = Rig(**TAUGHT)
    see(rig, *[0.99] * 5)
    rig.wait(3.5)
    see(rig, 0.99, 0.99)
    assert (phases(rig), 'unknown' in rig.states[1:]) == (['start'], True)
    for _ in range(30):
        rig.wait(1)
    assert phases(rig) == ['start', 'end']


@pytest.mark.parametrize(
    'ending',
    [
        lambda rig: rig.push(stamp=1),
        lambda rig: rig.set(**{'checks.c.question': 'Other?'}),
        lambda rig: rig.set(check_names=[], prompt='P'),
        lambda rig: rig.schedule.deactivate('Shutting down.'),
    ],
)
def test_a_rewind_a_changed_check_and_a_shutdown_end_it(ending):
    see(rig := Rig(**TAUGHT), 0.99, 0.99)
    ending(rig)
    assert phases(rig) == ['start', 'end']


def test_memory_stays_flat_over_a_long_event():
    def grown(frames):
        for _ in range(frames):
            see(rig, 0.99)
            rig.records.clear()
            rig.scout.frames.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    rig = Rig(**TAUGHT)
    tracemalloc.start()
    try:
        before, after = grown(400), grown(1600)
    finally:
        tracemalloc.stop()
    assert after - before < 30_000 and phases(rig) == ['start']
