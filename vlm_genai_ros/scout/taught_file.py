"""The `.taught` file: safetensors, so loading one runs no code."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.scout.locator import LOCATOR_ID
from vlm_genai_ros.scout.point_head import PointHead
from vlm_genai_ros.scout.taught import THUMBNAIL_SIZE, Fingerprints, Taught
from vlm_genai_ros.settings.paths import typed_path

VERSION = 2
MAX_BYTES = 4 << 20
_KEY = 'vlm_genai_ros.taught'
_HEAD = ('windows', 'whole', 'bias')
_POINT_HEAD = tuple(field.name for field in fields(PointHead))
# In the order of the checksum. Version 1 has the first four.
_TENSORS = (*_HEAD, 'landmarks', *_POINT_HEAD, 'stamps', 'thumbnails')
_IN_16_BITS = ('landmarks', 'projection', 'examples')
_FACTS = ('question', 'answers', 'region', 'scout', 'fingerprint', 'sure_from', 'familiar_from')


def to_bytes(taught: Taught) -> bytes:
    """Return the content of a taught check's file."""
    numbers = {name: getattr(taught.head, name, None) for name in _HEAD}
    numbers |= {name: getattr(taught.point_head, name, None) for name in _POINT_HEAD}
    tensors = {
        name: np.ascontiguousarray(each, np.float16 if name in _IN_16_BITS else np.float32)
        for name, each in {**numbers, 'landmarks': taught.landmarks}.items()
        if each is not None
    }
    tensors |= vars(taught.taught_on) if taught.taught_on else {}
    facts = {name: getattr(taught, name) for name in (*_FACTS, 'absent', 'locator')}
    text = json.dumps({'version': VERSION, **facts})
    tensors['checksum'] = _checksum(text, (tensors[n] for n in _TENSORS if n in tensors))
    return import_quietly('safetensors.numpy').save(tensors, {_KEY: text})


def read_taught(given: str | Path) -> Taught:
    """Return the taught check in a file, or raise `InputError`."""
    path = typed_path(given)
    safetensors = import_quietly('safetensors')
    if not path.is_file():
        raise InputError(f'There is no file {path}. vlm-genai teach makes one.')
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f'it is over {MAX_BYTES >> 20} MiB')
        with safetensors.safe_open(path, 'numpy') as file:
            facts = json.loads(text := (file.metadata() or {})[_KEY])
            names = file.keys()
            if facts['version'] in range(1, VERSION + 1):
                tensors = {name: file.get_tensor(name) for name in _TENSORS if name in names}
                checksum = _checksum(text, tensors.values())
                if not np.array_equal(file.get_tensor('checksum'), checksum):
                    raise ValueError('its checksum is wrong')
                return _checked(facts, tensors, checksum.tobytes().hex()[:8])
    except Exception as error:
        raise InputError(
            f'{path} is damaged, or no file from vlm-genai teach ({error!s:.200}). Teach again.'
        ) from None
    raise InputError(f'{path} is of version {facts["version"]!s:.20}. Upgrade vlm_genai_ros.')


def _checksum(facts: str, tensors: Iterable[np.ndarray]) -> np.ndarray:
    """A weight that a bad copy has changed would still give answers, but wrong ones."""
    content = facts.encode() + b''.join(tensor.tobytes() for tensor in tensors)
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)


def _checked(facts: Mapping[str, Any], stored: Mapping[str, np.ndarray], id_: str) -> Taught:
    tensors = {name: tensor.astype(np.float32) for name, tensor in stored.items()}
    answers = tuple(map(str, facts['answers']))
    absent = str(facts.get('absent', ''))
    limits = np.array([facts['sure_from'], facts['familiar_from']], float)
    if not all(np.isfinite(each).all() for each in (*tensors.values(), limits)):
        raise ValueError('it holds a value that is no number')
    present = tuple(answer for answer in answers if answer != absent)
    head = Head(present, *(tensors[name] for name in _HEAD)) if 'bias' in tensors else None
    point_head = PointHead(*(tensors[n] for n in _POINT_HEAD)) if 'mean' in tensors else None
    known = Fingerprints(stored['stamps'], stored['thumbnails']) if 'stamps' in stored else None
    fits = [len(answers) > 1, point_head or (head and tensors['landmarks'].size)]
    if head:
        fits.append(head.windows.shape == head.whole.shape and head.bias.shape == (len(present),))
    if known:
        fits.append(known.thumbnails.shape == (len(known.stamps), np.prod(THUMBNAIL_SIZE)))
    if not all(fits):
        raise ValueError('its parts do not fit together')
    return Taught(
        str(facts['question']),
        answers,
        tuple(map(float, facts['region'])),
        str(facts['scout']),
        str(facts['fingerprint']),
        float(limits[0]),
        head,
        tensors.get('landmarks'),
        float(limits[1]),
        point_head,
        absent,
        str(facts.get('locator', LOCATOR_ID)),
        known,
        id_,
    )
