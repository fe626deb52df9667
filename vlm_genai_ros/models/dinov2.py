"""Converts DINOv2 into the scout's locator, without torch."""

import json
import tempfile
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from vlm_genai_ros.models.checkpoint import Checkpoint
from vlm_genai_ros.models.layers import (
    Node,
    floats,
    ints,
    join_heads,
    named_input,
    named_output,
    split_heads,
)
from vlm_genai_ros.models.quantization import (
    Arithmetic,
    Floats,
    Integers,
    Linear,
    calibration_pictures,
    per_feature,
)
from vlm_genai_ros.models.siglip import gelu
from vlm_genai_ros.models.store import LOCATOR_LAYERS, SCOUT_LOCATOR

_MEAN = np.array([0.485, 0.456, 0.406])
_DEVIATION = np.array([0.229, 0.224, 0.225])
# The name of the converted network. A locator with another gives the same features, more slowly.
_NAME = 'scout_locator_2'
# The usual number of patches, in the usual shape.
_CALIBRATION_SIZE = (420, 238)


def has_current_locator(scout: Path) -> bool:
    """Say whether a scout's folder has the locator that `add_locator` would make."""
    file = scout / SCOUT_LOCATOR
    return file.is_file() and f'name="{_NAME}"' in file.read_text(errors='replace')


def add_locator(source: Path, scout: Path, weights: str) -> None:
    """Convert a checkpoint into a scout's folder. It appears whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix='.locator', dir=scout) as draft:
        file = Path(draft, SCOUT_LOCATOR)
        ov.save_model(_locator(source, weights), file, compress_to_fp16=False)
        (scout / SCOUT_LOCATOR).unlink(missing_ok=True)
        for part in (file.with_suffix('.bin'), file):
            part.replace(scout / part.name)


def _locator(source: Path, weights: str) -> ov.Model:
    """Fewer bits than 8 would save little memory here, so `int4` gives 8 too."""
    exact = Floats()
    network = _Network(source, exact)
    model = network.model()
    if weights == 'fp32':
        return model
    ranges = exact.ranges(network.rgb, calibration_pictures(*_CALIBRATION_SIZE))
    return _Network(source, Integers(ranges)).model()


class _Network:
    """Its tokens are [1, features, 1, tokens], and each token's features have a mean of zero.

    So a layer norm is a division by the length, and its weights join those of the next layer.
    """

    def __init__(self, source: Path, arithmetic: Arithmetic) -> None:
        self.rgb = named_input('rgb', [1, -1, -1, 3], np.uint8)
        self._config = json.loads((source / 'config.json').read_text())
        self._width = self._config['hidden_size']
        self._weights = Checkpoint(source)
        self._apply = arithmetic.apply

    def model(self) -> ov.Model:
        """Map a picture of any size, as RGB bytes, to the features of each patch."""
        x = self._tokens()
        gain, bias = self._norm('layernorm')
        tapped = []
        for index in range(max(LOCATOR_LAYERS)):
            x = self._attend(x, f'encoder.layer.{index}')
            x = self._feed_forward(x, f'encoder.layer.{index}')
            if index + 1 in LOCATOR_LAYERS:
                y = ops.add(ops.multiply(self._unit(x), per_feature(gain)), per_feature(bias))
                tapped.append(ops.normalize_l2(y, ints(1), 1e-12, 'add'))
        tokens = _by_token(ops.concat(tapped, 1))
        # The first token stands for the whole picture.
        patches = ops.slice(tokens, ints(1), ints(2**31), ints(1), ints(1))
        return ov.Model([named_output('features', patches)], [self.rgb], _NAME)

    def _tokens(self) -> Node:
        x = ops.multiply(ops.convert(self.rgb, np.float32), floats(1 / 255 / _DEVIATION))
        x = ops.transpose(ops.subtract(x, floats(_MEAN / _DEVIATION)), ints(0, 3, 1, 2))
        kernel, bias = self._linear('embeddings.patch_embeddings.projection')
        strides = [self._config['patch_size']] * 2
        x = ops.convolution(x, floats(_centred(kernel)), strides, [0, 0], [0, 0], [1, 1])
        first, table = np.split(self._weights['embeddings.position_embeddings'][0], [1])
        side = round(len(table) ** 0.5)
        grid = _centred((table + bias).T).reshape(1, self._width, side, side)
        size = ops.gather(ops.shape_of(x), ints(2, 3), ops.constant(np.int64(0)))
        positions = ops.interpolate(floats(grid), size, 'cubic', 'sizes', axes=ints(2, 3))
        patches = ops.reshape(ops.add(x, positions), ints(1, self._width, 1, -1), False)
        whole = _centred((self._weights['embeddings.cls_token'] + first).ravel())
        return ops.concat([per_feature(whole), patches], 3)

    def _attend(self, x: Node, name: str) -> Node:
        heads = self._config['num_attention_heads']
        layers = [
            self._after_norm(f'{name}.attention.attention.{part}', f'{name}.norm1')
            for part in ('query', 'key', 'value')
        ]
        query, key, value = (
            split_heads(_by_token(y), heads, self._width // heads)
            for y in self._apply(self._unit(x), f'{name}.norm1', layers)
        )
        y = join_heads(ops.scaled_dot_product_attention(query, key, value), self._width)
        y = ops.transpose(ops.unsqueeze(y, ints(1)), ints(0, 3, 1, 2))
        return self._add(x, y, f'{name}.attention.output.dense', f'{name}.layer_scale1')

    def _feed_forward(self, x: Node, name: str) -> Node:
        first = self._after_norm(f'{name}.mlp.fc1', f'{name}.norm2')
        (y,) = self._apply(self._unit(x), f'{name}.norm2', [first])
        return self._add(x, gelu(y), f'{name}.mlp.fc2', f'{name}.layer_scale2')

    def _add(self, x: Node, y: Node, name: str, scale_name: str) -> Node:
        """Add to the tokens what a scaled linear layer makes of `y`."""
        weight, bias = self._linear(name)
        scale = self._weights[f'{scale_name}.lambda1']
        layer = Linear(_centred(weight * scale[:, None]), _centred(bias * scale))
        return ops.add(x, self._apply(y, name, [layer])[0])

    def _unit(self, x: Node) -> Node:
        return ops.normalize_l2(x, ints(1), self._width * self._config['layer_norm_eps'], 'add')

    def _after_norm(self, name: str, norm_name: str) -> Linear:
        weight, bias = self._linear(name)
        gain, shift = self._norm(norm_name)
        return Linear(weight * gain, bias + weight @ shift)

    def _norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a layer norm's gain and shift, for tokens of unit length."""
        gain, shift = self._linear(name)
        return gain * self._width**0.5, shift

    def _linear(self, name: str) -> Linear:
        return Linear(self._weights[f'{name}.weight'], self._weights[f'{name}.bias'])


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(0)


def _by_token(x: Node) -> Node:
    """Turn [1, features, 1, tokens] into [1, tokens, features]."""
    return ops.squeeze(ops.transpose(x, ints(0, 2, 3, 1)), ints(1))
