"""SigLIP's layers, and SmolVLM's vision encoder: those, a pixel shuffle and a projection."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from vlm_genai_ros.models.layers import (
    Layers,
    Node,
    floats,
    ints,
    join_heads,
    named_input,
    named_output,
    split_heads,
)

_ROOT = 'model.vision_model'


def build_vision_model(layers: Layers, config: Any, size: tuple[int, int]) -> ov.Model:
    """Map `pixel_values` of the given width and height to one embedding per image token."""
    vision = config.vision_config
    columns, rows = (side // vision.patch_size for side in size)
    pixels = named_input('pixel_values', [1, 3, size[1], size[0]], np.float32)
    x = embed_patches(layers, pixels, _ROOT, vision.patch_size, rows, columns)
    for index in range(vision.num_hidden_layers):
        x = encoder_layer(layers, x, f'{_ROOT}.encoder.layers.{index}', vision)
    x = layers.layer_norm(x, f'{_ROOT}.post_layernorm', vision.layer_norm_eps)

    block = config.scale_factor
    x = ops.reshape(x, ints(rows // block, block, columns // block, -1), False)
    x = ops.transpose(x, ints(0, 2, 1, 3))
    x = ops.reshape(x, ints(1, rows * columns // block**2, -1), False)
    x = layers.linear(x, 'model.connector.modality_projection.proj')
    return ov.Model([named_output('last_hidden_state', x)], [pixels], 'vision_embeddings')


def embed_patches(
    layers: Layers, pixels: Node, root: str, patch: int, rows: int, columns: int
) -> Node:
    """Turn pixels into one token a patch, each with its position."""
    weights = layers.checkpoint
    name = f'{root}.embeddings'
    kernel = floats(weights[f'{name}.patch_embedding.weight'])
    x = ops.convolution(pixels, kernel, [patch, patch], [0, 0], [0, 0], [1, 1])
    x = ops.transpose(ops.reshape(x, ints(1, -1, rows * columns), False), ints(0, 2, 1))
    # For another size, the learned positions are interpolated. Taking the nearest one, as the
    # model does for padded pictures, spaces them unevenly and costs it the ability to count.
    table = weights[f'{name}.position_embedding.weight']
    side = round(len(table) ** 0.5)
    grid = np.einsum(
        'ry,cx,yxd->rcd',
        _interpolation(side, rows),
        _interpolation(side, columns),
        table.reshape(side, side, -1),
        optimize=True,
    )
    positions = grid.reshape(1, rows * columns, -1)
    return ops.add(x, floats(positions + weights[f'{name}.patch_embedding.bias']))


def _interpolation(old: int, new: int) -> np.ndarray:
    """Return the matrix that resamples `old` cells linearly to `new` ones."""
    centres = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    return np.maximum(1 - np.abs(centres[:, None] - np.arange(old)), 0)


def encoder_layer(layers: Layers, x: Node, name: str, vision: Any) -> Node:
    """Apply one layer of attention and feed-forward."""
    heads = vision.num_attention_heads
    width = vision.hidden_size
    y = layers.layer_norm(x, f'{name}.layer_norm1', vision.layer_norm_eps)
    query, key, value = (
        split_heads(layers.linear(y, f'{name}.self_attn.{part}_proj'), heads, width // heads)
        for part in 'qkv'
    )
    y = join_heads(ops.scaled_dot_product_attention(query, key, value), width)
    x = ops.add(x, layers.linear(y, f'{name}.self_attn.out_proj'))
    y = layers.layer_norm(x, f'{name}.layer_norm2', vision.layer_norm_eps)
    return ops.add(x, mlp(layers, y, f'{name}.mlp'))


def mlp(layers: Layers, x: Node, name: str) -> Node:
    """Apply a feed-forward block."""
    return layers.linear(gelu(layers.linear(x, f'{name}.fc1')), f'{name}.fc2')


def gelu(x: Node) -> Node:
    """The tanh form of GELU, as the sigmoid that it equals. The built-in one is slow on AVX2."""
    scale = 2 * (2 / np.pi) ** 0.5
    slope = ops.add(ops.multiply(ops.multiply(x, x), floats(scale * 0.044715)), floats(scale))
    return ops.multiply(x, ops.sigmoid(ops.multiply(x, slope)))
