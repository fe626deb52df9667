"""The names of the files in an evaluation's output folder."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

SCORES = 'scores.json'
REPORT = 'report.html'
CACHE = 'cache.sqlite'
# What follows a run's name in each of its files.
PARAMS = '.params.yaml'
RECORDS = '.jsonl'
EXTRA = '.extra.jsonl'


def result_names(runs: Sequence[str]) -> list[str]:
    """Return the files that an evaluation of these runs may write."""
    own = [f'{run}{ending}' for run in runs for ending in (PARAMS, RECORDS, EXTRA)]
    return [SCORES, REPORT, *own]


def run_names(runs: Sequence[tuple[str, Path | None]]) -> list[str]:
    """Tell runs of one name apart by their files' folders, or else by their order."""
    names: list[str] = []
    for number, (name, file) in enumerate(runs, start=1):
        folders = {_folders(own) for each, own in runs if each == name and own}
        if file and len(folders) > 1:
            depth = next(n for n in count(1) if len({f[-n:] for f in folders}) == len(folders))
            name = '-'.join([*_folders(file)[1:][-depth:], name])
        while name in names:
            name = f'{name}-{number}'
        names.append(name)
    return names


def _folders(file: Path) -> tuple[str, ...]:
    """Return the folders above a file, from the root down."""
    return file.resolve().parent.parts
