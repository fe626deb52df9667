"""The point head's fitter, on made-up features in which each look is one direction."""

import numpy as np

from vlm_genai_ros.offline.labels.marks import Mark
from vlm_genai_ros.offline.teaching.examples import Example
from vlm_genai_ros.offline.teaching.point_fitting import PointFitter

LOOKS = 2 * np.eye(32, dtype=np.float32)
MIDDLE = [Mark('yes', (0.5, 0.5))]


def picture(seed, look=None):
    features = np.random.default_rng(seed).normal(0, 0.1, (12, 12, 32)).astype(np.float32)
    if look is not None:
        features[5:7, 5:7] += LOOKS[look]
    return features


def fitter(looks):
    """Return a fitter for frames with these looks and mirrored looks, and for six without."""
    pointed = [
        Example(picture(n, own), True, MIDDLE, None if other is None else picture(50 + n, other))
        for n, (own, other) in enumerate(looks)
    ]
    return PointFitter(pointed + [Example(picture(20 + n), False) for n in range(6)], (), False)


def test_a_mirror_image_teaches_the_things_other_side():
    other_side = picture(99, 1)
    assert fitter([(0, None)] * 4).fit().sight(other_side)[0].logit < 0
    assert fitter([(0, 1)] * 4).fit().sight(other_side)[0].logit > 0


def test_a_held_out_frame_is_not_taught_by_its_own_mirror_image():
    own = fitter([(1, 1), *[(0, 0)] * 3])
    folds = [(np.array([held]), np.delete(np.arange(10), held)) for held in (0, 1)]
    unseen, seen = own.held_out(folds)[:2]
    assert unseen < own.fit().calibration[1] < seen
