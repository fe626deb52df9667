from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.choosing import Ranking, choose

FRAMES = [IndexedFrame('run', '', n, n / 5, 0, None, 0) for n in range(99)]


def chosen(rankings, count, asked=()):
    ranked = [Ranking([FRAMES[number] for number in own]) for own in rankings]
    frames = choose(FRAMES, ranked, asked=[FRAMES[number] for number in asked], count=count)
    return [frame.number for frame in frames]


def test_the_best_frame_comes_first_and_its_neighbours_last():
    assert chosen([[7, 8, 30, 60]], count=3) == [7, 30, 60]
    assert chosen([[7, 8, 30, 60]], count=1, asked=[6]) == [30]
    assert sorted(chosen([[7, 8]], count=200)) == [*range(99)]


def test_rankings_take_turns():
    assert chosen([[10, 20], [80, 90]], count=4) == [10, 80, 20, 90]


def test_with_no_ranking_frames_are_evenly_spaced():
    assert chosen([], count=3) == [49, 24, 74]
