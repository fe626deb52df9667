"""A taught check, and its `.taught` file: safetensors, so loading one runs no code."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.scout.encoder import Encoder, view_of
from vlm_genai_ros.scout.head import Head, margins, probabilities
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.settings.paths import typed_path

VERSION = 2
MAX_BYTES = 1 << 20
UNSURE, UNFAMILIAR = 'unsure', 'unfamiliar'
_KEY = 'vlm_genai_ros.taught'
_WEIGHTS = ('windows', 'whole', 'bias', 'landmarks')
# The tensors in each version of the file.
_TENSORS = {1: _WEIGHTS, 2: (*_WEIGHTS, 'stamps', 'thumbnails')}
NO_STAMP, THUMBNAIL_SIZE = -1, (16, 10)


@dataclass(frozen=True)
class Fingerprints:
    """Enough of some frames to know them again: each one's stamp, and a row of grey levels."""

    stamps: np.ndarray
    thumbnails: np.ndarray


@dataclass(frozen=True)
class Taught:
    """A head, what it was taught for, and where it does not trust itself."""

    question: str
    region: tuple[float, ...]
    scout: str
    fingerprint: str
    head: Head
    # A lead of the best answer below this is doubt.
    sure_from: float
    # Whole pictures that span the teaching footage, and the likeness to one that is enough.
    landmarks: np.ndarray
    familiar_from: float
    # The frames that taught it, which no score may come from. Version 1 did not keep them.
    taught_on: Fingerprints | None = None

    def answer(self, embedding: np.ndarray, windows: np.ndarray, check: Check) -> CheckAnswer:
        """Return the answer about one frame, or with a second opinion perhaps a doubt."""
        logits = self.head.logits(view_of(embedding[None], windows, self.region))[0]
        shares = dict(zip(self.head.answers, probabilities(logits).tolist(), strict=True))
        doubt, may_doubt = None, check.second_opinion
        if may_doubt and (self.landmarks @ embedding[0].astype(float)).max() < self.familiar_from:
            doubt = UNFAMILIAR
        elif may_doubt and margins(logits) < self.sure_from:
            doubt = UNSURE
        answer = UNKNOWN if doubt else self.head.answers[int(logits.argmax())]
        if not check.choices:
            return CheckAnswer(answer, round(shares[YES], 4), doubt=doubt)
        rounded = {name: round(share, 6) for name, share in shares.items()}
        return CheckAnswer(answer, probabilities=rounded, doubt=doubt)

    def check_fits(self, name: str, check: Check, encoder: Encoder) -> None:
        """Refuse a check or a scout other than the one that this was taught for."""
        taught = f'checks.{name}.taught, {check.taught}, was taught'
        again = f'Teach it again, or empty checks.{name}.taught first.'
        for what, own, given in (
            ('question', self.question.strip(), check.question.strip()),
            ('answers', sorted(self.head.answers), sorted(answers_of(check))),
            ('region', list(self.region), list(check.region)),
        ):
            if own != given:
                raise InputError(f'{taught} for the {what} {own!r}, not {given!r}. {again}')
        if self.fingerprint != encoder.fingerprint:
            raise InputError(
                f'{taught} on the scout {self.scout} ({self.fingerprint}), and scout_model is '
                f'{encoder.model} ({encoder.fingerprint}). {again}'
            )

    def to_bytes(self) -> bytes:
        """Return the content of its file."""
        head = self.head
        tensors = {'windows': head.windows, 'whole': head.whole, 'bias': head.bias}
        tensors = {name: np.ascontiguousarray(each, np.float32) for name, each in tensors.items()}
        tensors['landmarks'] = np.ascontiguousarray(self.landmarks, np.float16)
        if known := self.taught_on:
            tensors |= {'stamps': known.stamps, 'thumbnails': known.thumbnails}
        version = VERSION if known else 1
        facts = {
            'version': version,
            'question': self.question,
            'answers': head.answers,
            'region': self.region,
            'scout': self.scout,
            'fingerprint': self.fingerprint,
            'sure_from': self.sure_from,
            'familiar_from': self.familiar_from,
        }
        text = json.dumps(facts)
        tensors['checksum'] = _checksum(text, [tensors[name] for name in _TENSORS[version]])
        return import_quietly('safetensors.numpy').save(tensors, {_KEY: text})


def answers_of(check: Check) -> tuple[str, ...]:
    """Return a check's possible answers."""
    return check.choices or (NO, YES)


def read_taught(given: str | Path) -> Taught:
    """Return the taught check in a file, or raise `InputError`."""
    path, safetensors = typed_path(given), import_quietly('safetensors')
    if not path.is_file():
        raise InputError(f'There is no file {path}. vlm-genai teach makes one.')
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f'it is over {MAX_BYTES >> 20} MiB')
        with safetensors.safe_open(path, 'numpy') as file:
            facts = json.loads(text := (file.metadata() or {})[_KEY])
            if facts['version'] in _TENSORS:
                tensors = [file.get_tensor(name) for name in _TENSORS[facts['version']]]
                if not np.array_equal(file.get_tensor('checksum'), _checksum(text, tensors)):
                    raise ValueError('its checksum is wrong')
                weights, known = tensors[: len(_WEIGHTS)], tensors[len(_WEIGHTS) :]
                taught = _checked(facts, *(tensor.astype(np.float32) for tensor in weights))
                return replace(taught, taught_on=Fingerprints(*known) if known else None)
    except Exception as error:
        raise InputError(
            f'{path} is damaged, or no file from vlm-genai teach ({error!s:.200}). Teach again.'
        ) from None
    raise InputError(f'{path} is of version {facts["version"]!s:.20}. Upgrade vlm_genai_ros.')


def _checksum(facts: str, tensors: Sequence[np.ndarray]) -> np.ndarray:
    """A weight that a bad copy has changed would still give answers, but wrong ones."""
    content = facts.encode() + b''.join(tensor.tobytes() for tensor in tensors)
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)


def _checked(facts: dict[str, Any], *tensors: np.ndarray) -> Taught:
    windows, whole, bias, landmarks = tensors
    answers = tuple(map(str, facts['answers']))
    sure_from, familiar_from = float(facts['sure_from']), float(facts['familiar_from'])
    shape = (len(answers), landmarks.shape[1])
    fits = (windows.shape, whole.shape, bias.shape) == (shape, shape, shape[:1])
    if not fits or len(answers) < 2 or not landmarks.size:
        raise ValueError('its parts do not fit together')
    if not all(
        np.isfinite(each).all() for each in (*tensors, np.array([sure_from, familiar_from]))
    ):
        raise ValueError('it holds a value that is no number')
    return Taught(
        str(facts['question']),
        tuple(map(float, facts['region'])),
        str(facts['scout']),
        str(facts['fingerprint']),
        Head(answers, windows, whole, bias),
        sure_from,
        landmarks,
        familiar_from,
    )
