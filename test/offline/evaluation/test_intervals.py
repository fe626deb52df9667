"""The statistics against closed forms, and their coverage on simulated recordings."""

import numpy as np
import pytest
from scipy import stats

from tools.bench.coverage import FIGURES, WORLDS, measure
from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.metrics.intervals import Share, difference, rate_interval
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.truth import Truth


def share(*parts, whole=1):
    return Share(np.array(parts, float)[:, None], np.full((len(parts), 1), float(whole)))


def scored(truths, chances, files=(), threshold=0.5):
    """One frame a second."""
    labels = [Label(t, t, 'c', 'yes' if true else 'no') for t, true in enumerate(truths)]
    track = Track('s', Truth(labels, range(len(labels))), files=files)
    for label, p in zip(labels, chances, strict=True):
        said = 'yes' if p >= threshold else 'no'
        track.replayed.append(
            Observation([label.start], said, said, label.start, label.answer, probability=p)
        )
    return Scored([track], threshold)


def test_no_mistake_is_no_certainty_however_many_frames():
    assert share(*[500] * 10, whole=500).interval() == [pytest.approx(0.05**0.1, abs=0.02), 1]


def test_a_rate_has_the_poisson_interval_unless_it_comes_in_bursts():
    hours = np.ones(10)
    assert rate_interval(np.zeros(10), hours) == [0, pytest.approx(0.3689, abs=1e-4)]
    assert rate_interval(np.ones(10), hours) == pytest.approx([0.4795, 1.839], abs=1e-3)
    assert rate_interval(np.eye(10)[0] * 10, hours)[1] > 5


@pytest.mark.parametrize(('leads', 'sign'), [(1, 0), (5, 0), (7, 1)])
def test_a_lead_on_whole_stretches_has_the_sign_tests_p_value(leads, sign):
    found = difference(share(*[1] * 20), share(*[0] * leads, *[1] * (20 - leads)))
    assert (found.p_value, found.sign()) == (pytest.approx(2 / 2**leads), sign)
    assert found.interval[0] < found.value == pytest.approx(leads / 20)


def test_auc_is_the_rank_statistic_with_ties():
    random = np.random.default_rng(0)
    truths = np.arange(300) // 10 % 2 == 1
    chances = (random.random(300) * 0.7 + 0.3 * truths).round(1)
    expected = stats.mannwhitneyu(chances[truths], chances[~truths]).statistic / 150**2
    assert scored(truths, chances).figures.auc == pytest.approx(expected)


def test_a_threshold_that_fits_only_the_stretch_that_chose_it_is_not_taken():
    chances = np.repeat([0.1, 0.9, 0.7, 0.9, 0.1, 0.9], 10)
    figures = scored(np.arange(60) // 10 % 2, chances).figures
    assert (figures.best_threshold, figures.held_out.f1) == (0.5, figures.f1)


def test_the_pictures_of_a_folder_count_singly_unless_their_mistakes_come_in_rows():
    truths, files = np.arange(200) >= 100, ['a.png'] * 200
    apart, in_rows = (np.arange(200) // length % 5 == 0 for length in (1, 20))
    counts = [scored(truths, truths ^ x, files).figures.stretches for x in (apart, in_rows)]
    assert counts[0] == 200
    assert counts[1] < 10


def test_one_lead_among_many_comparisons_is_no_win():
    truths = np.arange(400) // 10 % 2 == 1
    wrong = np.isin(np.arange(400) // 10, [1, 5, 15, 21, 27, 37]) & (np.arange(400) % 10 == 3)
    good, worse = scored(truths, truths * 1.0), scored(truths, (truths ^ wrong) * 1.0)
    assert compare({'a': {'c': good}, 'b': {'c': worse}})[0].winner == 'a'
    among = compare({'a': {'c': good, 'd': good}, 'b': {'c': worse, 'd': good}})
    assert [each.winner for each in among] == [None, None]


def test_the_intervals_hold_where_frames_are_not_independent():
    trials = 120
    found = measure(WORLDS['a walk: 90 s, events of 3 s'], trials=trials, reference=200)
    # An interval that holds 95% of the time gets this far in 99 of 100 such simulations.
    least = stats.binom.ppf(0.01, trials, 0.95) / trials
    assert min(found[name] for name in (*FIGURES, 'difference')) >= least
    assert np.mean([found[name] for name in FIGURES]) >= 0.95
    assert found['false winner'] <= 1 - least < 0.5 <= found['true winner']
