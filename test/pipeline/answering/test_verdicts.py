import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlm_genai_ros.backends.openai_http.failures import server_words
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.choices import lettered, read_vote
from vlm_genai_ros.pipeline.answering.verdicts import is_settled, judge

LISTING = lettered(['open', 'no door', 'b', '?'])
PIECES = st.sampled_from(
    [
        *('Yes', 'No', ' no', 'A', 'B', 'open', 'Answer:', "I can't tell", ' or '),
        *('<think>', '</think>', '<|im_end|>', '<|', '|>', *' \n.,/*('),
    ]
)
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=8).map(''.join)
TOKENS = st.lists(st.dictionaries(PIECES, st.floats(0, 1), max_size=4), max_size=3)


@pytest.mark.parametrize(
    ('tokens', 'threshold', 'entry'),
    [
        ({'No': 0.6}, 0.3, ('no',)),
        ({'No': 0.8}, 0.3, ('no', 0.2)),
        ({'No': 0.6, 'The': 0.3}, 0.1, ('no',)),
        ({'Yes': 0.45}, 0.9, ('unknown',)),
        ({'Yes': 0.85}, 0.9, ('unknown',)),
        ({'Yes': 0.95}, 0.9, ('yes', 0.95)),
        ({'Yes': 0.45}, 0.5, ('yes',)),
    ],
)
def test_the_word_that_is_not_in_view_is_never_guessed(tokens, threshold, entry):
    assert judge(Reply(next(iter(tokens)), tokens=[tokens]), threshold) == CheckAnswer(*entry)


@given(TEXTS, TOKENS, st.sampled_from(['stop', 'length', None]), st.floats(0, 1))
def test_any_reply_gives_a_verdict_that_its_text_and_probability_support(
    text, tokens, ending, threshold
):
    reply = Reply(text, finish_reason=ending, tokens=tokens)
    entry, vote = judge(reply, threshold), read_vote(reply, LISTING)
    assert is_settled(reply) or entry.answer != 'yes' or ending == 'length'
    assert entry.answer == 'unknown' or 'yes' in text.lower() or 'no' in text.lower()
    if entry.probability is not None:
        assert entry.answer == ('yes' if entry.probability >= threshold else 'no')
    assert vote is None or vote.choice in LISTING.values()
    assert not (vote and vote.shares) or sum(vote.shares.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    'piece', ['\n', '. ', '/', ' ', 'yes', '<title', '<|', 'answer ', '</s> ']
)
def test_a_model_that_repeats_itself_is_read_in_time_that_grows_with_its_text(piece):
    text, started = f'Yes{piece * 30_000}x', time.thread_time()
    judge(Reply(text), 0.5), read_vote(Reply(text), LISTING), server_words(text)
    assert time.thread_time() - started < 2
