"""Replies as real servers give them, and what a check makes of each."""

import math

import pytest

from support.pictures import ask, solid
from support.server import completion
from vlm_genai_ros import BackendError, Vlm


@pytest.fixture
def replayed(server):
    def run(reply, **values):
        server.respond = reply if callable(reply) else lambda body: reply
        with Vlm(**server.parameters, **values or {'checks': {'c': 'Is it red?'}}) as vlm:
            return next(vlm.replay('sample:cat'))

    return run


def test_two_tokens_with_one_text_add_up(replayed):
    reply = completion('Yes', top={'Yes': 0.95, 'No': 0.04})
    place = reply['choices'][0]['logprobs']['content'][0]
    place['top_logprobs'].append({'token': 'Yes', 'logprob': math.log(0.004)})
    entry = replayed(reply)['checks']['c']
    assert (entry['answer'], entry['probability']) == ('yes', pytest.approx(0.954 / 0.994, 1e-3))


@pytest.mark.parametrize('text', ['No, I cannot', 'No, the model that you'])
def test_a_no_that_was_cut_without_a_finish_reason_is_unknown(replayed, text):
    def cut(body):
        return completion(text, None) | {'usage': {'completion_tokens': body['max_tokens']}}

    assert replayed(cut)['checks']['c']['answer'] == 'unknown'


@pytest.mark.parametrize(
    ('start', 'end'),
    [
        ('<unused94>', '<unused95>'),
        ('<unused3>', '<unused4>'),
        ('<|begin_of_thought|>', '<|end_of_thought|>'),
        ('<seed:think>', '</seed:think>'),
        ('<|START_THINKING|>', '<|END_THINKING|>'),
    ],
)
def test_reasoning_between_special_tokens_is_no_caption(replayed, start, end):
    assert (
        replayed(completion(f'{start}thought\nHm.{end}A cat.'), prompt='P')['result'] == 'A cat.'
    )
    assert (
        'only reasoning' in replayed(completion(f'{start}Hm, it', 'length'), prompt='P')['error']
    )


def test_no_choices_is_one_failed_answer_and_no_dead_server(server, connect):
    server.script, backend = [{'choices': []}], connect()
    with pytest.raises(BackendError, match='no text'):
        ask(backend, [solid('red')])
    assert (backend.pause(), ask(backend, [solid('red')]).text) == (0, 'red')
