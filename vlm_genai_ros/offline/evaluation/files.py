"""The files of an evaluation's output folder."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.offline.outputs.folder import OutputFolder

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


def run_names(runs: Sequence[tuple[str, Path | None]]) -> list[str]:
    """Tell runs of one name apart by their files' folders, or else by their order."""
    names: list[str] = []
    for number, (name, file) in enumerate(runs):
        folders = [own.resolve().parent.parts for each, own in runs if each == name and own]
        if file and len(set(folders)) > 1:
            depth = next(n for n in count(1) if len({f[-n:] for f in folders}) == len({*folders}))
            name = '-'.join([*file.resolve().parent.parts[1:][-depth:], name])
        while name in names:
            name = f'{name}-{number + 1}'
        names.append(name)
    return names


def _names(runs: list[str]) -> list[str]:
    return [SCORES, REPORT, *(run + e for run in runs for e in (PARAMS, TUNED, RECORDS, EXTRA))]
