"""Each expected figure is worked out by hand from the row of answers above it."""

from dataclasses import asdict

import pytest

from support.pictures import settings_of
from support.rig import FakeModel
from vlm_genai_ros.core.record import FoundBox, Record
from vlm_genai_ros.offline.evaluation.flaws import is_stuck
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import Truth
from vlm_genai_ros.offline.replay.estimate import Timed, simulate

WORDS = {'y': 'yes', 'n': 'no', '?': 'unknown'}


def score(tracks):
    return asdict(Scored(tracks).figures)


def track_of(answers, *ranges):
    track = Track(
        's', Truth([Label(a, b, 'c', WORDS[w]) for a, b, w in ranges], range(len(answers)))
    )
    event = None
    for time, letter in enumerate(answers):
        word = WORDS[letter]
        # Each row of yes answers is one alert.
        event = (event or f'at {time}') if letter == 'y' else None
        truth = track.labels.of([time])
        track.replayed.append(Observation([time], word, word, time, truth, event=event))
    return track


def test_every_figure():
    #                 nnnnn-yyyy-nnn-yy
    track = track_of('nyynnyn?yyyyn?nnn', (0, 4, 'n'), (6, 9, 'y'), (11, 13, 'n'), (15, 16, 'y'))
    figures = score([track])
    assert figures.pop('missed_events') == [{'source': 's', 'start': 15, 'end': 16}]
    assert figures['confusion'] == {
        'yes': {'yes': 2, 'no': 3, 'unknown': 1},
        'no': {'yes': 3, 'no': 4, 'unknown': 1},
    }
    expected = {
        'f1': 4 / 11,
        'always_no_accuracy': 8 / 14,
        'seconds_labelled_no': 6,
        'chunks': 14,
        'accuracy': 6 / 14,
        'precision': 2 / 5,
        'recall': 2 / 6,
        'unknown_rate': 2 / 14,
        'always_yes_accuracy': 6 / 14,
        'events': 2,
        'event_recall': 1 / 2,
        'time_to_detect_s': 2,
        'false_alarms': 2,
        'false_alarms_per_hour': 2 / 6 * 3600,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ('answers', 'found', 'merged', 'repeated', 'delay'),
    [
        # yyy-n-yyy are the labels.
        ('yyynnnyyy', 2, 0, 0, 0),
        ('yyyyyyyyy', 1, 1, 0, 0),
        ('yyyyyyyny', 2, 0, 0, 1),
        ('ynyyyyyyy', 2, 0, 0, 0),
        ('ynynnnnnn', 1, 0, 1, 0),
    ],
)
def test_one_alert_finds_one_event(answers, found, merged, repeated, delay):
    figures = score([track_of(answers, (0, 2, 'y'), (4, 4, 'n'), (6, 8, 'y'))])
    assert figures['event_recall'] == found / 2
    assert figures['merged_events'] == merged
    assert figures['repeated_alerts'] == repeated
    assert figures['time_to_detect_s'] == delay


def test_the_no_answers_before_a_wrong_alert_ends_do_not_make_it_right():
    track = track_of('nynnn', (0, 4, 'n'))
    for observation in track.replayed[2:4]:
        observation.event = track.replayed[1].event
    figures = score([track])
    assert (figures['alerts'], figures['wrong_alerts'], figures['false_alarms']) == (1, 1, 1)


def test_events_that_merge_over_a_flicker_in_the_labels_are_not_stuck():
    ranges = [(0, 1, 'y'), (2, 2, 'n'), (3, 4, 'y'), (5, 5, 'n'), (6, 7, 'y'), (8, 15, 'n')]
    figures = Scored([track_of('y' * 8 + 'n' * 8, *ranges)]).figures
    assert figures.merged_events == 2 and not is_stuck(figures)
    assert is_stuck(Scored([track_of('y' * 16, *ranges)]).figures)


def test_nothing_to_count_is_null():
    figures = score([track_of('nnn', (0, 2, 'n'))])
    assert [figures[k] for k in ('precision', 'recall', 'event_recall', 'time_to_detect_s')] == [
        None
    ] * 4
    assert score([track_of('y', (0, 0, 'y'))])['false_alarms_per_hour'] is None


def test_a_live_node_alone_can_be_scored():
    track = Track(
        's',
        Truth([Label(1, 4, 'c', 'yes')], range(10)),
        live=[Observation([2], 'yes', 'yes', 3.5, event='first')],
    )
    assert score([track])['live']['time_to_detect_s'] == 2.5


def test_a_chunk_across_a_boundary_is_not_scored():
    track = track_of('', (0, 2, 'n'), (2, 4, 'y'), (5, 6, 'y'))
    chunks = ([0, 1], [1, 3], [2], [4, 4.5], [4, 5])
    assert [track.labels.of(times) for times in chunks] == ['no', None, None, None, 'yes']


@pytest.mark.parametrize(
    ('workers', 'expected'),
    [
        (1, [(0, 2.5), (2, 3), (4, 3.5), (6, 4)]),
        (2, [(0, 2.5), (1, 2.5), (2, 3), (3, 3), (4, 3.5), (5, 3.5), (6, 4)]),
    ],
)
def test_the_live_estimate_drops_as_the_node_does(workers, expected):
    chunks = [Timed('', [time], time, 2.5, Record()) for time in range(7)]
    settings = settings_of(http_concurrency=workers)
    answered = simulate(chunks, settings, FakeModel(settings))
    assert [(chunk.arrival, chunk.seconds) for chunk in answered] == expected


def test_the_alert_for_a_second_thing_is_counted_and_is_no_repeat():
    track = track_of('yyyy', (0, 3, 'y'))
    for observation, events in zip(track.replayed, ('a', 'ab', 'bc', 'b'), strict=True):
        observation.event = events[0]
        observation.boxes = [FoundBox((0, 0, 1, 1), 0.9, event=event) for event in events]
    figures = score([track])
    assert (figures['alerts'], figures['repeated_alerts'], figures['wrong_alerts']) == (3, 0, 0)
