"""The files of an evaluation's output folder."""

import json
from contextlib import suppress
from pathlib import Path

from vlm_genai_ros.outputs.files import IsInput
from vlm_genai_ros.outputs.folder import OutputFolder

SCORES, REPORT, CACHE = 'scores.json', 'report.html', 'cache.sqlite'
# What follows a run's name in each of its files.
PARAMS, TUNED, RECORDS, EXTRA = '.params.yaml', '.tuned.yaml', '.jsonl', '.extra.jsonl'


def results_folder(path: str | Path, runs: list[str], is_input: IsInput) -> OutputFolder:
    """Return the folder, or refuse one in which the runs' files would replace somebody else's."""
    folder = OutputFolder(path, 'evaluate', is_input)
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = json.loads((folder.path / SCORES).read_bytes())['runs']
        folder.adopt(_names([Path(run['name']).name for run in earlier]))
    folder.claim(_names(runs))
    return folder


def _names(runs: list[str]) -> list[str]:
    return [SCORES, REPORT, *(run + e for run in runs for e in (PARAMS, TUNED, RECORDS, EXTRA))]
