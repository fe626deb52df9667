import numpy as np

from vlm_genai_ros.offline.search.peaks import distinct_peaks, lesser_peaks, spans

TIMES = np.arange(1000) / 5


def scores_with(*sightings):
    scores = np.random.default_rng(0).normal(0, 0.002, len(TIMES))
    for start, end, height in sightings:
        scores[(start <= TIMES) & (end >= TIMES)] += height
    return scores


def test_a_long_sighting_is_one_moment_even_through_a_blurred_frame():
    scores = scores_with((10, 70, 0.1), (100, 101, 0.08), (150, 150, 0.06))
    scores[200] = 0
    first, second, third = TIMES[distinct_peaks(TIMES, scores, 3)]
    assert 10 <= first <= 70 and 100 <= second <= 101 and third == 150


def test_a_scene_that_never_changes_is_one_moment():
    assert len(distinct_peaks(TIMES, scores_with(), 10)) == 1


def test_pictures_of_a_folder_are_one_moment_only_if_they_look_alike():
    looks = np.eye(3)[[0, 0, 1, 2]]
    assert distinct_peaks(np.arange(4.0), np.array([0.1, 0.09, 0.08, 0]), 9, looks) == [0, 2, 3]


def test_a_thing_that_is_hidden_for_under_an_events_release_is_one_moment():
    scores = scores_with((10, 15, 0.1), (16.6, 25, 0.09), (100, 101, 0.05))
    assert TIMES[distinct_peaks(TIMES, scores, 2)[1]] >= 100


def test_a_faint_frame_within_a_sighting_is_no_moment_of_its_own():
    scores = scores_with((20, 40, 0.1), (21, 21, 0.02))
    scores[150] = 0.009
    assert [20 <= time <= 40 for time in TIMES[distinct_peaks(TIMES, scores, 2)]] == [True, False]


def test_a_sighting_right_behind_a_better_one_is_a_lesser_peak():
    scores = scores_with((10, 15, 0.1), (15.8, 17, 0.05), (100, 130, 0.08))
    scores[550] = 0
    distinct = distinct_peaks(TIMES, scores, 50)
    assert not any(15.8 <= time <= 17 for time in TIMES[distinct])
    (lesser,) = TIMES[lesser_peaks(scores, distinct)]
    assert 15.8 <= lesser <= 17


def test_a_span_covers_its_sighting():
    scores = scores_with((10, 70, 0.1), (100, 101, 0.08))
    scores[200] = 0
    found = spans(TIMES, scores, distinct_peaks(TIMES, scores, 2)).values()
    assert [(TIMES[own[0]], TIMES[own[-1]]) for own in found] == [(10, 70), (100, 101)]


def test_a_peak_after_the_drop_takes_nothing_from_a_span():
    scores = scores_with((10, 70, 0.1), (12, 12, 0.01), (75, 76, 0.03))
    own = spans(TIMES, scores, [60, 377])[60]
    assert (TIMES[own[0]], TIMES[own[-1]]) == (10, 70)
