import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings import option_keys as keys
from vlm_genai_ros.settings.options import split_options

SPACE = st.sampled_from(['', ' ', '\t', '\n '])


def quoted(text):
    return '"' + text.replace('\\', '\\\\').replace('"', '\\"') + '"'


@given(
    st.dictionaries(
        st.from_regex(r'[a-zA-Z_.0-9]+', fullmatch=True), st.lists(st.text(), min_size=1)
    ),
    SPACE,
)
def test_any_quoted_values_come_back(options, s):
    pairs = (f'{s}{k}{s}={s}' + f'{s};{s}'.join(map(quoted, v)) for k, v in options.items())
    assert split_options('x', f'{s},'.join(pairs)) == options


@given(st.text('ab=,;"\' \\1.') | st.text())
def test_any_text_is_parsed_or_refused_by_name(text):
    with suppress(InputError):
        assert all(key and items for key, items in split_options('x', text).items())
    try:
        keys.generation_options(text)
    except InputError as error:
        assert 'generation_config' in str(error)


KEYS = [*keys.GENERATION_KEYS, *keys.SCHEDULER_KEYS, 'NPU.MAX_PROMPT_LEN', 'A.B.ENABLE_X', '.']
VALUES = st.sampled_from(
    ['0', '1', '2', '-1', '.5', '1e999', 'nan', '9' * 5000, 'on', '"', ';', '']
)


@given(st.lists(st.tuples(st.sampled_from(KEYS), VALUES | st.text(max_size=3)), max_size=3))
def test_any_keys_and_values_are_taken_or_refused_by_name(pairs):
    text = ','.join(map('='.join, pairs))
    for name, check in (
        ('generation_config', keys.check_generation),
        ('scheduler_config', keys.check_scheduler),
        ('pipeline_config', keys.pipeline_options),
    ):
        try:
            check(text)
        except InputError as error:
            assert str(error).startswith(name)


@pytest.mark.parametrize('piece', [' ', ',', ';', '"', '\\"', 'a=1,', '_ENABLE_'])
def test_long_text_takes_time_that_grows_with_it(piece):
    started = time.thread_time()
    for text in (f'{piece * 30_000}-=1', f'stop_strings={piece * 30_000}"'):
        for check in (keys.check_generation, keys.pipeline_options):
            with suppress(InputError):
                check(text)
    assert time.thread_time() - started < 2


@pytest.mark.parametrize('word', ['true', 'TRUE', '1', 'Yes', 'on', 'false', '0', 'NO', 'Off'])
def test_every_boolean_spelling_in_all_three(word):
    truth = word.lower() in ('true', '1', 'yes', 'on')
    assert keys.generation_options(f'ignore_eos={word}')['ignore_eos'] is truth
    assert keys.scheduler_options(f'dynamic_split_fuse={word}')['dynamic_split_fuse'] is truth
    assert keys.pipeline_options(f'ENABLE_MMAP={word}')['ENABLE_MMAP'] is truth


def test_lists_spaces_and_quotes():
    text = ' stop_strings = STOP ; "a, b";it\'s;"\\n";STOP;, ,stop_token_ids=1;2, top_p=1e-3,'
    assert keys.generation_options(text) == {
        'stop_strings': ['STOP', 'a, b', "it's", '\n'],
        'stop_token_ids': [1, 2],
        'top_p': 0.001,
        'max_new_tokens': 100,
    }


def test_max_length_is_not_overridden_by_the_default_limit():
    assert keys.generation_options('max_length=200') == {'max_length': 200}


def test_device_properties_nest_with_their_types():
    text = 'CACHE_MODE=OPTIMIZE_SPEED,NPU.MAX_PROMPT_LEN=2048,GPU.1.NUM_STREAMS=1'
    assert keys.pipeline_options(text) == {
        'CACHE_MODE': 'OPTIMIZE_SPEED',
        'DEVICE_PROPERTIES': {'NPU': {'MAX_PROMPT_LEN': 2048}, 'GPU.1': {'NUM_STREAMS': '1'}},
    }


@pytest.mark.parametrize(
    ('check', 'text', 'reason'),
    [
        (keys.check_generation, 'temprature=1', 'Did you mean temperature'),
        (keys.check_generation, 'max_tokens=5', 'Did you mean max_new_tokens'),
        (keys.check_generation, 'max_new_tokens=12abc', 'whole number'),
        (keys.check_generation, 'max_new_tokens=1.5', 'whole number'),
        (keys.check_generation, 'max_new_tokens=-1', 'at least 1'),
        (keys.check_generation, 'temperature=nan', 'a number'),
        (keys.check_generation, 'pruning_ratio=150', 'at most 100'),
        (keys.check_generation, 'do_sample', 'not KEY=VALUE'),
        (keys.check_generation, 'stop_strings="a', 'quote'),
        (keys.check_generation, 'num_beams=2,do_sample=true', 'cannot be combined'),
        (keys.check_generation, 'num_beams=4,num_beam_groups=2', 'diversity_penalty'),
        (keys.check_generation, 'min_new_tokens=101', 'min_new_tokens'),
        (keys.check_generation, 'num_return_sequences=2', 'needs do_sample'),
        (keys.check_scheduler, 'cache_size=0.5', 'whole number'),
        (keys.check_scheduler, 'cache_eviction_max_cache_size=100', 'must exceed'),
        (
            keys.check_scheduler,
            'cache_eviction_kvcrush_budget=2,cache_eviction_aggregation_mode=ADAPTIVE_RKV',
            'KVCrush',
        ),
        (keys.pipeline_options, 'NPU.MAX_PROMPT_LEN=big', 'whole number'),
        (keys.pipeline_options, 'NPU.=1', 'DEVICE.PROPERTY'),
    ],
)
def test_refusals_say_why(check, text, reason):
    with pytest.raises(InputError, match=reason):
        check(text)


def test_keys_without_their_switch_are_warned_of(caplog):
    keys.check_scheduler('cache_eviction_start_size=64')
    keys.check_generation('temperature=0.7')
    assert 'use_cache_eviction=true' in caplog.text
    assert 'do_sample=true' in caplog.text
