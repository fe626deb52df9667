import pytest

from vlm_genai_ros.core.record import CheckAnswer, Outcome
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.states import CheckStates
from vlm_genai_ros.pipeline.answering.verdicts import judge, read_verdict, worded
from vlm_genai_ros.settings.cameras_and_checks import Check

VERDICTS = {
    'yes': [
        'Yes.',
        ' yes',
        '**YES**',
        'Yes, there is.',
        'Answer: yes',
        '<think>no?</think>\nYes',
        'I see a man. So the answer is yes.',
    ],
    'no': [
        'No',
        'no.',
        'No, it is shut.',
        'No, I cannot see anything in the way.',
        "No, I can't see a person in the image.",
        '<think>yes?</think>No',
        'yes?</think>No',
        'The room is empty.\nNo.',
        'No, there is no helmet in the image.',
        'No, there is no picture on the wall.',
        "No, I can't see any framed picture.",
        'No, the image does not include a person.',
        'No, the picture does not show any images of cats.',
    ],
    'unknown': [
        '',
        'Maybe',
        'No idea',
        'Not sure',
        'Nobody knows',
        'Yesterday',
        'Yes or no',
        'Yes and no.',
        '<think>Yes',
        'Yes. Wait. No.',
        "No, I can't tell.",
        'The sign says no',
        'No one can tell.',
        'No, I cannot see the image.',
        'No, it is too dark to tell.',
        'No. It is not possible to determine that.',
        'No, I cannot see anything, the image is too dark.',
        'No, sorry, I am not able to help with that.',
        'No, the picture is completely black.',
        'No, wait, let me look again at',
        "No, you haven't shared a picture yet.",
        'No, this model does not support images.',
        'No, you did not attach an image.',
        'No, no image has been provided.',
        "No, I don't see an image in your message.",
        'No, there is no image.',
        "No, there's no image.",
        "No, I can't see the attached image.",
        "No, I didn't get an image.",
        'No, an image was not provided.',
        'No, image input is not supported.',
        "No, I don't have the ability to see images.",
        'No. As a text-only model, that is beyond me.',
        'No. Please upload the photo first.',
        "Yes, probably, but you haven't sent any image.",
    ],
}


@pytest.mark.parametrize(('text', 'verdict'), [(t, v) for v, ts in VERDICTS.items() for t in ts])
def test_reading_a_verdict(text, verdict):
    assert read_verdict(text) == verdict


def test_wording():
    assert worded('Is it open') == 'Is it open? Answer yes or no.'
    assert worded('Open? Say yes or no.') == 'Open? Say yes or no.'


@pytest.mark.parametrize(
    ('tokens', 'threshold', 'entry'),
    [
        ({' Yes': 0.5, ' No': 0.2, ' yes': 0.1}, 0.5, {'answer': 'yes', 'probability': 0.75}),
        ({' Yes': 0.6, ' No': 0.2}, 0.8, {'answer': 'no', 'probability': 0.75}),
        ({'No': 0.6, 'Yes': 0.4}, 0.3, {'answer': 'yes', 'probability': 0.4}),
        ({'No': 0.9}, 0.5, {'answer': 'no', 'probability': 0.1}),
        ({'No': 0.4}, 0.5, {'answer': 'no'}),
        ({'The': 0.5, 'Yes': 0.4}, 0.5, {'answer': 'unknown'}),
    ],
)
def test_the_probability_of_yes(tokens, threshold, entry):
    assert judge(Reply(next(iter(tokens)), tokens=[tokens]), threshold) == CheckAnswer(**entry)


class Rig:
    def __init__(self, **values):
        self.checks = {'c': Check('Q', **values)}
        self.states = CheckStates()
        self.states.configure(self.checks)

    def changes(self):
        return [change.state for change in self.states.take_changes()]

    def answer(self, answer, seen=0.0, now=None, **more):
        outcome = Outcome(checks={'c': CheckAnswer(answer)}, **more)
        now = seen if now is None else now
        return self.states.observe(outcome, self.checks, seen, now)['c'].state


def test_confirm_debounces_and_only_changes_are_announced():
    rig = Rig(confirm=2)
    states = [rig.answer(a) for a in ('yes', 'yes', 'no', 'yes', 'no', 'no')]
    assert states == ['unknown', 'yes', 'yes', 'yes', 'yes', 'no']
    assert rig.changes() == ['unknown', 'yes', 'no']


def test_an_error_is_unknown_at_once():
    rig = Rig(confirm=2)
    assert [rig.answer('no') for _ in range(2)] == ['unknown', 'no']
    assert rig.answer('unknown', error='Down.') == 'unknown'


def test_the_timeout_runs_from_the_frame_not_from_the_answer():
    rig = Rig(timeout=5)
    assert rig.answer('yes', seen=0, now=4) == 'yes'
    rig.states.expire(5)
    assert rig.changes()[-1] == 'unknown'
    assert rig.answer('yes', seen=10, now=16) == 'unknown'


def test_answers_that_never_confirm_do_not_keep_an_old_state_alive():
    rig = Rig(confirm=2, timeout=5)
    states = [rig.answer(a, t) for t, a in enumerate(['yes', 'yes', *['no', 'unknown'] * 3])]
    assert states[-2:] == ['unknown', 'unknown']


def test_an_answer_to_the_old_wording_does_not_count():
    rig = Rig()
    rig.answer('yes')
    rig.states.configure({'c': Check('Other')})
    assert rig.answer('yes') == 'unknown'
