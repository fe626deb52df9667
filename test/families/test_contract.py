"""What every backend must do, as far as it shows without trained weights. These are in int8."""

import json
import threading

import pytest

from support.pictures import ask, photo, solid
from support.questions import outcome_of
from vlm_genai_ros.core.errors import CancelledError, InputError
from vlm_genai_ros.imaging.pictures import resize

pytestmark = pytest.mark.families
SHORT = {'generation_config': 'max_new_tokens=3,ignore_eos=true'}
QUESTION = 'Is it red? Answer yes or no.'


class SetLater(threading.Event):
    """Counts as set from the third time that it is looked at, which is after the first token."""

    looks = 0

    def is_set(self):
        self.looks += 1
        return self.looks > 2


def test_an_answer_ends_and_nothing_leaks_from_the_last(default):
    replies = [ask(default, [solid(colour)], QUESTION) for colour in ('red', 'blue', 'red')]
    assert {reply.text for reply in replies} <= {'Yes', 'No'}
    assert replies[2].confidence == pytest.approx(replies[0].confidence, abs=0.01)
    assert len({reply.metrics['num_input_tokens'] for reply in replies}) == 1
    assert {(reply.presented_as, reply.finish_reason) for reply in replies} == {('images', 'stop')}


def test_metrics_are_per_inference(default):
    for _ in range(2):
        reply = ask(default, [solid('red')], **SHORT)
        assert (reply.metrics['num_generated_tokens'], reply.finish_reason) == (3, 'length')
        assert reply.metrics['generate_duration_mean'] > 0
        assert 0 < reply.confidence <= 1


@pytest.mark.parametrize('size', [(640, 480), (1, 1), (8, 8), (400, 6), (5, 900)], ids=str)
def test_a_picture_of_any_shape(default, size):
    assert ask(default, [resize(photo('cat'), size)], QUESTION).text in ('Yes', 'No')


def test_a_clip_of_frames_of_different_sizes_and_a_clip_of_slivers(default):
    for images in ([solid('red'), solid('red', 100, 30)], [solid('red', 90, 6)] * 2):
        reply = ask(default, images, QUESTION, vision_mode='video')
        assert reply.text in ('Yes', 'No')
        assert reply.presented_as in ('video', 'timed_images')


def test_too_many_placeholders_are_refused(default):
    with pytest.raises(InputError, match=r'3 <image> placeholders.*2 frames'):
        ask(default, [solid('blue')] * 2, '<image>' * 3)


def test_cancelling_in_mid_answer_raises_and_does_no_harm(default):
    before = ask(default, [solid('green')], QUESTION)
    endless = {'generation_config': 'max_new_tokens=4000,ignore_eos=true'}
    cancel = SetLater()
    with pytest.raises(CancelledError):
        ask(default, [solid('blue')], cancel=cancel, **endless)
    assert cancel.looks < 10
    after = ask(default, [solid('green')], QUESTION)
    assert after.metrics['num_input_tokens'] == before.metrics['num_input_tokens']
    assert after.confidence == pytest.approx(before.confidence, abs=0.01)


def test_a_schema_constrains_the_answer(default):
    schema = json.dumps({'enum': ['open', 'shut']})
    outcome = outcome_of(default, photo('cat')[:96, :96], prompt='The door?', json_schema=schema)
    assert outcome.data.value in ('open', 'shut')
