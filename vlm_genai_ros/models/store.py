"""Where prepared models live, and how `model_path` finds one."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.fields import DEFAULT_MODEL
from vlm_genai_ros.settings.paths import typed_path

MANIFEST = 'vlm_genai_ros.json'
MANIFEST_SCHEMA = 1
LANGUAGE_MODEL = 'openvino_language_model.xml'


def cache_root() -> Path:
    """Return this project's folder in the user's cache."""
    return Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache') / 'vlm_genai_ros'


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


def find_model(model_path: str) -> Path:
    """Return the folder of a local model. This never downloads."""
    name = model_path or DEFAULT_MODEL
    path = typed_path(name)
    for folder in (path, *([folder_for(name)] if is_hub_id(name) else [])):
        if (folder / LANGUAGE_MODEL).is_file():
            read_manifest(folder)
            return folder
    command = f'vlm-genai prepare {shlex.quote(name)}'
    if path.is_dir():
        raise InputError(f'{path} holds no OpenVINO model. To convert it, run: {command}')
    if is_hub_id(name):
        raise InputError(f'The model {name} is not prepared. Run: {command}')
    raise InputError(
        f'There is no model folder {path}. To make one, run: '
        f'vlm-genai prepare --output {shlex.quote(str(path))}'
    )
