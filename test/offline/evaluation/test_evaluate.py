"""Whole evaluations. A frame's red and green are two models' probabilities of yes."""

import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from support.recordings import START, coloured, write_bag
from support.server import by_colour, completion, text_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.evaluation.files import run_names

HEADER = 'start,end,check,answer,use\n'
BOTH = {'red': {'model_path': 'red'}, 'green': {'model_path': 'green'}}


def picture(red, green=0.0):
    return np.full((16, 16, 3), (255 * red, 255 * green, 90), np.uint8)


def events(tmp_path, parts):
    """Write a bag and labels: five frames for each part, which are no and yes in turn."""
    frames = [
        ('/image', START + (5 * index + step) * SECOND, picture(*part))
        for index, part in enumerate(parts)
        for step in range(5)
    ]
    rows = (f'{5 * i},{5 * i + 4},c,{"yes" if i % 2 else "no"},\n' for i in range(len(parts)))
    return write_bag(tmp_path / 'bag', frames), HEADER + ''.join(rows)


def folder_of(path, reds):
    path.mkdir()
    for index, red in enumerate(reds):
        Image.fromarray(picture(red)).save(path / f'<{index}>.png')
    return path


def figures(done, run=0):
    return done.scores['runs'][run]['checks']['c']


def top(done):
    """Return the summary's sentences, which the page must begin with."""
    sentences = done.scores['verdict']['sentences']
    box = re.search(r'<div class="verdict.*?</div>', done.report.read_text(), re.DOTALL)[0]
    assert [html.unescape(text) for text in re.findall('<p>(.*)</p>', box)] == sentences
    return sentences


def looks_bad(done):
    return 'class="verdict flawed"' in done.report.read_text()


def test_the_verdict_is_about_the_files_as_given_and_a_threshold_is_advice(evaluated, tmp_path):
    # Red ranks perfectly, and says yes to all. Green misses two events in five.
    done = evaluated(
        *events(
            tmp_path,
            [(0.7, 0.1), (0.9, 0.9), (0.7, 0.1), (0.9, 0.1)] * 4
            + [(0.7, 0.1), (0.9, 0.1), (0.7, 0.1), (0.9, 0.9), (0.7, 0.1), (0.9, 0.9)] * 5,
        ),
        **BOTH,
    )
    red = figures(done)
    assert (red['f1'], red['auc'], red['held_out']['f1']) == (pytest.approx(2 / 3), 1, 1)
    assert (red['threshold'], red['best_threshold']) == (0.5, 0.8)
    assert top(done) == [
        'green is better than red, which sticks on yes for c.',
        'green finds 14 of 23 labelled events and misses 9.',
        'It raises 14 alerts, of which none is wrong.',
    ]
    assert done.scores['verdict']['advice'] == [
        'In red, try checks.c.threshold: 0.8 in place of 0.5. On held-out stretches, F1 is then '
        '1.00, against 0.67 as given.'
    ]
    assert not list(tmp_path.glob('out/*tuned*'))
    page = done.report.read_text()
    assert 'checks.c.threshold: 0.5</code>' in page and 'F1 0.67' in page
    # All the disagreements can be reached.
    assert 'disagree: 160<' in page and page.count('class="disagreement"') == 160
    assert page.count('class="sides"') == 24


def test_a_lead_of_one_long_event_is_no_win(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9)] * 5 + [(0.1, 0.1), (0.9, 0.1)]
    done = evaluated(*events(tmp_path, parts), **BOTH)
    (compared,) = done.scores['comparisons']
    verdict = done.scores['verdict']
    assert compared['interval'][0] < 0 < compared['difference']
    assert (compared['winner'], verdict['better'], verdict['about']) == (None, None, 'red')
    assert top(done)[0] == 'The data cannot tell whether red or green is better.'
    assert re.search(r'red leads green by 0.09 .* Label about \d+ more', verdict['details'][0])


def test_a_clear_lead_wins_whichever_file_comes_first(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 8
    done = evaluated(*events(tmp_path, parts), green=BOTH['green'], red=BOTH['red'])
    assert top(done)[0] == 'red is better than green.'
    assert re.fullmatch(
        r'red leads green by 0.33 in F1 on c \(95% interval \+0.\d\d to \+0.\d\d\)\.',
        done.scores['verdict']['details'][0],
    )


def test_of_three_files_only_those_that_are_level_are_named(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 8
    done = evaluated(*events(tmp_path, parts), **BOTH, twin=BOTH['red'])
    assert top(done)[0] == 'The data cannot tell whether red or twin is better.'
    assert 'red and twin give the same answers' in done.scores['verdict']['details'][1]


@pytest.mark.parametrize(
    ('parts', 'values'),
    [
        ([(0.9,), (0.9,)] * 6, {}),
        ([(0.1,), (0.9,)] * 6, {'checks__c__release': 100}),
    ],
    ids=['it always says yes', 'its alert never ends'],
)
def test_one_alert_through_six_events_finds_one_and_looks_bad(evaluated, tmp_path, parts, values):
    done = evaluated(*events(tmp_path, parts), {'minimums': ['event_recall=0.9']}, a=values)
    own = figures(done)
    assert (own['events'], own['alerts'], own['merged_events']) == (6, 1, 5)
    assert own['event_recall'] == own['live']['event_recall'] == 1 / 6
    assert len(own['missed_events']) == 5 and done.problems

    done = evaluated(tmp_path / 'bag', (tmp_path / 'labels.csv').read_text(), a=values)
    standing, found, alerts = top(done)
    assert standing == 'a is not ready: it sticks on yes for c.'
    assert found.startswith('It finds 1 of 6 labelled events and misses 5 because')
    assert re.search(r'keeps one open on \d+% of the frames labelled no', alerts)
    assert looks_bad(done)


def test_a_stuck_file_loses_to_one_with_the_same_answers(evaluated, tmp_path):
    runs = {'stuck': {'checks__c__release': 100}, 'free': {}}
    done = evaluated(*events(tmp_path, [(0.1,), (0.9,)] * 6), **runs)
    assert figures(done, run=0)['f1'] == figures(done, run=1)['f1']
    assert top(done)[0] == 'free is better than stuck, which sticks on yes for c.'


def test_the_top_counts_wrong_repeated_and_unlabelled_alerts(evaluated, tmp_path):
    reds = [0.9 if time in (5, 15, 25, 35) else 0.1 for time in range(50)]
    frames = [('/image', START + t * SECOND, picture(red)) for t, red in enumerate(reds)]
    labels = HEADER + '0,9,c,no,\n12,28,c,yes,\n42,45,c,yes,'
    done = evaluated(write_bag(tmp_path / 'bag', frames), labels)
    assert top(done)[1:] == [
        'It finds 1 of 2 labelled events and misses 1.',
        'It raises 4 alerts, of which 1 is wrong, 1 is a repeat and 1 is outside the labels.',
    ]


def test_a_difference_of_zero_has_no_sign(evaluated, tmp_path):
    done = evaluated(*events(tmp_path, [(0.1, 0.1), (0.9, 0.9)] * 5), **BOTH)
    page = done.report.read_text()
    assert '<td>0.00<small>' in page
    assert not re.search(r'[+-]0\.00\b', page)


@pytest.mark.parametrize(
    ('parts', 'words'),
    [
        ([(0.1,), (0.9,)] * 8, 'a does better than always giving the same answer.'),
        ([(0.1,), (0.9,)], 'cannot tell whether a does better than always answering no for c'),
        ([(0.9,), (0.1,)] * 8, 'a is not ready: it is no better than always answering no'),
    ],
)
def test_one_run_is_held_against_always_no(evaluated, tmp_path, parts, words):
    done = evaluated(*events(tmp_path, parts))
    assert words in top(done)[0]
    assert figures(done)['always_no_accuracy'] == 0.5


def test_limits_take_the_new_figures_and_the_ends_of_intervals(evaluated, tmp_path):
    limits = {
        'minimums': ['f1=1', 'c:auc=1', 'f1.low=0.9', 'audit_agreement=0.1'],
        'maximums': ['false_alarms_per_hour=1', 'false_alarms_per_hour.high=100'],
    }
    done = evaluated(*events(tmp_path, [(0.1,), (0.9,)]), limits)
    missed = [text.split()[3] for text in done.problems]
    assert missed == ['f1.low', 'audit_agreement', 'false_alarms_per_hour.high']
    assert top(done)[0].startswith('a is not ready: it misses a limit (c has f1.low')
    assert 'in 4 s labelled no' in done.report.read_text()


@pytest.mark.parametrize('rate', [0, 0.3, 2])
def test_single_frames_are_scored_at_any_rate_and_are_no_events(evaluated, server, tmp_path, rate):
    server.respond = by_colour
    bag = write_bag(tmp_path / 'bag', coloured('ggrgggrbgggggrrg', rate=3))
    rows = (
        '0,0,c,no,score\n0.666667,0.666667,c,yes,score\n2.33,2.33,c,yes,\n4.666667,4.666667,d,no,'
    )
    own = {'frame_rate': rate, 'check_names': ['c', 'd'], 'checks__d__question': 'Is it blue?'}
    done = evaluated(bag, HEADER + rows, a=own)
    c, d = done.scores['runs'][0]['checks'].values()
    assert (c['chunks'], c['precision'], c['recall'], d['chunks']) == (3, 1, 0.5, 1)
    assert (c['events'], c['false_alarms_per_hour'], done.warnings) == (0, None, [])
    if rate == 0.3:
        lines = (tmp_path / 'out/a.extra.jsonl').read_text().splitlines()
        asked = [(r['timestamp_seconds'], *r['checks']) for r in map(json.loads, lines)]
        assert asked == [(1000.67, 'c'), (1002.33, 'c'), (1004.67, 'd')]
        assert done.scores['runs'][0]['chunks'] == 2


def test_single_frames_under_longer_chunks_say_what_to_set(evaluated, tmp_path):
    bag = write_bag(tmp_path / 'bag', coloured('ggrr'))
    done = evaluated(bag, HEADER + '1,1,c,no,score', a={'chunk_size': 2})
    assert ['Set chunk_size to 1' in text for text in done.warnings] == [True]


def test_frames_that_are_all_labelled_singly_join_into_events(evaluated, tmp_path):
    rows = (f'{i},{i},c,{answer},\n' for i, answer in enumerate('nyyynnyn'))
    done = evaluated(write_bag(tmp_path / 'bag', coloured('grrrgggg')), HEADER + ''.join(rows))
    assert (figures(done)['events'], figures(done)['event_recall']) == (2, 0.5)


def test_labels_that_teach_are_never_scored(evaluated, tmp_path):
    bag = write_bag(tmp_path / 'bag', coloured('ggrgg'))
    done = evaluated(bag, HEADER + '0,3,c,no,\n2,2,c,yes,teach\n4,4,c,yes,teach')
    assert [figures(done)[k] for k in ('chunks', 'accuracy', 'teaching_chunks')] == [3, 1, 2]
    assert '2 chunks are left out' in done.report.read_text()
    with pytest.raises(InputError, match='marked teach are never scored'):
        evaluated(bag, HEADER + '2,2,c,yes,teach')


def test_a_folder_by_file_names_with_a_damaged_first_picture(evaluated, tmp_path):
    folder = folder_of(tmp_path / 'walk', [0.1, 0.9, 0.1, 0.9])
    (folder / '<0>.png').write_bytes(b'damaged')
    rows = 'file,check,answer\n<1>.png,c,yes\n<2>.png,c,yes\n<3>.png,c,yes\nnope.png,c,no'
    done = evaluated(folder, rows)
    run, page = done.scores['runs'][0], done.report.read_text()
    assert (figures(done)['recall'], figures(done)['events']) == (pytest.approx(2 / 3), 0)
    assert top(done)[1:] == [
        'a finds 2 of 3 frames labelled yes and misses 1.',
        'It reports something on 2 labelled frames, of which none is wrong.',
    ]
    assert re.search('Said no, labelled yes</b><span>walk/&lt;2&gt;.png', page)
    assert "line 5: no source and topic matches 'nope.png'" in done.warnings[0]
    assert (run['lost_frames'], [loss['source'] for loss in run['losses']]) == (1, ['walk'])
    assert ['<0>.png' in text for text in done.problems] == [True]
    assert page.index('Not read whole') < page.index('Do not choose') < page.index('<table')


def test_pictures_as_sources_and_sources_of_one_name(evaluated, tmp_path):
    (tmp_path / 'x').mkdir()
    folders = [folder_of(tmp_path / 'walk', [0.9, 0.1]), folder_of(tmp_path / 'x/walk', [0.1])]
    done = evaluated(sorted(folders[0].iterdir()), 'file,check,answer\n<0>.png,c,yes\n<1>,c,no')
    assert (figures(done)['chunks'], figures(done)['accuracy'], done.warnings) == (2, 1, [])
    done = evaluated(folders, 'source,file,check,answer\nx/walk,<0>.png,c,yes')
    assert (figures(done)['chunks'], figures(done)['accuracy']) == (1, 0)
    assert 'x/walk/&lt;0&gt;.png' in done.report.read_text()


def test_a_bag_that_was_cut_short_fails_at_any_accuracy(evaluated, tmp_path):
    bag, labels = events(tmp_path, [(0.1,), (0.9,)] * 4)
    (file,) = bag.glob('*.mcap')
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    done = evaluated(bag, labels, {'minimums': ['accuracy=0.95']})
    assert figures(done)['accuracy'] == 1
    assert done.scores['runs'][0]['lost_frames'] == 40 - figures(done)['chunks'] > 0
    assert (done.scores['verdict']['better'], done.problems[0][:14]) == (None, 'Not read whole')


def by_letter(body):
    said = by_colour(body)['choices'][0]['message']['content']
    letters = {word: letter for letter, word in re.findall(r'([A-D])\. (\w+)', text_of(body))}
    others = {letter: 0.2 / (len(letters) - 1) for word, letter in letters.items() if word != said}
    return completion(letters[said], top={letters[said]: 0.8, **others})


def test_the_top_names_the_confused_pair_and_a_choice_that_is_never_said(
    evaluated, server, tmp_path
):
    server.respond = by_letter
    lights = ['red', 'green', 'yellow', 'blue'] * 4
    # The yellow light is red to this model.
    bag = write_bag(tmp_path / 'bag', coloured('rrrrrgggggrrrrrbbbbb' * 4))
    rows = (f'{5 * i},{5 * i + 4},c,{light},\n' for i, light in enumerate(lights))
    own = {'checks__c__choices': lights[:4], 'checks__c__threshold': 0.7}
    done = evaluated(bag, HEADER + ''.join(rows), a=own)
    assert top(done)[0] == 'a is not ready: it never says yellow for c.'
    assert top(done)[1].endswith('; it says red on 20 of 20 frames labelled yellow.')
    page = done.report.read_text()
    assert looks_bad(done) and 'class="right">0<' not in page
    assert page.index('Labelled yellow') < page.index('<details')
    # No threshold applies to choices.
    assert 'threshold' not in page


def test_choices_have_a_confusion_matrix(evaluated, server, tmp_path):
    server.respond = by_letter
    bag = write_bag(tmp_path / 'bag', coloured('rrggbbgb'))
    labels = HEADER + '0,1,c,Red,\n2,3,c,green,\n4,7,c,blue,'
    orders = {'a': ['red', 'green', 'blue'], 'b': ['blue', 'red', 'green']}
    done = evaluated(bag, labels, **{k: {'checks__c__choices': v} for k, v in orders.items()})
    own = figures(done)
    assert own['confusion']['blue'] == {'red': 0, 'green': 1, 'blue': 3, 'unknown': 0}
    assert (own['accuracy'], own['events'], own['event_recall']) == (7 / 8, 3, 1)
    assert own['f1'] == pytest.approx((1 + 4 / 5 + 6 / 7) / 3)
    assert own['auc'] == pytest.approx((1 + 11 / 12 + 7 / 8) / 3)
    assert (own['best_threshold'], own['baseline']['answer']) == (None, 'blue')
    assert done.scores['comparisons'][0]['difference'] == pytest.approx(0)
    assert (own['alerts'], own['wrong_alerts']) == (4, 1)
    assert 'Labelled blue' in done.report.read_text()


def test_a_threshold_without_probabilities_gives_one_warning(evaluated, server, tmp_path):
    bag, labels = events(tmp_path, [(0.1,), (0.9,)])
    assert (
        evaluated(bag, labels, a={'checks__c__threshold': 0.99}).scores['runs'][0]['warnings']
        == []
    )
    server.respond = lambda body: completion('Yes')
    done = evaluated(bag, labels, a={'checks__c__threshold': 0.99, 'model_path': 'other'})
    (warning,) = done.scores['runs'][0]['warnings']
    assert (done.report.read_text().count(warning), done.warnings) == (1, [])
    assert 'checks.c.threshold has no effect' in warning
    assert (figures(done)['auc'], figures(done)['best_threshold']) == (None, None)


def test_a_damaged_cache_is_named_and_changes_no_score(evaluated, tmp_path):
    bag, labels = events(tmp_path, [(0.1,), (0.9,)])
    evaluated(bag, labels)
    with (tmp_path / 'out/cache.sqlite').open('r+b') as file:
        file.seek(4096)
        file.write(bytes(4096))
    done = evaluated(bag, labels)
    assert (figures(done)['accuracy'], done.problems) == (1, [])
    assert 'cache.sqlite is damaged' in done.report.read_text()


def test_the_folder_holds_only_the_latest_runs(evaluated, tmp_path):
    bag, labels = events(tmp_path, [(0.1,), (0.9,)] * 2)
    evaluated(bag, labels, old={}, kept={})
    (tmp_path / 'out/notes.jsonl').touch()
    evaluated(bag, labels, {'inputs': [tmp_path / 'out/kept.params.yaml']})
    assert sorted(path.name for path in (tmp_path / 'out').glob('[!.]*')) == [
        *('a.jsonl', 'a.params.yaml', 'cache.sqlite', 'kept.params.yaml'),
        *('notes.jsonl', 'report.html', 'scores.json'),
    ]


def test_time_without_frames_is_not_time_watched(evaluated, tmp_path):
    times = [*range(6), *range(605, 611)]
    frames = [('/image', START + t * SECOND, picture(0.9 if t == 2 else 0.1)) for t in times]
    limit = {'maximums': ['false_alarms_per_hour=10']}
    done = evaluated(write_bag(tmp_path / 'bag', frames), HEADER + '0,610,c,no,', limit)
    assert figures(done)['false_alarms_per_hour'] == 360
    gap, limit = done.problems
    assert 'no frames came' in gap and 'false_alarms_per_hour' in limit


def test_an_alarm_for_a_rare_event_beats_always_no(evaluated, tmp_path):
    # It finds every event, and is less accurate than never raising an alarm.
    reds = [0.9 if t % 30 in (0, 10, 20) else 0.1 for t in range(300)]
    frames = [('/image', START + t * SECOND, picture(red)) for t, red in enumerate(reds)]
    rows = ''.join(f'{t},{t},c,yes,\n{t + 1},{t + 29},c,no,\n' for t in range(0, 300, 30))
    done = evaluated(write_bag(tmp_path / 'bag', frames), HEADER + rows)
    assert figures(done)['accuracy'] < figures(done)['always_no_accuracy']
    assert figures(done)['baseline']['beaten'] is True
    assert top(done)[0] == 'a does better than always giving the same answer.'


def test_a_strangers_report_is_never_replaced(evaluated, server, tmp_path):
    (tmp_path / 'out').mkdir()
    (tmp_path / 'out/report.html').write_text('mine')
    with pytest.raises(InputError, match='did not write'):
        evaluated(*events(tmp_path, [(0.1,), (0.9,)]))
    assert ((tmp_path / 'out/report.html').read_text(), server.count) == ('mine', 0)


# One yes in four is as faint as most of the noes, so the best F1 gives up some recall.
EAGER = [(0.6,), (0.9,), (0.6,), (0.9,), (0.1,), (0.9,), (0.6,), (0.6,)] * 4


@pytest.mark.parametrize(('limit', 'failed'), [('recall=0.95', False), ('precision=0.95', True)])
def test_limits_are_about_the_file_as_given(evaluated, tmp_path, limit, failed):
    done = evaluated(*events(tmp_path, EAGER), {'minimums': [limit]})
    advised = figures(done)['held_out']
    assert advised['recall'] < 0.95 < advised['precision']
    assert bool(done.problems) == failed


@pytest.mark.parametrize('limit', ['held_out.f1=0.5', 'c:best_threshold=0.5'])
def test_a_limit_on_advice_is_refused(evaluated, tmp_path, limit):
    with pytest.raises(InputError, match='about the file as given'):
        evaluated(*events(tmp_path, EAGER), {'minimums': [limit]})


def test_a_loser_that_misses_a_limit_fails_nothing(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 5
    done = evaluated(*events(tmp_path, parts), {'minimums': ['recall=0.9']}, **BOTH)
    assert (done.scores['verdict']['better'], done.problems) == ('red', [])
    assert 'evaluation failed' not in done.report.read_text()


def test_two_runs_that_lose_to_a_constant_answer_both_look_bad(evaluated, tmp_path):
    done = evaluated(*events(tmp_path, [(0.9, 0.8), (0.1, 0.2)] * 8), **BOTH)
    verdict = done.scores['verdict']
    assert verdict['better'] is None and looks_bad(done)
    assert top(done)[0].endswith('and red is no better than always answering no for c.')
    assert verdict['details'][-1] == 'green is no better than always answering no for c.'


def test_a_run_that_lacks_a_labelled_check_cannot_win(evaluated, tmp_path):
    bag, labels = events(tmp_path, [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 8)
    both = {'model_path': 'green', 'check_names': ['c', 'd'], 'checks__d__question': 'Blue?'}
    labels += labels.removeprefix(HEADER).replace(',c,', ',d,')
    verdict = evaluated(bag, labels, lacking={'model_path': 'red'}, whole=both).scores['verdict']
    assert verdict['better'] == 'whole' and 'no answers to score for d' in verdict['details'][-1]


def test_runs_of_one_name_are_told_apart_by_their_folders():
    runs = [('params', Path(f'/x/{name}/out/params.yaml')) for name in ('v1', 'v2', 'v2')]
    assert run_names([*runs, ('default', None)]) == [
        *('v1-out-params', 'v2-out-params', 'v2-out-params-3', 'default')
    ]


@settings(max_examples=12, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([0.1, 0.4, 0.6, 0.7, 0.9]), min_size=8, max_size=14))
def test_the_saved_settings_have_the_figures_that_were_shown(evaluated, tmp_path, reds):
    shutil.rmtree(tmp_path / 'bag', ignore_errors=True)
    parts = [(red - 0.05 + 0.1 * (index % 2),) for index, red in enumerate(reds)]
    bag, labels = events(tmp_path, parts)
    first = evaluated(bag, labels)
    (run,) = first.scores['runs']
    file = tmp_path / 'out' / run['params_file']
    again = Vlm(params_file=file).evaluate(
        bag, labels=tmp_path / 'labels.csv', output=tmp_path / 'again'
    )
    shown = figures(first)
    real = figures(again)
    # This depends on the machine's speed.
    del shown['live'], real['live']
    assert shown == real
    assert f'F1 {real["f1"]:.2f}' in first.report.read_text()
    assert f'is {file}.' in again.report.read_text()
