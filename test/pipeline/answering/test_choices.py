import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import photo
from support.questions import outcome_of
from support.server import completion, text_of
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.choices import choose, lettered, read_vote

DOOR = ['open', 'open a crack', 'no door']
CHECK = {'check_names': ['c'], 'checks__c__question': 'Door?', 'checks__c__choices': DOOR}


def believing(beliefs, liking_for_a=1.0, logprobs=True):
    """Return a server's side that weighs each listed choice so, and the first place besides."""

    def respond(body):
        listed = re.findall(r'^([A-Z])\. (.*)$', text_of(body), re.MULTILINE)
        weights = {k: beliefs[choice] * (liking_for_a if k == 'A' else 1) for k, choice in listed}
        ranked = sorted(weights, key=weights.get, reverse=True)
        top = {k: 0.9 * weights[k] / sum(weights.values()) for k in ranked}
        return completion(ranked[0], top=top if logprobs else None)

    return respond


@pytest.mark.parametrize(
    ('text', 'choice'),
    [
        *((text, 'open a crack') for text in ('B', ' b.', '**B**', '(B)', 'B. open a crack')),
        *((text, 'no door') for text in ('No door.', 'Answer: C', 'Hm. The answer is C.')),
        ('<think>A?</think><|begin_of_box|>C<|end_of_box|>', 'no door'),
        ('Open', 'open'),
        *((text, None) for text in ('D', 'A door', 'A or B', 'A, B', 'A. no door', 'I', '')),
        ("A. I can't tell.", None),
    ],
)
def test_reading_a_choice(text, choice):
    vote = read_vote(Reply(text, finish_reason='stop'), lettered(DOOR))
    assert (vote and vote.choice) == choice


def test_words_that_were_cut_short_or_begin_alike_give_no_guess():
    listing = lettered(DOOR)
    assert read_vote(Reply('open', finish_reason='length'), listing) is None
    assert read_vote(Reply('open', tokens=[{'open': 0.9, 'no': 0.1}]), listing).shares is None
    assert read_vote(Reply('A', tokens=[{'A': 0.6}]), listing).shares is None


def test_a_letter_behind_a_lead_in_counts_but_not_one_behind_a_refusal():
    def vote(first):
        tokens = [{first: 0.6, ' C': 0.3, ' A': 0.1}]
        return read_vote(Reply(first, finish_reason='length', tokens=tokens), lettered(DOOR))

    assert vote(' Answer').shares['no door'] == pytest.approx(0.75)
    assert vote(' Sorry') is None


def test_choices_that_are_letters_keep_them():
    assert lettered(['b', 'none', 'A']) == {'B': 'b', 'C': 'none', 'A': 'A'}


def test_neither_the_lists_order_nor_a_liking_for_the_first_place_decides(server, connect):
    server.respond = believing({'open': 0.3, 'open a crack': 0.5, 'no door': 0.2}, liking_for_a=4)
    backend = connect()
    entries = [
        outcome_of(backend, **CHECK | {'checks__c__choices': order}).checks['c']
        for order in itertools.permutations(DOOR)
    ]
    assert all(entry == entries[0] for entry in entries)
    assert (entries[0].answer, entries[0].probability) == ('open a crack', None)


@pytest.mark.parametrize('logprobs', [True, False])
def test_a_model_that_only_likes_a_place_gives_no_choice(server, connect, logprobs):
    server.respond = believing(dict.fromkeys(DOOR, 1), liking_for_a=9, logprobs=logprobs)
    assert outcome_of(connect(), **CHECK).checks['c'].answer == 'unknown'
    outcome = outcome_of(connect(), prompt='Door?', choices=DOOR)
    assert (outcome.choice, outcome.result) == (None, None)
    assert 'settled on no choice' in outcome.error


def test_without_probabilities_a_majority_decides(server, connect):
    server.respond = believing({'open': 1, 'open a crack': 1, 'no door': 5}, logprobs=False)
    outcome = outcome_of(connect(), prompt='Door?', choices=DOOR)
    assert (outcome.result, outcome.choice, outcome.probabilities) == ('no door', 'no door', None)
    assert server.count == 2


def test_a_failure_halfway_is_unknown(server, connect):
    server.script = [completion('A', top={'A': 0.9, 'B': 0.1}), (400, 'Too long')]
    entry = outcome_of(connect(), **CHECK).checks['c']
    assert (entry.answer, entry.probabilities, 'Too long' in entry.error) == (
        'unknown',
        None,
        True,
    )


@given(st.lists(st.floats(1e-9, 1), min_size=2, max_size=8), st.randoms())
def test_probabilities_add_up_to_one(weights, chance):
    def ask(text, settled):
        chance.shuffle(weights)
        tokens = dict(sorted(zip('ABCDEFGH', weights, strict=False), key=lambda item: -item[1]))
        return Reply(next(iter(tokens)), tokens=[tokens])

    choices = [f'gate {number}' for number in range(len(weights))]
    shares = choose('Which?', choices, ask).probabilities
    assert list(shares) == choices
    assert sum(shares.values()) == pytest.approx(1, abs=1e-9)
    assert min(shares.values()) >= 0


def test_the_real_model_chooses_in_one_vision_pass(model, monkeypatch):
    replies, generate = [], model.generate
    monkeypatch.setattr(model, 'generate', lambda *a: replies.append(generate(*a)) or replies[-1])
    animals = ['a dog', 'a cat', 'a horse']
    outcome = outcome_of(model, photo('cat')[:, ::-1], prompt='What is it?', choices=animals)
    assert outcome.result == outcome.choice == 'a cat'
    assert outcome.confidence == outcome.probabilities['a cat'] > 0.8
    first, *others = (reply.metrics['vision_encoding_duration_mean'] for reply in replies)
    assert len(others) == 2
    assert max(others) < first / 5
