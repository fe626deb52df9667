"""Converts a SigLIP 2 checkpoint into a scout, without torch."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from transformers import AutoConfig

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models import store
from vlm_genai_ros.models.checkpoint import Checkpoint
from vlm_genai_ros.models.layers import (
    Layers,
    Node,
    floats,
    ints,
    join_heads,
    matrix,
    multiplies_floats_faster,
    named_input,
    named_output,
    split_heads,
)
from vlm_genai_ros.models.siglip import embed_patches, encoder_layer, mlp

DEFAULT_SIZE = (288, 160)
_LARGEST_SIDE = 640
# A window is this many patches on a side. Smaller and larger ones both taught worse.
_WINDOW = 2
_HEAD = 'vision_model.head'


def convert(
    source: Path,
    target: Path,
    weights: str,
    size: tuple[int, int] | None,
    report: Callable[[str], None],
) -> None:
    """Write the model in `source` to `target`, for frames of `size` (width, height)."""
    config = AutoConfig.from_pretrained(source)
    size = size or DEFAULT_SIZE
    patch = config.vision_config.patch_size
    if any(side % patch or not _WINDOW * patch <= side <= _LARGEST_SIDE for side in size):
        raise InputError(
            f'A scout takes sides that are multiples of {patch}, from {_WINDOW * patch} to '
            f'{_LARGEST_SIDE}; {size[0]}x{size[1]} does not fit.'
        )
    if weights == 'int4':
        raise InputError('A scout takes --weights int8 or fp32.')
    checkpoint = Checkpoint(source)
    columns, rows = (side // patch for side in size)
    windows = _windows(columns, rows)

    report('Converting the vision encoder')
    layers = Layers(checkpoint, weights, unpack=weights == 'int8' and multiplies_floats_faster())
    vision = _vision_model(layers, config.vision_config, columns, rows, windows)
    ov.save_model(vision, target / store.SCOUT_MODEL, compress_to_fp16=False)
    report('Converting the text encoder')
    text = _text_model(Layers(checkpoint, weights), config.text_config)
    ov.save_model(text, target / store.SCOUT_TEXT_MODEL, compress_to_fp16=False)
    # Kept apart, so that a question reads its own few rows and not all 256,000.
    table = checkpoint['text_model.embeddings.token_embedding.weight']
    save_file({'tokens': table.astype(np.float16)}, target / store.SCOUT_TOKENS)
    tokenizer = Tokenizer.from_file(str(source / 'tokenizer.json'))
    tokenizer.enable_truncation(config.text_config.max_position_embeddings)
    tokenizer.enable_padding(length=config.text_config.max_position_embeddings)
    tokenizer.save(str(target / store.SCOUT_TOKENIZER), pretty=False)

    weights_hash = hashlib.sha256(checkpoint[f'{_HEAD}.mlp.fc2.weight'].tobytes()).hexdigest()
    facts = {
        'size': size,
        # The same on every machine and at every precision, so that taught checks travel.
        'fingerprint': f'{weights_hash[:16]}-{size[0]}x{size[1]}',
        'windows': (windows / [columns, rows, columns, rows]).round(4).tolist(),
    }
    (target / store.SCOUT_FACTS).write_text(json.dumps(facts))


def _windows(columns: int, rows: int) -> np.ndarray:
    """Return left, top, right and bottom in patches: the whole picture, then its tiles."""
    lefts, tops = (
        np.linspace(0, side - _WINDOW, -(-side // _WINDOW)).round() for side in (columns, rows)
    )
    tiles = [(x, y, x + _WINDOW, y + _WINDOW) for y in tops for x in lefts]
    return np.array([(0, 0, columns, rows), *tiles], int)


def _vision_model(
    layers: Layers, vision: Any, columns: int, rows: int, windows: np.ndarray
) -> ov.Model:
    """Map RGB bytes to one embedding a window, by running the model's own pooling on each."""
    patch = vision.patch_size
    heads = vision.num_attention_heads
    width = vision.hidden_size
    rgb = named_input('rgb', [1, rows * patch, columns * patch, 3], np.uint8)
    x = ops.transpose(ops.convert(rgb, np.float32), ints(0, 3, 1, 2))
    x = ops.subtract(ops.multiply(x, floats(2 / 255)), floats(1))
    x = embed_patches(layers, x, 'vision_model', patch, rows, columns)
    for index in range(vision.num_hidden_layers):
        x = encoder_layer(layers, x, f'vision_model.encoder.layers.{index}', vision)
    x = layers.layer_norm(x, 'vision_model.post_layernorm', vision.layer_norm_eps)

    checkpoint = layers.checkpoint
    to_query, *matrices = np.split(checkpoint[f'{_HEAD}.attention.in_proj_weight'], 3)
    query_bias, *biases = np.split(checkpoint[f'{_HEAD}.attention.in_proj_bias'], 3)
    probe = checkpoint[f'{_HEAD}.probe'] @ to_query.T + query_bias
    projected = (
        ops.add(ops.matmul(x, matrix(weight, 'fp32'), False, True), floats(bias))
        for weight, bias in zip(matrices, biases, strict=True)
    )
    query, key, value = (
        split_heads(part, heads, width // heads)
        for part in (floats(probe.repeat(len(windows), axis=1)), *projected)
    )
    outside = np.full((1, 1, len(windows), rows, columns), -1e4)
    for index, (left, top, right, bottom) in enumerate(windows):
        outside[0, 0, index, top:bottom, left:right] = 0
    mask = floats(outside.reshape(1, 1, len(windows), -1))
    x = join_heads(ops.scaled_dot_product_attention(query, key, value, mask), width)
    x = layers.linear(x, f'{_HEAD}.attention.out_proj')
    y = layers.layer_norm(x, f'{_HEAD}.layernorm', vision.layer_norm_eps)
    x = ops.add(x, mlp(layers, y, f'{_HEAD}.mlp'))
    return ov.Model([named_output('embeddings', _unit(x))], [rgb], 'scout_vision')


def _text_model(layers: Layers, text: Any) -> ov.Model:
    """Map the padded tokens' rows to the embedding, which is the last position's."""
    length = text.max_position_embeddings
    tokens = named_input('tokens', [1, length, text.hidden_size], np.float32)
    positions = layers.checkpoint['text_model.embeddings.position_embedding.weight']
    x = ops.add(tokens, floats(positions[None]))
    for index in range(text.num_hidden_layers):
        x = encoder_layer(layers, x, f'text_model.encoder.layers.{index}', text)
    x = ops.gather(x, ints(length - 1), ints(1))
    x = layers.layer_norm(x, 'text_model.final_layer_norm', text.layer_norm_eps)
    x = layers.linear(x, 'text_model.head')
    return ov.Model([named_output('embedding', _unit(x))], [tokens], 'scout_text')


def _unit(x: Node) -> Node:
    return ops.normalize_l2(x, ints(-1), 1e-12, 'add')
