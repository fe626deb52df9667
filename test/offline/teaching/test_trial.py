"""The threshold that the model's trial sets."""

from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.offline.teaching.model_answers import trial_of

LABELS = dict(enumerate(['yes', 'yes', 'yes', 'no', 'no', 'no']))


def threshold_for_things(*probabilities):
    said = {n: CheckAnswer('yes', probability) for n, probability in enumerate(probabilities)}
    return trial_of(said, LABELS, is_of_things=True).threshold


def test_things_get_a_threshold_only_to_keep_the_real_ones():
    assert threshold_for_things(0.99, 0.98, 0.7, 0.9, 0.8, 0.1) is None
    assert 0.1 < threshold_for_things(0.99, 0.98, 0.2, 0.1, 0.05, 0.01) < 0.2
