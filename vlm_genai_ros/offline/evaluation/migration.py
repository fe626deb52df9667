"""Opens an output folder whose `scores.json` has schema 1, and keeps all its results.

Such a folder may have no list of the files that are ours, so nothing tells whether the user has
changed one. It may also hold `<run>.tuned.yaml`, which a robot may run on and which is not written
any more. So its results are set aside, and never replaced.
"""

import json
import logging
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.evaluation import files
from vlm_genai_ros.offline.outputs.files import IsInput, uninterrupted
from vlm_genai_ros.offline.outputs.folder import OutputFolder

_log = logging.getLogger(__name__)
_KEPT_IN = 'schema-1'


def make_room(folder: OutputFolder, names: Sequence[str], is_input: IsInput) -> None:
    """Claim these files, and set the results of schema 1 aside, if there are any."""
    runs = _runs_of_schema_1(folder.path)
    results = _existing(folder.path, files.result_names(runs)) if runs else []
    moved = [file for file in results if not is_input(file)]
    folder.claim(name for name in names if folder.path / name not in moved)
    if not runs:
        return

    tuned = _existing(folder.path, [f'{run}.tuned.yaml' for run in runs])
    # A parameter file names the taught files that are beside it.
    taught = [file for file in folder.path.glob('*.taught') if file.is_file()]
    with folder.locked():
        aside = _free_name(folder.path)
        try:
            aside.mkdir()
            for file in (*results, *tuned, *taught):
                shutil.copy2(file, aside)
        except OSError as error:
            shutil.rmtree(aside, ignore_errors=True)
            raise InputError(
                f'Cannot keep the earlier results in {aside}: {error.strerror}. Make room, or '
                'write somewhere else.'
            ) from None
        with uninterrupted():
            for file in moved:
                file.unlink()
    what = 'and their tuned files are' if tuned else 'are'
    _log.warning('The results of an earlier release %s now in %s.', what, aside)


def _runs_of_schema_1(folder: Path) -> list[str]:
    try:
        scores = json.loads((folder / files.SCORES).read_bytes())
        return [Path(run['name']).name for run in scores['runs']] if scores['schema'] == 1 else []
    except (OSError, ValueError, LookupError, TypeError):
        # There is none, or it is somebody else's, which `claim` refuses.
        return []


def _existing(folder: Path, names: Sequence[str]) -> list[Path]:
    return [folder / name for name in dict.fromkeys(names) if (folder / name).is_file()]


def _free_name(folder: Path) -> Path:
    paths = (folder / (f'{_KEPT_IN}.{number}' if number else _KEPT_IN) for number in count())
    return next(path for path in paths if not path.exists())
