import numpy as np

from vlm_genai_ros.scout.peaks import peaks


def test_a_lone_best_patch_and_a_broad_peak_each_get_their_own_box():
    scores = np.full((20, 20), -1, np.float32)
    scores[3, 3] = 0.6
    scores[14:17, 14:17] = 0.5
    found = peaks(scores, np.ones_like(scores, bool), slope=6, cut=0)
    assert sorted(each.box[0] > 0.5 for each in found) == [False, True]
