"""Puts our options onto OpenVINO GenAI's configuration objects."""

import logging
from collections.abc import Mapping
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.option_keys import EVICTION_SIZES, pipeline_options, scheduler_options
from vlm_genai_ros.settings.paths import typed_path

_log = logging.getLogger(__name__)
_UNLIMITED = 2**64 - 1
_ENUMS = {
    'stop_criteria': 'StopCriteria',
    'cache_eviction_aggregation_mode': 'AggregationMode',
    'cache_eviction_kvcrush_anchor_point_mode': 'KVCrushAnchorPointMode',
    'sparse_attention_mode': 'SparseAttentionMode',
}


def fill_generation(config: Any, options: Mapping[str, Any], constraint: Constraint | None) -> Any:
    """Change the model's own `GenerationConfig` by the options, and return it."""
    own_end = config.eos_token_id
    # Many models default to sampling. Here, as on a server, only the options turn it on.
    config.do_sample = False
    if options.get('num_beams', 1) > 1:
        # Beams do not work with the penalty that many models default to.
        config.repetition_penalty = 1.0
    if 'max_new_tokens' not in options:
        config.max_new_tokens = _UNLIMITED
    for key, value in options.items():
        if key != 'eos_token_id':
            setattr(config, key, _native(key, value))
    if (end := options.get('eos_token_id', own_end)) >= 0:
        config.set_eos_token_id(end)
    # Without this, greedy decoding has no score, and a sampled one is inflated by temperature.
    config.logprobs = 1
    if constraint:
        genai = import_quietly('openvino_genai')
        kind = {constraint.kind: constraint.text}
        config.structured_output_config = genai.StructuredOutputConfig(**kind)
    config.validate()
    return config


def scheduler_config(options: Mapping[str, Any]) -> Any:
    """Return a `SchedulerConfig` with these options."""
    genai = import_quietly('openvino_genai')
    config = genai.SchedulerConfig()
    # The pipeline has these two values when it gets no config. The class's own limit of 256 tokens
    # would cut a picture in two, whose tokens in Gemma 3 all attend to each other.
    config.max_num_batched_tokens = _UNLIMITED
    # Checks are several times slower without this.
    config.enable_prefix_caching = not options.get('use_cache_eviction')
    rest = dict(options)
    sizes = [rest.pop(f'cache_eviction_{name}', size) for name, size in EVICTION_SIZES.items()]
    config.cache_eviction_config = genai.CacheEvictionConfig(
        *sizes, genai.AggregationMode.NORM_SUM
    )
    eviction = config.cache_eviction_config
    owners = {
        'cache_eviction_kvcrush_': eviction.kvcrush_config,
        'cache_eviction_adaptive_rkv_': eviction.adaptive_rkv_config,
        'cache_eviction_': eviction,
        'sparse_attention_': config.sparse_attention_config,
        '': config,
    }
    for key, value in rest.items():
        prefix = next(prefix for prefix in owners if key.startswith(prefix))
        setattr(owners[prefix], key.removeprefix(prefix), _native(key, value))
    return config


def pipeline_properties(settings: Settings, shares_prefixes: bool) -> dict[str, Any]:
    """Return the keyword arguments of `VLMPipeline`."""
    properties = pipeline_options(settings.pipeline_config)
    device = settings.device.upper()
    # The pipeline looks a block up by the exact device name.
    blocks = properties.get('DEVICE_PROPERTIES', {})
    if (family := device.partition('.')[0]) != device and family in blocks:
        blocks[device] = blocks[family] | blocks.get(device, {})
    if settings.model_cache_path and ('GPU' in device or 'NPU' in device):
        properties.setdefault('CACHE_DIR', str(typed_path(settings.model_cache_path)))
    if settings.cpu_threads and device == 'CPU':
        properties.setdefault('INFERENCE_NUM_THREADS', settings.cpu_threads)
    options = scheduler_options(settings.scheduler_config)
    if family == 'NPU' or properties.get('ATTENTION_BACKEND') == 'SDPA':
        if options:
            raise InputError('scheduler_config does not work on an NPU or with SDPA. Empty it.')
        return properties
    if not shares_prefixes:
        if options.get('enable_prefix_caching'):
            _log.warning(
                'scheduler_config: enable_prefix_caching stays off, since it may change the '
                'answers of this model family.'
            )
        options['enable_prefix_caching'] = False
    if options:
        properties['scheduler_config'] = scheduler_config(options)
    return properties


def _native(key: str, value: Any) -> Any:
    if key in _ENUMS:
        return getattr(getattr(import_quietly('openvino_genai'), _ENUMS[key]), value)
    return set(value) if isinstance(value, list) else value
