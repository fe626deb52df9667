from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.offline.labelling.guesses import lead_of
from vlm_genai_ros.scout.sighting import Sighting


def lead(said, logit):
    return lead_of(said, Sighting(logit, box=(), extent=()), absent='no light')


def test_the_most_useful_frames_come_first():
    leads = [
        lead(CheckAnswer('no light', lead=3), logit=4),
        lead(CheckAnswer('red', lead=3), logit=-2),
        lead(CheckAnswer('red', lead=0.1), logit=2),
        lead(CheckAnswer(UNKNOWN), logit=-4),
        lead(CheckAnswer('no light', lead=5), logit=-6),
        lead(CheckAnswer.unseen('dark'), logit=-7),
    ]
    assert leads == sorted(set(leads))
