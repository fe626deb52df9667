"""Where prepared models live, and how `model_path` finds one."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.fields import DEFAULT_MODEL
from vlm_genai_ros.settings.paths import typed_path

MANIFEST = 'vlm_genai_ros.json'
MANIFEST_SCHEMA = 1
LANGUAGE_MODEL = 'openvino_language_model.xml'
DEFAULT_SCOUT = 'google/siglip2-base-patch16-224'
SCOUT_MODEL, SCOUT_TEXT_MODEL = 'openvino_scout_model.xml', 'openvino_scout_text_model.xml'
# The scout's second encoder, which tells where a thing is, and the layers whose features it gives.
LOCATOR, LOCATOR_LAYERS, SCOUT_LOCATOR = 'facebook/dinov2-small', (6, 10), 'openvino_locator.xml'
SCOUT_FACTS, SCOUT_TOKENS, SCOUT_TOKENIZER = 'scout.json', 'tokens.safetensors', 'tokenizer.json'
# By the model and its input size, which is empty for its own. `make bench ARGS=default-model`
# chooses them.
_THRESHOLDS: dict[tuple[object, tuple[int, ...]], float] = {
    (DEFAULT_MODEL, ()): 0.87,
    (DEFAULT_MODEL, (512, 512)): 0.87,
    (DEFAULT_MODEL, (512, 320)): 0.55,
}


def cache_root() -> Path:
    """Return this project's folder in the user's cache."""
    return typed_path(user_cache_dir('vlm_genai_ros'))


def is_hub_id(name: str) -> bool:
    """Say whether the name has the form `owner/model`."""
    return bool(re.fullmatch(r'\w[\w.-]*/\w[\w.-]*', name))


def folder_for(hub_id: str, variant: str = '') -> Path:
    """Return where `prepare` puts a model."""
    return cache_root() / 'models' / '-'.join(filter(None, (hub_id.replace('/', '--'), variant)))


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return how `prepare` made the folder, or nothing if another tool did."""
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_text()))
    except (OSError, ValueError, TypeError):
        return {}
    if manifest.get('schema') != MANIFEST_SCHEMA:
        raise InputError(f'{folder} was prepared by a newer release. Upgrade vlm_genai_ros.')
    return manifest


def measured_threshold(folder: Path) -> float | None:
    """Return the threshold that was measured for a prepared model, if one was."""
    manifest = read_manifest(folder)
    size = tuple(manifest.get('size') or ())
    return (
        _THRESHOLDS.get((manifest.get('source'), size))
        if manifest.get('weights') != 'int4'
        else None
    )


def find_scout(scout_model: str) -> Path:
    """Return the folder of a scout. This never downloads."""
    name = scout_model or DEFAULT_SCOUT
    if folder := _prepared(name, SCOUT_MODEL):
        return folder
    if name == DEFAULT_SCOUT:
        raise InputError('The scout is not prepared. Run: vlm-genai prepare scout')
    raise InputError(
        f'scout_model {name} is no prepared scout. Run: vlm-genai prepare '
        + (shlex.quote(name) if is_hub_id(name) else f'scout --output {shlex.quote(name)}')
    )


def find_model(model_path: str) -> Path:
    """Return the folder of a local model. This never downloads."""
    name = model_path or DEFAULT_MODEL
    path = typed_path(name)
    if folder := _prepared(name, LANGUAGE_MODEL):
        return folder
    if _prepared(name, SCOUT_MODEL):
        raise InputError(f'{name} is a scout, which writes no text. Give it as scout_model.')
    command = f'vlm-genai prepare {shlex.quote(name)}'
    if path.is_dir():
        raise InputError(f'{path} holds no OpenVINO model. To convert it, run: {command}')
    if is_hub_id(name):
        raise InputError(f'The model {name} is not prepared. Run: {command}')
    raise InputError(
        f'There is no model folder {path}. To make one, run: '
        f'vlm-genai prepare --output {shlex.quote(str(path))}'
    )


def _prepared(name: str, file: str) -> Path | None:
    for folder in (typed_path(name), *([folder_for(name)] if is_hub_id(name) else [])):
        if (folder / file).is_file():
            read_manifest(folder)
            return folder
    return None
