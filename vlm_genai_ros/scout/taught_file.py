"""The `.taught` file: safetensors, so loading one runs no code."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.scout.locator import LOCATOR_ID, PATCH_COSTS, USUAL_PATCHES
from vlm_genai_ros.scout.taught import THUMBNAIL_SIZE, Fingerprints, Taught
from vlm_genai_ros.scout.thing_head import ThingHead
from vlm_genai_ros.settings.paths import typed_path

VERSION = 3
MAX_BYTES = 4 << 20
_KEY = 'vlm_genai_ros.taught'
_HEAD = ('windows', 'whole', 'bias')
_THING_HEAD = ('mean', 'projection', 'examples', 'weights', 'calibration')
# In the order of the checksum. Version 1 has the first four, and version 2 all but the last.
_TENSORS = (*_HEAD, 'landmarks', *_THING_HEAD, 'stamps', 'thumbnails', 'outlines')
_IN_16_BITS = ('landmarks', 'projection', 'examples')
_FACTS = ('question', 'answers', 'region', 'scout', 'fingerprint', 'sure_from', 'familiar_from')


def to_bytes(taught: Taught) -> bytes:
    """Return the content of a taught check's file."""
    numbers = {name: getattr(taught.head, name, None) for name in _HEAD}
    numbers |= {
        name: getattr(taught.thing_head, name, None) for name in (*_THING_HEAD, 'outlines')
    }
    tensors = {
        name: np.ascontiguousarray(each, np.float16 if name in _IN_16_BITS else np.float32)
        for name, each in {**numbers, 'landmarks': taught.landmarks}.items()
        if each is not None
    }
    tensors |= vars(taught.taught_on) if taught.taught_on else {}
    facts = {name: getattr(taught, name) for name in (*_FACTS, 'absent', 'locator')}
    facts['patches'] = taught.thing_head.patches if taught.thing_head else USUAL_PATCHES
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
    thing_head = _thing_head(facts, tensors) if 'mean' in tensors else None
    known = Fingerprints(stored['stamps'], stored['thumbnails']) if 'stamps' in stored else None
    fits = [len(answers) > 1, thing_head or (head and tensors['landmarks'].size)]
    if head:
        fits.append(head.windows.shape == head.whole.shape and head.bias.shape == (len(present),))
    if known:
        fits.append(known.thumbnails.shape == (len(known.stamps), math.prod(THUMBNAIL_SIZE)))
    if not all(fits):
        raise ValueError('its parts do not fit together')
    return Taught(
        question=str(facts['question']),
        answers=answers,
        region=tuple(map(float, facts['region'])),
        scout=str(facts['scout']),
        fingerprint=str(facts['fingerprint']),
        sure_from=float(limits[0]),
        head=head,
        landmarks=tensors.get('landmarks'),
        familiar_from=float(limits[1]),
        thing_head=thing_head,
        absent=absent,
        locator=str(facts.get('locator', LOCATOR_ID)),
        taught_on=known,
        id=id_,
    )


def _thing_head(facts: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> ThingHead:
    head = ThingHead(
        **{name: tensors[name] for name in _THING_HEAD},
        outlines=tensors.get('outlines'),
        patches=facts.get('patches', USUAL_PATCHES),
    )
    has_outlines_that_fit = head.outlines is None or head.outlines.shape == (len(head.examples), 4)
    if head.patches not in PATCH_COSTS or not has_outlines_that_fit:
        raise ValueError('its parts do not fit together')
    return head
