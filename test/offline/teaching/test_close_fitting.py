"""Whether a lamp's states are told apart by the choices' words or by the labels alone."""

from types import SimpleNamespace

import numpy as np

from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.close_fitting import CloseLook, fit_close_look
from vlm_genai_ros.settings.cameras_and_checks import Check

ANSWERS = ('off', 'on')
# The directions of an embedding.
LAMP, GLARE, DAYLIGHT = np.eye(3)


def answer_of(word_for_on, look):
    """Teach on footage with changing glare, in which the lamp is on only by day."""
    things = []
    for number, glare in enumerate(np.linspace(-5, 5, 20)):
        is_on = number % 2
        frame = IndexedFrame('run', '', number, 10.0 * number, 0, None, 0)
        embedding = (1 if is_on else -1) * (LAMP + 3 * DAYLIGHT) + glare * GLARE
        things.append(CloseLook(frame, ANSWERS[is_on], embedding[None]))
    encoder = SimpleNamespace(embed_texts=lambda _: np.array([-word_for_on, word_for_on]))
    head, _ = fit_close_look(Check(question='How is the lamp?'), ANSWERS, things, encoder)
    return ANSWERS[head.logits(np.array([[look, look]]))[0].argmax()]


def test_words_lead_although_glare_hides_that_they_agree_with_the_labels():
    word = LAMP + 5 * GLARE
    assert answer_of(word, LAMP - 3 * DAYLIGHT) == 'on'
    assert answer_of(word, 3 * DAYLIGHT - LAMP) == 'off'


def test_words_that_contradict_the_labels_are_left_out():
    word = 5 * GLARE - LAMP
    assert answer_of(word, LAMP + 3 * DAYLIGHT) == 'on'
    assert answer_of(word, -LAMP - 3 * DAYLIGHT) == 'off'
