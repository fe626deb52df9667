"""Whether two rounds are on the same map."""

import numpy as np
import pytest

from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.registration import shift_between


def estimates(places):
    return [Estimate(np.array([x, y, 0.5]), 0.01 * np.eye(3), size=0.5) for x, y in places]


def site(count, seed):
    """Return things that are about 6 m apart, in order of their distance from the first."""
    places = np.random.default_rng(seed).uniform(0, 6 * count**0.5, (count, 2))
    return places[np.linalg.norm(places - places[0], axis=1).argsort()]


@pytest.mark.parametrize('count', [30, 500])
@pytest.mark.parametrize(('same', 'new'), [(0, 3), (2, 1), (1, 3), (2, 4), (1, 10)])
def test_a_few_new_things_among_many_are_no_shift(count, same, new):
    for seed in range(5):
        old = site(count, seed)
        added = old[0] + np.random.default_rng(seed).uniform(-8, 8, (new, 2))
        assert shift_between(estimates(old), estimates([*old[:same], *added])) is None


def test_a_new_aisle_that_is_like_the_others_is_no_shift():
    old = [(3 * x, 5 * y) for x in range(10) for y in range(4)]
    assert shift_between(estimates(old), estimates((3 * x, 20) for x in range(5))) is None


@pytest.mark.parametrize(('count', 'seen'), [(4, 4), (30, 7), (500, 12)])
def test_a_shift_is_noticed(count, seen):
    old = site(count, seed=0)
    shift = shift_between(estimates(old), estimates(np.add(old[:seen], (3, 4))))
    assert shift == pytest.approx(5)


@pytest.mark.parametrize(('offset', 'shift'), [((0.3, 0.4), None), ((60, 80), 100)])
def test_a_long_round_whose_places_are_rough_is_judged_too(offset, shift):
    random = np.random.default_rng(0)
    old = np.column_stack([np.cumsum(random.uniform(2, 9, 24)), random.uniform(-4, 6, 24)])
    # Every second place is off by metres, as a half-hidden car's is.
    errors = random.normal(0, 1, old.shape) * np.tile([[0.25], [1.5]], (12, 1))
    found = shift_between(estimates(old), estimates(old + errors + offset))
    assert found == (shift and pytest.approx(shift, abs=1))
