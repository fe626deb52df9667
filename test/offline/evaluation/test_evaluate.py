"""Whole evaluations. A frame's red and green are two models' probabilities of yes."""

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
from vlm_genai_ros.settings.params_file import read_params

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


def test_a_threshold_flips_the_winner(evaluated, tmp_path):
    # Red ranks perfectly, and says yes to all. Green is wrong on every other event.
    done = evaluated(
        *events(
            tmp_path,
            [(0.7, 0.1), (0.9, 0.9), (0.7, 0.1), (0.9, 0.1)] * 4
            + [(0.7, 0.1), (0.9, 0.1), (0.7, 0.1), (0.9, 0.9), (0.7, 0.1), (0.9, 0.9)] * 5,
        ),
        **BOTH,
    )
    red, (compared,) = figures(done), done.scores['comparisons']
    assert (red['f1'], red['auc'], red['held_out']['f1']) == (pytest.approx(2 / 3), 1, 1)
    assert red['best_threshold'] == 0.8
    assert compared['difference'] < 0 < compared['at_best_thresholds']['difference']
    verdict = done.scores['verdict']
    assert (verdict['ship'], verdict['params_file']) == ('red', 'red.tuned.yaml')
    assert read_params(tmp_path / 'out/red.tuned.yaml')['checks.c.threshold'] == '0.8'
    page = done.report.read_text()
    assert page.index(verdict['text']) < page.index('<table')
    # Those of the files to ship, and all of them can be reached.
    assert 'disagree: 45<' in page and page.count('class="disagreement"') == 45
    assert page.count('class="sides"') == 24


def test_a_lead_of_one_long_event_is_no_win(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9)] * 5 + [(0.1, 0.1), (0.9, 0.1)]
    done = evaluated(*events(tmp_path, parts), **BOTH)
    (compared,) = done.scores['comparisons']
    assert compared['interval'][0] < 0 < compared['difference']
    assert (compared['winner'], done.scores['verdict']['ship']) == (None, None)
    verdict = done.scores['verdict']
    assert (verdict['likeliest'], 'too thin' in verdict['text']) == ('red', True)
    assert re.search(r'It leads green on c by 0.09 .* Label about \d+ more', verdict['details'][0])


def test_a_difference_of_zero_has_no_sign(evaluated, tmp_path):
    done = evaluated(*events(tmp_path, [(0.1, 0.1), (0.9, 0.9)] * 5), **BOTH)
    page = done.report.read_text()
    assert '<td>0.00<small>' in page
    assert not re.search(r'[+-]0\.00\b', page)


@pytest.mark.parametrize(
    ('parts', 'words'),
    [
        ([(0.1,), (0.9,)] * 8, 'Ship a (a.params.yaml)'),
        ([(0.1,), (0.9,)], 'looks right, but the data is too thin'),
        ([(0.9,), (0.1,)] * 8, 'Do not ship a yet'),
    ],
)
def test_one_run_is_held_against_always_no(evaluated, tmp_path, parts, words):
    done = evaluated(*events(tmp_path, parts))
    assert words in done.scores['verdict']['text']
    assert figures(done)['always_no_accuracy'] == 0.5


def test_limits_take_the_new_figures_and_the_ends_of_intervals(evaluated, tmp_path):
    limits = {
        'minimums': ['f1=1', 'c:auc=1', 'f1.low=0.9', 'best_threshold=0.1', 'held_out.f1=0.1'],
        'maximums': ['false_alarms_per_hour=1', 'false_alarms_per_hour.high=100'],
    }
    done = evaluated(*events(tmp_path, [(0.1,), (0.9,)]), limits)
    missed = [text.split()[3] for text in done.problems]
    assert missed == ['f1.low', 'best_threshold', 'held_out.f1', 'false_alarms_per_hour.high']
    assert done.scores['verdict']['text'].startswith('Do not ship a yet: it misses a limit')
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
    assert (done.scores['verdict']['ship'], done.problems[0][:14]) == (None, 'Not read whole')


def test_choices_have_a_confusion_matrix(evaluated, server, tmp_path):
    def by_letter(body):
        colour = by_colour(body)
        said = colour['choices'][0]['message']['content']
        letters = {word: letter for letter, word in re.findall(r'([A-C])\. (\w+)', text_of(body))}
        others = {letter: 0.1 for word, letter in letters.items() if word != said}
        return completion(letters[said], top={letters[said]: 0.8, **others})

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
    evaluated(bag, labels, {'inputs': [tmp_path / 'out/kept.tuned.yaml']})
    assert sorted(path.name for path in (tmp_path / 'out').glob('[!.]*')) == [
        *('a.jsonl', 'a.params.yaml', 'a.tuned.yaml', 'cache.sqlite', 'kept.tuned.yaml'),
        *('notes.jsonl', 'report.html', 'scores.json'),
    ]


def test_time_without_frames_is_not_time_watched(evaluated, tmp_path):
    times = [*range(6), *range(605, 611)]
    frames = [('/image', START + t * SECOND, picture(0.9 if t == 2 else 0.1)) for t in times]
    limit = {'maximums': ['false_alarms_per_hour=10']}
    done = evaluated(write_bag(tmp_path / 'bag', frames), HEADER + '0,610,c,no,', limit)
    assert (figures(done)['false_alarms_per_hour'], len(done.problems)) == (360, 1)


def test_an_alarm_for_a_rare_event_beats_always_no(evaluated, tmp_path):
    # It finds every event, and is less accurate than never raising an alarm.
    reds = [0.9 if t % 30 in (0, 10, 20) else 0.1 for t in range(300)]
    frames = [('/image', START + t * SECOND, picture(red)) for t, red in enumerate(reds)]
    rows = ''.join(f'{t},{t},c,yes,\n{t + 1},{t + 29},c,no,\n' for t in range(0, 300, 30))
    done = evaluated(write_bag(tmp_path / 'bag', frames), HEADER + rows)
    assert figures(done)['accuracy'] < figures(done)['always_no_accuracy']
    assert (figures(done)['baseline']['beaten'], done.scores['verdict']['ship']) == (True, 'a')


def test_a_strangers_report_is_never_replaced(evaluated, server, tmp_path):
    (tmp_path / 'out').mkdir()
    (tmp_path / 'out/report.html').write_text('mine')
    with pytest.raises(InputError, match='did not write'):
        evaluated(*events(tmp_path, [(0.1,), (0.9,)]))
    assert ((tmp_path / 'out/report.html').read_text(), server.count) == ('mine', 0)


# One yes in four is as faint as most of the noes, so the best F1 gives up some recall.
EAGER = [(0.6,), (0.9,), (0.6,), (0.9,), (0.1,), (0.9,), (0.6,), (0.6,)] * 4


@pytest.mark.parametrize(
    ('limits', 'file', 'failed'),
    [
        ([], 'a.tuned.yaml', False),
        (['recall=0.95'], 'a.params.yaml', False),
        (['precision=0.95'], 'a.tuned.yaml', False),
        (['recall=0.95', 'precision=0.95'], 'a.tuned.yaml', True),
    ],
)
def test_limits_are_about_the_file_to_ship(evaluated, tmp_path, limits, file, failed):
    done = evaluated(*events(tmp_path, EAGER), {'minimums': limits})
    assert (done.scores['runs'][0]['params_file'], bool(done.problems)) == (file, failed)
    assert (done.scores['verdict']['likeliest'] is None) == failed


def test_a_loser_that_misses_a_limit_fails_nothing(evaluated, tmp_path):
    parts = [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 5
    done = evaluated(*events(tmp_path, parts), {'minimums': ['recall=0.9']}, **BOTH)
    assert (done.scores['verdict']['ship'], done.problems) == ('red', [])
    assert 'evaluation failed' not in done.report.read_text()


def test_two_runs_that_lose_to_a_constant_answer_are_both_out(evaluated, tmp_path):
    done = evaluated(*events(tmp_path, [(0.9, 0.8), (0.1, 0.2)] * 8), **BOTH)
    assert done.scores['verdict']['text'] == 'Ship neither.'


def test_a_run_that_lacks_a_labelled_check_cannot_win(evaluated, tmp_path):
    bag, labels = events(tmp_path, [(0.1, 0.1), (0.9, 0.9), (0.1, 0.1), (0.9, 0.1)] * 8)
    both = {'model_path': 'green', 'check_names': ['c', 'd'], 'checks__d__question': 'Blue?'}
    labels += labels.removeprefix(HEADER).replace(',c,', ',d,')
    verdict = evaluated(bag, labels, lacking={'model_path': 'red'}, whole=both).scores['verdict']
    assert verdict['ship'] == 'whole' and 'no answers to score for d' in verdict['details'][-1]


def test_runs_of_one_name_are_told_apart_by_their_folders():
    runs = [('params', Path(f'/x/{name}/out/params.yaml')) for name in ('v1', 'v2', 'v2')]
    assert run_names([*runs, ('default', None)]) == [
        *('v1-out-params', 'v2-out-params', 'v2-out-params-3', 'default')
    ]


@settings(max_examples=12, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([0.1, 0.4, 0.6, 0.7, 0.9]), min_size=8, max_size=14))
def test_the_file_that_is_shipped_has_the_figures_that_were_shown(evaluated, tmp_path, reds):
    shutil.rmtree(tmp_path / 'bag', ignore_errors=True)
    parts = [(red - 0.05 + 0.1 * (index % 2),) for index, red in enumerate(reds)]
    bag, labels = events(tmp_path, parts)
    first = evaluated(bag, labels)
    (run,), page = first.scores['runs'], first.report.read_text()
    shipped = Vlm(params_file=tmp_path / 'out' / run['params_file'])
    again = shipped.evaluate(bag, labels=tmp_path / 'labels.csv', output=tmp_path / 'again')
    shown, real = run['shipped']['c'], figures(again)
    # This depends on the machine's speed.
    del shown['live'], real['live']
    assert shown == real
    assert f'F1 {real["f1"]:.2f}' in page and f'<b>{run["params_file"]}</b>' in page
