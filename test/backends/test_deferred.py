"""A model that is loaded only when something asks it."""

from support.pictures import settings_of
from support.questions import outcome_of
from support.rig import CHECK, FakeModel
from vlm_genai_ros.backends.deferred import Deferred
from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.pipeline.answering.backend import Reply


def test_its_own_threshold_and_identity_hold_through_a_wrapper():
    model = FakeModel(settings_of(model_path='measured'))
    model.threshold = 0.87
    model.replies = [Reply('Yes', tokens=[{'Yes': 0.6, 'No': 0.4}])]
    wrapped = Wrapper(Deferred(settings_of(), lambda settings: model))
    assert outcome_of(wrapped, **CHECK).answers['c'].answer == 'unknown'
    assert wrapped.identity == 'measured'
