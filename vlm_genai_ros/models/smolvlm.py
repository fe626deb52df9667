"""Converts a SmolVLM checkpoint into the `llava` layout of `VLMPipeline`, without torch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openvino as ov
from openvino_tokenizers import convert_tokenizer
from transformers import AutoConfig, AutoTokenizer

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.checkpoint import Checkpoint
from vlm_genai_ros.models.layers import Layers, multiplies_floats_faster
from vlm_genai_ros.models.llama import build_language_model, build_text_embeddings
from vlm_genai_ros.models.siglip import build_vision_model

# The pipeline writes an image as `<image>` repeated and a newline. The template turns that into
# SmolVLM's own framing, so the folder works with a bare pipeline.
_CHAT_TEMPLATE = (
    '<|im_start|>{% for message in messages %}'
    "{{ message['role'].capitalize() }}"
    "{{ ':' if message['content'].startswith('<image>') else ': ' }}"
    "{{ message['content'].replace(EXPANDED, FRAMED) }}<end_of_utterance>\n"
    "{% endfor %}{% if add_generation_prompt %}{{ 'Assistant:' }}{% endif %}"
)
# A CPU with VNNI multiplies in eight bits, and scales the activations in groups. Groups larger
# than its default of 32 are faster, and these divide the layers' widths.
_ACTIVATION_GROUPS = {'vision_embeddings_model': 128, 'language_model': 64}


def convert(
    source: Path,
    target: Path,
    weights: str,
    size: tuple[int, int] | None,
    report: Callable[[str], None],
) -> None:
    """Write the model in `source` to `target`, for frames of `size` (width, height)."""
    config = AutoConfig.from_pretrained(source)
    if config.text_config.model_type != 'llama' or _has_scaled_positions(config.text_config):
        raise InputError(f'{source} is not a SmolVLM: its language model is of another kind.')
    size = size or (config.vision_config.image_size,) * 2
    tokens = _image_tokens(config, size)
    checkpoint = Checkpoint(source)
    # Four bits suit only the decoder's inner layers.
    outer = 'int8' if weights == 'int4' else weights

    report('Converting the vision encoder')
    vision = Layers(checkpoint, outer, unpack=weights == 'int8' and multiplies_floats_faster())
    _save(build_vision_model(vision, config, size), target, 'vision_embeddings_model')
    report('Converting the language model')
    table = checkpoint['model.text_model.embed_tokens.weight']
    _save(build_text_embeddings(table, outer), target, 'text_embeddings_model')
    language = build_language_model(
        Layers(checkpoint, weights), Layers(checkpoint, outer), config.text_config
    )
    _save(language, target, 'language_model')
    report('Converting the tokenizer')
    tokenizer = _convert_tokenizer(source, target, tokens)

    width, height = size
    files = {
        'config': {
            'model_type': 'llava',
            'vision_config': {'patch_size': config.vision_config.patch_size},
        },
        'preprocessor_config': {
            'crop_size': {'height': height, 'width': width},
            'size': {'shortest_edge': min(size)},
            'image_mean': [0.5] * 3,
            'image_std': [0.5] * 3,
        },
        'generation_config': {
            'eos_token_id': tokenizer.convert_tokens_to_ids('<end_of_utterance>'),
            'pad_token_id': tokenizer.pad_token_id,
        },
    }
    for name, content in files.items():
        (target / f'{name}.json').write_text(json.dumps(content, indent=2))


def _has_scaled_positions(text: Any) -> bool:
    rope = getattr(text, 'rope_parameters', None) or getattr(text, 'rope_scaling', None) or {}
    return bool(rope.get('rope_type', 'default') != 'default')


def _image_tokens(config: Any, size: tuple[int, int]) -> int:
    native = config.vision_config.image_size
    step = config.vision_config.patch_size * config.scale_factor
    if any(side != native and (side % step or not step <= side <= 2 * native) for side in size):
        raise InputError(
            f'This model takes sides that are multiples of {step}, up to {2 * native}; '
            f'{size[0]}x{size[1]} does not fit. Its own size is {native}.'
        )
    return int((size[0] // step) * (size[1] // step))


def _convert_tokenizer(source: Path, target: Path, tokens: int) -> Any:
    image = '<image>' * tokens
    edge = '<fake_token_around_image>'
    tokenizer = AutoTokenizer.from_pretrained(source)
    tokenizer.chat_template = _CHAT_TEMPLATE.replace('EXPANDED', f"'{image}\\n'").replace(
        'FRAMED', f"'{edge}<global-img>{image}{edge}'"
    )
    encoder, decoder = convert_tokenizer(tokenizer, with_detokenizer=True)
    _save(encoder, target, 'tokenizer')
    _save(decoder, target, 'detokenizer')
    return tokenizer


def _save(model: ov.Model, folder: Path, name: str) -> None:
    if group := _ACTIVATION_GROUPS.get(name):
        model.set_rt_info(str(group), ['runtime_options', 'DYNAMIC_QUANTIZATION_GROUP_SIZE'])
    ov.save_model(model, folder / f'openvino_{name}.xml', compress_to_fp16=False)
