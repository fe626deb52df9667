"""Every key is set on the real OpenVINO objects, and read back."""

import pytest

from support.pictures import settings_of
from vlm_genai_ros.backends.openvino_genai.config import fill_generation, pipeline_properties
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.runtime import check_device, import_quietly
from vlm_genai_ros.settings.option_keys import GENERATION_KEYS, SCHEDULER_KEYS, generation_options

genai = import_quietly('openvino_genai')

# Several sets, since some keys exclude others.
GENERATION = [
    {
        'max_new_tokens': 50,
        'max_length': 500,
        'ignore_eos': True,
        'min_new_tokens': 2,
        'eos_token_id': 7,
        'stop_strings': {'A', 'B'},
        'include_stop_str_in_output': True,
        'stop_token_ids': {7, 8},
        'repetition_penalty': 1.5,
        'presence_penalty': 0.5,
        'frequency_penalty': -0.5,
        'do_sample': True,
        'temperature': 0.75,
        'top_p': 0.5,
        'top_k': 9,
        'min_p': 0.25,
        'rng_seed': 4,
        'pruning_ratio': 30,
        'relevance_weight': 0.25,
        'apply_chat_template': False,
    },
    {
        'num_beams': 4,
        'num_beam_groups': 2,
        'diversity_penalty': 0.5,
        'length_penalty': 2.0,
        'num_return_sequences': 2,
        'no_repeat_ngram_size': 3,
        'stop_criteria': genai.StopCriteria.NEVER,
    },
    {'num_assistant_tokens': 3, 'max_ngram_size': 2},
    {'assistant_confidence_threshold': 0.5},
]
SCHEDULER = {
    '': {
        'max_num_batched_tokens': 128,
        'num_kv_blocks': 64,
        'cache_size': 2,
        'num_linear_attention_blocks': 3,
        'cache_interval_multiplier': 4,
        'dynamic_split_fuse': False,
        'use_cache_eviction': True,
        'max_num_seqs': 5,
        'enable_prefix_caching': True,
        'use_sparse_attention': True,
    },
    'cache_eviction_': {
        'start_size': 64,
        'recent_size': 96,
        'max_cache_size': 512,
        'aggregation_mode': genai.AggregationMode.SUM,
        'apply_rotation': True,
        'snapkv_window_size': 4,
    },
    'cache_eviction_kvcrush_': {
        'budget': 2,
        'rng_seed': 6,
        'anchor_point_mode': genai.KVCrushAnchorPointMode.MEAN,
    },
    'cache_eviction_adaptive_rkv_': {'attention_mass': 0.5, 'window_size': 16},
    'sparse_attention_': {
        'mode': genai.SparseAttentionMode.XATTENTION,
        'num_last_dense_tokens_in_prefill': 10,
        'num_retained_start_tokens_in_cache': 32,
        'num_retained_recent_tokens_in_cache': 64,
        'xattention_threshold': 0.5,
        'xattention_block_size': 128,
        'xattention_stride': 16,
    },
}


def properties_of(settings):
    return pipeline_properties(settings, shares_prefixes=True)


def written(values):
    def text(value):
        return (
            ';'.join(map(str, value)) if isinstance(value, set) else getattr(value, 'name', value)
        )

    return ','.join(f'{key}={text(value)}' for key, value in values.items())


def test_all_thirty_generation_keys():
    assert {key for values in GENERATION for key in values} == set(GENERATION_KEYS)
    assert len(GENERATION_KEYS) == 30
    for values in GENERATION:
        options = generation_options(
            settings_of(generation_config=written(values)).generation_config
        )
        config = fill_generation(genai.GenerationConfig(), options, None)
        assert {key: getattr(config, key) for key in values} == values


def test_own_stop_ids_keep_the_models_end_token():
    options = generation_options('stop_token_ids=5')
    assert fill_generation(
        genai.GenerationConfig(eos_token_id=2), options, None
    ).stop_token_ids == {2, 5}


def test_all_twenty_eight_scheduler_keys():
    flat = {prefix + key: v for prefix, values in SCHEDULER.items() for key, v in values.items()}
    assert (set(flat), len(flat)) == (set(SCHEDULER_KEYS), 28)
    config = properties_of(settings_of(scheduler_config=written(flat)))['scheduler_config']
    eviction = config.cache_eviction_config
    owners = (
        config,
        eviction,
        eviction.kvcrush_config,
        eviction.adaptive_rkv_config,
        config.sparse_attention_config,
    )
    for owner, values in zip(owners, SCHEDULER.values(), strict=True):
        for key, value in values.items():
            getter = getattr(owner, f'get_{key}', None)
            assert (getter() if getter else getattr(owner, key)) == value, key


def test_properties_for_each_device():
    assert properties_of(settings_of(cpu_threads=1)) == {'INFERENCE_NUM_THREADS': 1}
    assert properties_of(settings_of(device='NPU', pipeline_config='NPU.MAX_PROMPT_LEN=2048')) == {
        'CACHE_DIR': 'ov_cache',
        'DEVICE_PROPERTIES': {'NPU': {'MAX_PROMPT_LEN': 2048}},
    }
    second = properties_of(settings_of(device='GPU.1', pipeline_config='GPU.A=a,GPU.1.B=b'))
    assert second['DEVICE_PROPERTIES']['GPU.1'] == {'A': 'a', 'B': 'b'}
    with pytest.raises(InputError, match='NPU'):
        properties_of(settings_of(device='NPU', scheduler_config='cache_size=1'))


def test_an_absent_device_lists_those_present():
    check_device('AUTO:CPU')
    with pytest.raises(InputError, match=r'no device GPU\.9.*has: CPU'):
        check_device('GPU.9')


@pytest.mark.parametrize('text', ['', 'cache_size=1', 'enable_prefix_caching=true'])
def test_an_unproven_family_gets_no_prefix_caching(text, caplog):
    properties = pipeline_properties(settings_of(scheduler_config=text), shares_prefixes=False)
    assert not properties['scheduler_config'].enable_prefix_caching
    assert ('stays off' in caplog.text) == ('true' in text)


@pytest.mark.parametrize(
    'values', [{'device': 'NPU'}, {'pipeline_config': 'ATTENTION_BACKEND=SDPA'}]
)
def test_a_pipeline_without_a_scheduler_gets_no_config_for_one(values):
    properties = pipeline_properties(settings_of(**values), shares_prefixes=False)
    assert 'scheduler_config' not in properties


def test_a_scheduler_config_does_not_cut_a_picture_into_batches():
    config = properties_of(settings_of(scheduler_config='cache_size=1'))['scheduler_config']
    assert config.max_num_batched_tokens == 2**64 - 1


@pytest.mark.parametrize(
    ('text', 'is_sampled'), [('', False), ('temperature=0.5', False), ('do_sample=true', True)]
)
def test_only_the_options_turn_sampling_on(text, is_sampled):
    own = genai.GenerationConfig(do_sample=True, temperature=0.7, max_new_tokens=9)
    assert fill_generation(own, generation_options(text), None).do_sample == is_sampled
