"""The keys that the three option strings take, and the combinations that cannot work."""

import logging
import re
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.options import ListOf, read_options, split_options
from vlm_genai_ros.settings.values import BOOLEANS, Rule

DEFAULT_MAX_NEW_TOKENS = 100
SAMPLING_KEYS = ('temperature', 'top_p', 'top_k', 'min_p', 'rng_seed')
EVICTION_SIZES = {'start_size': 32, 'recent_size': 128, 'max_cache_size': 672}

_log = logging.getLogger(__name__)
_FLAG, _COUNT, _POSITIVE = Rule(bool), Rule(int, low=0), Rule(int, low=1)
_SHARE, _PENALTY = Rule(float, low=0, high=1), Rule(float, low=-2, high=2)

GENERATION_KEYS: dict[str, Rule | ListOf] = {
    'max_new_tokens': _POSITIVE,
    'max_length': _POSITIVE,
    'ignore_eos': _FLAG,
    'min_new_tokens': _COUNT,
    'eos_token_id': _COUNT,
    'stop_strings': ListOf(Rule(str)),
    'include_stop_str_in_output': _FLAG,
    'stop_token_ids': ListOf(_COUNT),
    'repetition_penalty': Rule(float, above=0),
    'presence_penalty': _PENALTY,
    'frequency_penalty': _PENALTY,
    'num_beams': _POSITIVE,
    'num_beam_groups': _POSITIVE,
    'diversity_penalty': Rule(float),
    'length_penalty': Rule(float),
    'num_return_sequences': _POSITIVE,
    'no_repeat_ngram_size': _POSITIVE,
    'stop_criteria': Rule(str, choices=('EARLY', 'HEURISTIC', 'NEVER')),
    'do_sample': _FLAG,
    'temperature': Rule(float, low=0),
    'top_p': Rule(float, above=0, high=1),
    'top_k': _COUNT,
    'min_p': Rule(float, low=0, below=1),
    'rng_seed': _COUNT,
    'pruning_ratio': Rule(int, low=0, high=100),
    'relevance_weight': _SHARE,
    'assistant_confidence_threshold': _SHARE,
    'num_assistant_tokens': _COUNT,
    'max_ngram_size': _COUNT,
    'apply_chat_template': _FLAG,
}

SCHEDULER_KEYS: dict[str, Rule] = {
    'max_num_batched_tokens': _POSITIVE,
    'num_kv_blocks': _COUNT,
    'cache_size': _COUNT,
    'num_linear_attention_blocks': _COUNT,
    'cache_interval_multiplier': _COUNT,
    'dynamic_split_fuse': _FLAG,
    'use_cache_eviction': _FLAG,
    'max_num_seqs': _POSITIVE,
    'enable_prefix_caching': _FLAG,
    'use_sparse_attention': _FLAG,
    'cache_eviction_start_size': _POSITIVE,
    'cache_eviction_recent_size': _POSITIVE,
    'cache_eviction_max_cache_size': _POSITIVE,
    'cache_eviction_aggregation_mode': Rule(str, choices=('SUM', 'NORM_SUM', 'ADAPTIVE_RKV')),
    'cache_eviction_apply_rotation': _FLAG,
    'cache_eviction_snapkv_window_size': _COUNT,
    'cache_eviction_kvcrush_budget': _COUNT,
    'cache_eviction_kvcrush_rng_seed': _COUNT,
    'cache_eviction_kvcrush_anchor_point_mode': Rule(
        str, choices=('RANDOM', 'ZEROS', 'ONES', 'MEAN', 'ALTERNATING')
    ),
    'cache_eviction_adaptive_rkv_attention_mass': _SHARE,
    'cache_eviction_adaptive_rkv_window_size': _POSITIVE,
    'sparse_attention_mode': Rule(str, choices=('TRISHAPE', 'XATTENTION')),
    'sparse_attention_num_last_dense_tokens_in_prefill': _COUNT,
    'sparse_attention_num_retained_start_tokens_in_cache': _COUNT,
    'sparse_attention_num_retained_recent_tokens_in_cache': _COUNT,
    'sparse_attention_xattention_threshold': _SHARE,
    'sparse_attention_xattention_block_size': _POSITIVE,
    'sparse_attention_xattention_stride': _POSITIVE,
}

_PIPELINE_KEYS = {
    'MAX_PROMPT_LEN': _POSITIVE,
    'MIN_RESPONSE_LEN': _POSITIVE,
    'ATTENTION_BACKEND': Rule(str, choices=('PA', 'SDPA')),
}
_PIPELINE_FLAG = re.compile(r'(?=\w+\Z)(\w+_)?ENABLE_\w+|PERF_COUNT|prompt_lookup')
_BEAM_KEYS = (
    'num_beam_groups',
    'diversity_penalty',
    'length_penalty',
    'no_repeat_ngram_size',
    'stop_criteria',
)


def generation_options(text: str) -> dict[str, Any]:
    """Return `generation_config` as typed values, with a limit on the answer's length."""
    options = read_options('generation_config', text, GENERATION_KEYS)
    if 'max_length' not in options:
        options.setdefault('max_new_tokens', DEFAULT_MAX_NEW_TOKENS)
    return options


def scheduler_options(text: str) -> dict[str, Any]:
    """Return `scheduler_config` as typed values."""
    return read_options('scheduler_config', text, SCHEDULER_KEYS)


def pipeline_options(text: str) -> dict[str, Any]:
    """Return `pipeline_config` as OpenVINO properties, with DEVICE.PROPERTY keys nested."""
    properties: dict[str, Any] = {}
    for key, items in split_options('pipeline_config', text).items():
        device, dot, name = key.rpartition('.')
        if not name or (dot and not device) or name == 'DEVICE_PROPERTIES':
            raise InputError(f'pipeline_config: write {key!r} as PROPERTY or DEVICE.PROPERTY.')
        value: Any = ';'.join(items)
        # 1 and 0 are numbers to most properties, so they are booleans only for known switches.
        is_flag = _PIPELINE_FLAG.fullmatch(name) or (value.isalpha() and value.lower() in BOOLEANS)
        if rule := _PIPELINE_KEYS.get(name, _FLAG if is_flag else None):
            value = rule.read(f'pipeline_config: {key}', value)
        if device:
            properties.setdefault('DEVICE_PROPERTIES', {}).setdefault(device, {})[name] = value
        else:
            properties[name] = value
    return properties


def check_generation(text: str) -> None:
    """Refuse options that cannot work together, and warn of those that will do nothing."""
    options = generation_options(text)
    get = options.get
    beams = get('num_beams', 1)
    groups = get('num_beam_groups', 1)
    sequences = get('num_return_sequences', 1)
    sampled = get('do_sample', False)
    penalised = get('presence_penalty') or get('frequency_penalty')
    assistant = get('num_assistant_tokens')
    threshold = get('assistant_confidence_threshold')
    _refuse(
        'generation_config',
        {
            'num_beams above 1 cannot be combined with do_sample=true': beams > 1 and sampled,
            'num_beams must be divisible by num_beam_groups': beams % groups,
            'beams need a diversity_penalty exactly when num_beam_groups is above 1': beams > 1
            and (groups > 1) != bool(get('diversity_penalty')),
            'beams take no repetition, presence or frequency penalty': beams > 1
            and (penalised or get('repetition_penalty', 1) != 1),
            'num_return_sequences needs do_sample=true or as many beams': sequences > beams
            and not sampled,
            'do_sample=true needs a temperature above 0': sampled and get('temperature') == 0,
            'min_new_tokens must not exceed max_new_tokens (100 unless given)': (
                get('min_new_tokens', 0) > get('max_new_tokens', get('max_length'))
            ),
            'max_ngram_size needs num_assistant_tokens': get('max_ngram_size') and not assistant,
            'num_assistant_tokens excludes assistant_confidence_threshold': assistant
            and threshold,
            'assisted generation takes no beams and gives one sequence': (assistant or threshold)
            and max(beams, sequences) > 1,
        },
    )
    if not sampled:
        idle = [key for key in SAMPLING_KEYS if get(key)]
        _warn_idle('generation_config', idle, 'do_sample=true')
    if beams == 1:
        _warn_idle('generation_config', [k for k in _BEAM_KEYS if k in options], 'num_beams')
    if 'max_length' in options and 'max_new_tokens' in options:
        _log.warning('generation_config: max_new_tokens overrides max_length.')
    if assistant or threshold:
        _log.warning(
            'generation_config: assisted generation needs prompt_lookup=true in pipeline_config.'
        )


def check_scheduler(text: str) -> None:
    """Refuse options that cannot work together, and warn of those that will do nothing."""
    options = scheduler_options(text)
    start, recent, most = (
        options.get(f'cache_eviction_{name}', size) for name, size in EVICTION_SIZES.items()
    )
    _refuse(
        'scheduler_config',
        {
            'cache_eviction_max_cache_size must exceed the start and recent sizes together': (
                most <= start + recent
            ),
            'KVCrush cannot be combined with the ADAPTIVE_RKV aggregation mode': (
                options.get('cache_eviction_kvcrush_budget')
                and options.get('cache_eviction_aggregation_mode') == 'ADAPTIVE_RKV'
            ),
        },
    )
    for group in ('cache_eviction', 'sparse_attention'):
        if not options.get(f'use_{group}'):
            idle = [key for key in options if key.startswith(group)]
            _warn_idle('scheduler_config', idle, f'use_{group}=true')


def _refuse(name: str, faults: dict[str, Any]) -> None:
    for reason, present in faults.items():
        if present:
            raise InputError(f'{name}: {reason}.')


def _warn_idle(name: str, keys: list[str], switch: str) -> None:
    if keys:
        _log.warning('%s: without %s, these have no effect: %s.', name, switch, ', '.join(keys))
