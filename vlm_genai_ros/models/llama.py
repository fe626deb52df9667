"""SmolVLM's language model: a stateful Llama in the form that `VLMPipeline` expects."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.op.util import Variable, VariableInfo

from vlm_genai_ros.models.layers import (
    Layers,
    Node,
    floats,
    ints,
    join_heads,
    matrix,
    named_input,
    named_output,
    split_heads,
)

_ROOT = 'model.text_model'


def build_text_embeddings(table: np.ndarray, precision: str) -> ov.Model:
    """Map token ids to their embeddings."""
    ids = named_input('input', [-1, -1], np.int64)
    rows = ops.gather(matrix(table, precision), ids, _scalar(0))
    return ov.Model([named_output('inputs_embeds', rows)], [ids], 'text_embeddings')


def build_language_model(layers: Layers, head: Layers, text: Any) -> ov.Model:
    """Map embeddings to logits, keeping keys and values as state. `head` makes the last layer."""
    decoder = _Decoder(layers, text)
    x = decoder.embeds
    for index in range(text.num_hidden_layers):
        x = decoder.layer(x, index)
    x = layers.rms_norm(x, f'{_ROOT}.norm', text.rms_norm_eps)
    output = 'lm_head' if 'lm_head.weight' in layers.checkpoint else f'{_ROOT}.embed_tokens'
    logits = named_output('logits', head.linear(x, output))
    inputs = [decoder.mask, decoder.positions, decoder.embeds, decoder.beams]
    return ov.Model([logits], decoder.sinks, inputs, 'language_model')


def _scalar(value: int) -> Node:
    return ops.constant(np.int64(value))


def _axis_size(x: Node, axis: Node) -> Node:
    return ops.gather(ops.shape_of(x), axis, _scalar(0))


class _Decoder:
    def __init__(self, layers: Layers, text: Any) -> None:
        self._layers = layers
        self._text = text
        self._size = getattr(text, 'head_dim', 0) or text.hidden_size // text.num_attention_heads
        self.mask = named_input('attention_mask', [-1, -1], np.int64)
        self.positions = named_input('position_ids', [-1, -1], np.int64)
        self.embeds = named_input('inputs_embeds', [-1, -1, text.hidden_size], np.float32)
        self.beams = named_input('beam_idx', [-1], np.int32)
        self.sinks: list[Node] = []
        self._batch = _axis_size(self.embeds, ints(0))
        self._cos, self._sin = self._rotations()
        self._bias = self._causal_bias()

    def layer(self, x: Node, index: int) -> Node:
        layers = self._layers
        text = self._text
        name = f'{_ROOT}.layers.{index}'
        y = layers.rms_norm(x, f'{name}.input_layernorm', text.rms_norm_eps)
        x = ops.add(x, self._attention(y, f'{name}.self_attn', index))
        y = layers.rms_norm(x, f'{name}.post_attention_layernorm', text.rms_norm_eps)
        gate = ops.swish(layers.linear(y, f'{name}.mlp.gate_proj'))
        y = ops.multiply(gate, layers.linear(y, f'{name}.mlp.up_proj'))
        return ops.add(x, layers.linear(y, f'{name}.mlp.down_proj'))

    def _attention(self, x: Node, name: str, index: int) -> Node:
        heads = self._text.num_attention_heads
        shared = self._text.num_key_value_heads
        query, key, value = (
            split_heads(self._layers.linear(x, f'{name}.{part}_proj'), count, self._size)
            for part, count in (('q', heads), ('k', shared), ('v', shared))
        )
        key = self._cached(self._rotate(key), f'past_key_values.{index}.keypresent.{index}.key')
        value = self._cached(value, f'past_key_values.{index}.valuepresent.{index}.value')
        y = ops.scaled_dot_product_attention(
            self._rotate(query), key, value, self._bias, floats(self._size**-0.5)
        )
        return self._layers.linear(join_heads(y, heads * self._size), f'{name}.o_proj')

    def _cached(self, new: Node, name: str) -> Node:
        """Append to the cache and repeat its heads, in the pattern that paged attention finds."""
        heads = self._text.num_attention_heads
        shared = self._text.num_key_value_heads
        info = VariableInfo()
        info.data_shape = ov.PartialShape([-1, shared, -1, self._size])
        info.data_type = ov.Type.f32
        info.variable_id = name
        variable = Variable(info)
        empty = ops.broadcast(floats(0), ops.concat([self._batch, ints(shared, 0, self._size)], 0))
        past = ops.gather(ops.read_value(empty, variable), self.beams, _scalar(0))
        whole = ops.concat([past, new], 2)
        self.sinks.append(ops.assign(whole, variable))
        if heads == shared:
            return whole
        shape = [self._batch, ints(shared, heads // shared), _axis_size(whole, ints(2))]
        repeated = ops.broadcast(
            ops.unsqueeze(whole, _scalar(2)),
            ops.concat([*shape, ints(self._size)], 0),
            broadcast_spec='BIDIRECTIONAL',
        )
        return ops.reshape(repeated, ints(0, heads, -1, self._size), True)

    def _rotations(self) -> tuple[Node, Node]:
        # transformers 5 moved rope_theta into rope_parameters.
        rope = getattr(self._text, 'rope_parameters', None) or vars(self._text)
        rates = float(rope['rope_theta']) ** -(np.arange(0, self._size, 2) / self._size)
        # Tables keep the angles exact on plugins that compute in 16 bits.
        angles = np.arange(self._text.max_position_embeddings)[:, None] * np.tile(rates, 2)
        cos, sin = (
            ops.unsqueeze(ops.gather(floats(table), self.positions, _scalar(0)), _scalar(1))
            for table in (np.cos(angles), np.sin(angles))
        )
        return cos, sin

    def _rotate(self, x: Node) -> Node:
        half = self._size // 2
        first = ops.slice(x, ints(0), ints(half), ints(1), ints(3))
        second = ops.slice(x, ints(half), ints(np.iinfo(np.int64).max), ints(1), ints(3))
        turned = ops.concat([ops.multiply(second, floats(-1)), first], -1)
        return ops.add(ops.multiply(x, self._cos), ops.multiply(turned, self._sin))

    def _causal_bias(self) -> Node:
        total = _axis_size(self.mask, _scalar(1))
        past = ops.subtract(total, _axis_size(self.embeds, _scalar(1)))
        keys = ops.range(_scalar(0), total, _scalar(1), 'i64')
        queries = ops.unsqueeze(ops.range(past, total, _scalar(1), 'i64'), _scalar(1))
        present = ops.unsqueeze(ops.not_equal(self.mask, _scalar(0)), ints(1, 2))
        visible = ops.logical_and(ops.less_equal(keys, queries), present)
        return ops.select(visible, floats(0), floats(np.finfo(np.float16).min))
