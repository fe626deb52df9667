"""Keeps an output folder to one whole evaluation."""

import errno
import json
import os
import shutil
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vlm_genai_ros.core.errors import InputError

SCORES, REPORT = 'scores.json', 'report.html'
# What follows a run's name in each of its files.
PARAMS, TUNED, RECORDS, EXTRA = '.params.yaml', '.tuned.yaml', '.jsonl', '.extra.jsonl'
_DRAFT, _REPLACED = '.unfinished', '.replaced.json'


@contextmanager
def replacing(folder: Path, keep: Collection[Path] = ()) -> Iterator[Path]:
    """Yield a folder to write into. Only if all goes well do its files replace the old results.

    The files of earlier runs go, except those in `keep`. Nothing else is touched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock, draft = FileLock(folder / '.lock'), folder / _DRAFT
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f'Another evaluate is writing to {folder}. Wait for it, or give another --output.'
        ) from None
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        _move_in(draft, folder, {path.resolve() for path in keep})
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(f'Cannot write the results into {folder}: {error.strerror}.') from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()


def _move_in(draft: Path, folder: Path, keep: Collection[Path]) -> None:
    """Take the old scores out first, and put the new ones in last.

    Several files cannot be renamed in one step. This way, even after a power cut or SIGKILL, a
    `scores.json` or a report stands only beside its own run's files.
    """
    new = sorted(draft.iterdir(), key=lambda file: (file.name == SCORES, file.name == REPORT))
    for file in new:
        with file.open('rb') as opened:
            os.fsync(opened.fileno())
    names = {*_run_names(folder / SCORES), *_run_names(folder / _REPLACED)}
    old = [folder / f'{name}{end}' for name in names for end in (PARAMS, TUNED, RECORDS, EXTRA)]
    # If this is cut short, the next evaluation learns from the note whose files are here.
    note = {'runs': [{'name': name} for name in (*names, *_run_names(draft / SCORES))]}
    (draft / _REPLACED).write_text(json.dumps(note))
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        (draft / _REPLACED).replace(folder / _REPLACED)
        for file in (folder / SCORES, folder / REPORT, *old):
            if file.resolve() not in keep:
                file.unlink(missing_ok=True)
        for file in new:
            file.replace(folder / file.name)
        (folder / _REPLACED).unlink()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_names(scores: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return [Path(run['name']).name for run in json.loads(scores.read_bytes())['runs']]
    return []
