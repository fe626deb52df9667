"""Gets a model from the hub or a folder into the form that the node loads."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models import store
from vlm_genai_ros.models.exporter import Export, Report
from vlm_genai_ros.models.runtime import INSTALL_HINT, import_quietly
from vlm_genai_ros.models.store import LANGUAGE_MODEL, MANIFEST, MANIFEST_SCHEMA
from vlm_genai_ros.settings.paths import typed_path

WEIGHTS = ('int8', 'int4', 'fp32')
# The module that converts each type of model without torch.
_CONVERTERS = {'idefics3': 'smolvlm', 'smolvlm': 'smolvlm', 'siglip': 'siglip2'}
_CHECKPOINT_FILES = ['*.json', '*.txt', '*.jinja', 'model*.safetensors']


def prepare(
    model: str,
    output: Path | None = None,
    weights: str = 'int8',
    size: tuple[int, int] | None = None,
    report: Report = lambda step: None,
    trust_remote_code: bool = False,
) -> Path:
    """Return the folder of the prepared model, making it first unless it is there.

    The name `scout` means the default scout.
    """
    model = store.DEFAULT_SCOUT if model == 'scout' else model
    folder = _prepared(model, output, weights, size, report, trust_remote_code)
    if (folder / store.SCOUT_MODEL).is_file():
        _give_locator(folder, weights, report)
    return folder


def _give_locator(scout: Path, weights: str, report: Report) -> None:
    """Give a scout today's locator. One from an earlier release still works, so it may stay."""
    converter = import_quietly('vlm_genai_ros.models.dinov2')
    if converter.has_current_locator(scout):
        return
    report('Converting the locator')
    own_weights = store.read_manifest(scout).get('weights', weights)
    try:
        converter.add_locator(download_checkpoint(store.LOCATOR), scout, own_weights)
    except (InputError, OSError) as error:
        if not (scout / store.SCOUT_LOCATOR).is_file():
            raise
        report(f'{error} Keeping the earlier locator, which is slower')


def _prepared(
    model: str,
    output: Path | None,
    weights: str,
    size: tuple[int, int] | None,
    report: Report,
    trust_remote_code: bool,
) -> Path:
    source = typed_path(model)
    if source.is_dir():
        if _is_converted(source) and not (output or size or weights != 'int8'):
            return source.resolve()
        model = str(source.resolve())
    elif not store.is_hub_id(model):
        raise InputError(f'{model!r} is neither a folder nor a hub id such as owner/model.')
    variant = [f'{size[0]}x{size[1]}' if size else '', '' if weights == 'int8' else weights]
    default = store.folder_for(model.lstrip('/'), '-'.join(filter(None, variant)))
    target = typed_path(output or default).resolve()
    manifest = {
        'schema': MANIFEST_SCHEMA,
        'source': model,
        'weights': weights,
        'size': list(size) if size else None,
    }
    if _is_done(target, manifest):
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    # The work happens beside the target, so that only a finished model ever has its name.
    staging = target.with_name(f'.{target.name}.partial')
    lock_path = target.with_name(f'.{target.name}.lock')
    with FileLock(lock_path):
        try:
            if not _is_done(target, manifest):
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                _make(model, staging, target, weights, size, report, trust_remote_code)
                (staging / MANIFEST).write_text(json.dumps(manifest, indent=2))
                os.sync()
                staging.rename(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            lock_path.unlink(missing_ok=True)
    return target


def download(hub_id: str, patterns: list[str] | None, folder: Path | None = None) -> Path:
    """Fetch a repository's files, into the hub's cache unless `folder` is given."""
    os.environ.setdefault('HF_HUB_DISABLE_TELEMETRY', '1')
    if not sys.stderr.isatty():
        os.environ.setdefault('HF_HUB_DISABLE_PROGRESS_BARS', '1')
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise InputError(f'Downloading needs huggingface_hub. {INSTALL_HINT}') from None
    try:
        return Path(snapshot_download(hub_id, allow_patterns=patterns, local_dir=folder))
    except Exception as error:
        cause = ' '.join(str(error).split())[:300]
        raise InputError(
            f'Cannot download {hub_id}. Check the name and the network; a gated model needs '
            f'HF_TOKEN. ({cause})'
        ) from None


def download_checkpoint(hub_id: str) -> Path:
    """Fetch the weights, configuration and tokenizer of a transformers model."""
    return download(hub_id, _CHECKPOINT_FILES)


def _is_converted(folder: Path) -> bool:
    return any((folder / file).is_file() for file in (LANGUAGE_MODEL, store.SCOUT_MODEL))


def _is_done(target: Path, manifest: dict[str, Any]) -> bool:
    if store.read_manifest(target) == manifest and _is_converted(target):
        return True
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f'{target} holds something else. Remove it, or choose another --output.')
    return False


def _make(
    model: str,
    staging: Path,
    target: Path,
    weights: str,
    size: tuple[int, int] | None,
    report: Report,
    trust_remote_code: bool,
) -> None:
    is_local = Path(model).is_dir()
    report(f'Looking at {model}')
    source = Path(model) if is_local else download(model, ['config.json', LANGUAGE_MODEL])
    try:
        model_type = json.loads((source / 'config.json').read_text()).get('model_type')
    except (OSError, ValueError):
        raise InputError(f'{model} has no readable config.json, so it is no model.') from None
    if (source / LANGUAGE_MODEL).is_file():
        if size or weights != 'int8':
            raise InputError(
                f'{model} is converted already, so --size and --weights cannot apply.'
            )
        report('Fetching the OpenVINO model as it is')
        if is_local:
            shutil.copytree(source, staging, dirs_exist_ok=True)
        else:
            download(model, None, staging)
    elif model_type in _CONVERTERS:
        os.environ.setdefault('TRANSFORMERS_VERBOSITY', 'error')
        converter = import_quietly(f'vlm_genai_ros.models.{_CONVERTERS[model_type]}')
        report('Downloading the weights')
        source = source if is_local else download_checkpoint(model)
        converter.convert(source, staging, weights, size, report)
    elif size:
        raise InputError(f'--size is for SmolVLM and the scout, and {model} is {model_type}.')
    else:
        export = Export(model, str(model_type), weights, trust_remote_code)
        export.check()
        if not is_local:
            report(f'Will download {_weights_of(model)}')
        export.announce(report)
        export.run(staging, target, report)


def _weights_of(hub_id: str) -> str:
    """Name a repository's weights, with their size if the hub tells it."""
    from huggingface_hub import model_info

    try:
        files = model_info(hub_id, files_metadata=True).siblings or []
    except Exception:
        files = []
    size = sum(file.size or 0 for file in files if file.rfilename.endswith('.safetensors'))
    amount = f', {size / 1e9:.1f} GB,' if size else ''
    return f"the weights of {hub_id}{amount} to Hugging Face's cache, unless they are there"
