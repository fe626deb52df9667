"""Converts DINOv2 into the scout's locator, without torch."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from vlm_genai_ros.models.checkpoint import Checkpoint
from vlm_genai_ros.models.layers import (
    Layers,
    Node,
    floats,
    ints,
    join_heads,
    multiplies_floats_faster,
    named_input,
    named_output,
    split_heads,
)
from vlm_genai_ros.models.siglip import gelu
from vlm_genai_ros.models.store import LOCATOR_LAYERS, SCOUT_LOCATOR

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# A CPU with VNNI scales the activations in groups, and is faster with these than with its own 32.
_ACTIVATION_GROUP = 128


def add_locator(source: Path, scout: Path, weights: str) -> None:
    """Convert a checkpoint into a scout's folder. It appears whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix='.locator', dir=scout) as draft:
        file = Path(draft, SCOUT_LOCATOR)
        ov.save_model(_locator(source, weights), file, compress_to_fp16=False)
        for part in (file.with_suffix('.bin'), file):
            part.replace(scout / part.name)


def _locator(source: Path, weights: str) -> ov.Model:
    """Map pictures of any size, as RGB bytes, to the features of each patch."""
    config = json.loads((source / 'config.json').read_text())
    layers = Layers(Checkpoint(source), weights, weights == 'int8' and multiplies_floats_faster())
    rgb = named_input('rgb', [-1, -1, -1, 3], np.uint8)
    x = _tokens(layers.checkpoint, rgb, config['patch_size'])
    tapped = []
    for index in range(max(LOCATOR_LAYERS)):
        x = _layer(layers, x, f'encoder.layer.{index}', config)
        if index + 1 in LOCATOR_LAYERS:
            y = layers.layer_norm(x, 'layernorm', config['layer_norm_eps'])
            tapped.append(ops.normalize_l2(y, ints(-1), 1e-12, 'add'))
    # The first token stands for the whole picture.
    patches = ops.slice(ops.concat(tapped, -1), ints(1), ints(2**31), ints(1), ints(1))
    model = ov.Model([named_output('features', patches)], [rgb], 'scout_locator')
    model.set_rt_info(
        str(_ACTIVATION_GROUP), ['runtime_options', 'DYNAMIC_QUANTIZATION_GROUP_SIZE']
    )
    return model


def _tokens(weights: Checkpoint, rgb: Node, patch: int) -> Node:
    x = ops.multiply(ops.convert(rgb, np.float32), floats(1 / 255 / _DEVIATION))
    x = ops.transpose(ops.subtract(x, floats(_MEAN / _DEVIATION)), ints(0, 3, 1, 2))
    name = 'embeddings.patch_embeddings.projection'
    x = ops.convolution(x, floats(weights[f'{name}.weight']), [patch] * 2, [0, 0], [0, 0], [1, 1])
    first, table = np.split(weights['embeddings.position_embeddings'][0], [1])
    side = round(len(table) ** 0.5)
    width = table.shape[1]
    grid = (table + weights[f'{name}.bias']).T.reshape(1, width, side, side)
    size = ops.gather(ops.shape_of(x), ints(2, 3), ops.constant(np.int64(0)))
    positions = ops.interpolate(floats(grid), size, 'cubic', 'sizes', axes=ints(2, 3))
    x = ops.transpose(ops.reshape(ops.add(x, positions), ints(0, width, -1), True), ints(0, 2, 1))
    batch = ops.gather(ops.shape_of(x), ints(0), ops.constant(np.int64(0)))
    whole = floats(weights['embeddings.cls_token'] + first)
    return ops.concat([ops.broadcast(whole, ops.concat([batch, ints(1, width)], 0)), x], 1)


def _layer(layers: Layers, x: Node, name: str, config: dict[str, Any]) -> Node:
    heads = config['num_attention_heads']
    width = config['hidden_size']
    first, second = (floats(layers.checkpoint[f'{name}.layer_scale{n}.lambda1']) for n in (1, 2))
    y = layers.layer_norm(x, f'{name}.norm1', config['layer_norm_eps'])
    query, key, value = (
        split_heads(layers.linear(y, f'{name}.attention.attention.{part}'), heads, width // heads)
        for part in ('query', 'key', 'value')
    )
    y = join_heads(ops.scaled_dot_product_attention(query, key, value), width)
    x = ops.add(x, ops.multiply(layers.linear(y, f'{name}.attention.output.dense'), first))
    y = layers.layer_norm(x, f'{name}.norm2', config['layer_norm_eps'])
    y = layers.linear(gelu(layers.linear(y, f'{name}.mlp.fc1')), f'{name}.mlp.fc2')
    return ops.add(x, ops.multiply(y, second))
