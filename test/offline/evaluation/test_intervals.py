"""The statistics against closed forms, and their coverage on simulated recordings."""

import numpy as np
import pytest
from scipy import stats

from tools.bench.coverage import FIGURES, WORLDS, measure
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import Share, difference
from vlm_genai_ros.offline.evaluation.metrics.false_alarms import rate_interval
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored, Threshold
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.verdict import decide
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import Truth


def share(*parts, whole=1):
    return Share(np.array(parts, float)[:, None], np.full((len(parts), 1), float(whole)))


def scored(truths, chances, files=(), threshold=0.5, check='c'):
    """One frame a second."""
    labels = [Label(t, t, 'c', 'yes' if true else 'no') for t, true in enumerate(truths)]
    track = Track('s', Truth(labels, range(len(labels))), check=check, files=files)
    for label, p in zip(labels, chances, strict=True):
        said = 'yes' if p >= threshold else 'no'
        track.replayed.append(
            Observation([label.start], said, said, label.start, label.answer, probability=p)
        )
    return Scored([track], Threshold('checks.c.threshold', threshold))


def test_no_mistake_is_no_certainty_however_many_frames():
    assert share(*[500] * 10, whole=500).interval() == [pytest.approx(0.05**0.1, abs=0.02), 1]


def test_a_rate_has_the_poisson_interval_unless_it_comes_in_bursts():
    hours = np.ones(10)
    assert rate_interval(np.zeros(10), hours) == [0, pytest.approx(0.3689, abs=1e-4)]
    assert rate_interval(np.ones(10), hours) == pytest.approx([0.4795, 1.839], abs=1e-3)
    assert rate_interval(np.eye(10)[0] * 10, hours)[1] > 5


@pytest.mark.parametrize(('leads', 'is_shown'), [(0, False), (1, False), (4, False), (7, True)])
def test_a_lead_on_whole_stretches_is_shown_when_a_sign_test_would_show_it(leads, is_shown):
    found = difference([(share(*[1] * 20), share(*[0] * leads, *[1] * (20 - leads)))])
    low, high = found.interval
    assert low < found.value == pytest.approx(leads / 20) and found.value < high
    assert (low > 0) == is_shown


def test_auc_is_the_rank_statistic_with_ties():
    random = np.random.default_rng(0)
    truths = np.arange(300) // 10 % 2 == 1
    chances = (random.random(300) * 0.7 + 0.3 * truths).round(1)
    expected = stats.mannwhitneyu(chances[truths], chances[~truths]).statistic / 150**2
    assert scored(truths, chances).figures.auc == pytest.approx(expected)


def test_a_threshold_that_fits_only_the_stretch_that_chose_it_is_not_taken():
    chances = np.repeat([0.1, 0.9, 0.7, 0.9, 0.1, 0.9], 10)
    figures = scored(np.arange(60) // 10 % 2, chances).figures
    assert (figures.best_threshold, figures.held_out) == (None, None)


@pytest.mark.parametrize('seed', range(10))
@pytest.mark.parametrize('share_of_yes', [0.79, 0.5, 0.21])
def test_no_threshold_is_advised_where_mistakes_are_random(share_of_yes, seed):
    random = np.random.default_rng(seed)
    truths = np.arange(400) % 40 < 40 * share_of_yes
    says_yes = truths ^ (random.random(400) < 0.25)
    chances = np.where(says_yes, random.uniform(0.9, 1, 400), random.uniform(0, 0.1, 400))
    assert scored(truths, chances).figures.best_threshold is None


def test_no_threshold_is_advised_that_always_yes_would_beat():
    random = np.random.default_rng(0)
    truths = np.arange(1000) % 50 < 45
    # The file says no to everything. A lower threshold is better, but not as good as always yes.
    chances = np.where(truths ^ (random.random(1000) < 0.3), 0.3, 0.1)
    assert scored(truths, chances).figures.best_threshold is None


def test_the_advised_figure_is_held_out():
    truths = np.arange(200) // 10 % 2 == 1
    chances = np.where(truths, 0.9, 0.6)
    # Only its own stretch can tell that the threshold has to be below this event.
    chances[10:20] = 0.65
    figures = scored(truths, chances).figures
    assert 0.6 < figures.best_threshold < 0.65
    assert figures.held_out.recall == 0.9


def test_the_pictures_of_a_folder_count_singly_unless_their_mistakes_come_in_rows():
    truths, files = np.arange(200) >= 100, ['a.png'] * 200
    apart, in_rows = (np.arange(200) // length % 5 == 0 for length in (1, 20))
    counts = [scored(truths, truths ^ x, files).figures.stretches for x in (apart, in_rows)]
    assert counts[0] == 200
    assert counts[1] < 10


def test_a_file_must_lead_on_the_mean_of_the_checks_that_differ():
    truths = np.arange(400) // 10 % 2 == 1
    wrong = (np.arange(400) // 10 % 3 == 0) & (np.arange(400) % 10 == 3)
    good = {check: scored(truths, truths * 1.0, check=check) for check in 'cd'}
    worse = {check: scored(truths, (truths ^ wrong) * 1.0, check=check) for check in 'cd'}
    one_differs = decide({'a': good, 'b': {'c': worse['c'], 'd': good['d']}})
    assert (one_differs.better, one_differs.leads[0].checks) == ('a', ['c'])
    each_wins_one = {
        'a': {'c': good['c'], 'd': worse['d']},
        'b': {'c': worse['c'], 'd': good['d']},
    }
    assert decide(each_wins_one).better is None


def test_the_intervals_hold_where_frames_are_not_independent():
    trials = 120
    found = measure(WORLDS['a walk: 90 s, events of 3 s'], trials=trials, reference=200)
    # An interval that holds 95% of the time gets this far in 99 of 100 such simulations.
    least = stats.binom.ppf(0.01, trials, 0.95) / trials
    assert min(found[name] for name in (*FIGURES, 'difference')) >= least
    assert np.mean([found[name] for name in FIGURES]) >= 0.95
    assert found['false winner'] <= 1 - least < 0.5 <= found['true winner']
