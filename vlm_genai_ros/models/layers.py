"""Transformer layers as OpenVINO operations, with optionally compressed weights."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from vlm_genai_ros.models.checkpoint import Checkpoint

Node = Any
_INT4_GROUP = 64


def ints(*values: int) -> Node:
    """Return a constant vector of 64-bit integers."""
    return ops.constant(np.array(values, np.int64))


def floats(values: Any) -> Node:
    """Return a float32 constant."""
    return ops.constant(np.asarray(values, np.float32))


def named_input(name: str, shape: list[int], kind: Any) -> Node:
    """Return a model input that the pipeline can find by name."""
    node = ops.parameter(shape, kind, name=name)
    node.output(0).set_names({name})
    return node


def named_output(name: str, node: Node) -> Node:
    """Return a model output that the pipeline can find by name."""
    node.output(0).set_names({name})
    return ops.result(node)


def split_heads(x: Node, heads: int, size: int) -> Node:
    """Turn [batch, tokens, heads * size] into [batch, heads, tokens, size]."""
    return ops.transpose(ops.reshape(x, ints(0, 0, heads, size), True), ints(0, 2, 1, 3))


def join_heads(x: Node, width: int) -> Node:
    """Undo `split_heads`."""
    return ops.reshape(ops.transpose(x, ints(0, 2, 1, 3)), ints(0, 0, width), True)


def matrix(values: np.ndarray, precision: str) -> Node:
    """Store a weight matrix as fp32, int8 (by row) or int4 (by group)."""
    if precision == 'fp32':
        return floats(values)
    rows, columns = values.shape
    if precision == 'int4' and columns % _INT4_GROUP == 0:
        groups = _quantized(values.reshape(rows, -1, _INT4_GROUP), ov.Type.u4)
        return ops.convert(ops.reshape(groups, ints(rows, columns), False), np.float32)
    return ops.convert(_quantized(values, ov.Type.u8), np.float32)


def multiplies_floats_faster() -> bool:
    """Say whether this is an x86 without VNNI, where packed weights slow large products down."""
    cpu = Path('/proc/cpuinfo')
    flags = cpu.read_text() if cpu.exists() else ''
    return 'avx2' in flags and 'vnni' not in flags


def _quantized(values: np.ndarray, kind: ov.Type) -> Node:
    """Build Convert, Subtract, Multiply: the pattern that plugins keep compressed in memory."""
    top = 2**kind.bitwidth - 1
    low = np.minimum(values.min(-1, keepdims=True), 0)
    high = np.maximum(values.max(-1, keepdims=True), 0)
    scale = np.maximum((high - low) / top, 1e-6).astype(np.float16)
    zero = np.clip(np.round(-low / scale), 0, top)
    levels = np.clip(np.round(values / scale) + zero, 0, top)
    centred = ops.subtract(_unsigned(levels, kind), _unsigned(zero, kind))
    return ops.multiply(centred, ops.constant(scale))


def _unsigned(levels: np.ndarray, kind: ov.Type) -> Node:
    flat: np.ndarray = levels.astype(np.uint8).ravel()
    if kind == ov.Type.u4:
        flat = np.pad(flat, (0, flat.size % 2))
        flat = flat[0::2] | (flat[1::2] << 4)
    tensor = ov.Tensor(kind, ov.Shape(list(levels.shape)))
    tensor.data.reshape(-1)[:] = flat
    return ops.convert(ov.op.Constant(tensor), np.float16)


class Layers:
    """Layers whose weights come from one checkpoint. With `unpack`, they load as floats."""

    def __init__(self, checkpoint: Checkpoint, precision: str, unpack: bool = False) -> None:
        self.checkpoint = checkpoint
        self._precision = precision
        self._unpack = unpack

    def linear(self, x: Node, name: str) -> Node:
        """Multiply by `name.weight`, and add `name.bias` if there is one."""
        weight = matrix(self.checkpoint[f'{name}.weight'], self._precision)
        if self._unpack:
            # This changes no value. It breaks the pattern, so the plugin folds it all at load.
            weight = ops.maximum(weight, floats(np.finfo(np.float16).min))
        y = ops.matmul(x, weight, False, True)
        return ops.add(y, self._row(f'{name}.bias')) if f'{name}.bias' in self.checkpoint else y

    def layer_norm(self, x: Node, name: str, epsilon: float) -> Node:
        """Normalise the mean and variance of the last axis."""
        y = ops.mvn(x, ints(-1), True, epsilon, 'inside_sqrt')
        return ops.add(ops.multiply(y, self._row(f'{name}.weight')), self._row(f'{name}.bias'))

    def rms_norm(self, x: Node, name: str, epsilon: float) -> Node:
        """Normalise the root mean square of the last axis."""
        mean = ops.reduce_mean(ops.power(x, floats([[[2]]])), ints(-1), True)
        inverse = ops.divide(floats([[[1]]]), ops.sqrt(ops.add(mean, floats([[[epsilon]]]))))
        return ops.multiply(self._row(f'{name}.weight'), ops.multiply(x, inverse))

    def _row(self, name: str) -> Node:
        return floats(self.checkpoint[name][None, None])
