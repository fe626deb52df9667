"""Tensors of a safetensors checkpoint, read one at a time as float32."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from vlm_genai_ros.core.errors import InputError


class Checkpoint:
    """All shards in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shards: dict[str, Any] = {}
        for path in sorted(folder.glob('*.safetensors')):
            try:
                shard: Any = safe_open(path, 'numpy')
            except SafetensorError as error:
                raise InputError(
                    f'{path} is damaged or cut short ({error}). Delete it and prepare again.'
                ) from None
            self._shards |= dict.fromkeys(shard.keys(), shard)

    def __contains__(self, name: str) -> bool:
        return name in self._shards

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._shards:
            raise InputError(f'{self._folder} has no safetensors weight named {name}.')
        return np.asarray(self._shards[name].get_tensor(name), np.float32)
