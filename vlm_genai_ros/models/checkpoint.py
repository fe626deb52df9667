"""Tensors of a safetensors checkpoint, read one at a time as float32."""

import json
from pathlib import Path

import numpy as np

from vlm_genai_ros.core.errors import InputError

# The safetensors library cannot give bfloat16 to NumPy, which has no such type.
_STORED_AS = {'F32': '<f4', 'F16': '<f2', 'BF16': '<u2'}


class Checkpoint:
    """All shards in a folder, mapped from disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tensors: dict[str, tuple[np.ndarray, str, list[int]]] = {}
        for path in sorted(folder.glob('*.safetensors')):
            data = np.memmap(path, np.uint8, 'r')
            start = 8 + int.from_bytes(data[:8].tobytes(), 'little')
            for name, entry in json.loads(data[8:start].tobytes()).items():
                if name != '__metadata__':
                    first, last = entry['data_offsets']
                    if start + last > len(data):
                        raise InputError(f'{path} is cut short. Delete it and prepare again.')
                    raw = data[start + first : start + last]
                    self._tensors[name] = (raw, entry['dtype'], entry['shape'])

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._tensors:
            raise InputError(f'{self._folder} has no safetensors weight named {name}.')
        raw, kind, shape = self._tensors[name]
        values = np.frombuffer(raw, _STORED_AS[kind]).reshape(shape)
        if kind == 'BF16':
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)
