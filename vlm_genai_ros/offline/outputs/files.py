"""Writes single files: whole or not at all, and never over an input."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vlm_genai_ros.core.errors import InputError

# Says whether the running verb reads a path.
IsInput = Callable[[Path], bool]


def refuse_to_overwrite(path: Path, is_input: IsInput, is_ours: Callable[[Path], bool]) -> None:
    """Raise `InputError` if the path is an input, or a file that somebody else wrote."""
    if is_input(path):
        what = 'overwrite the input' if path.exists() else 'add to a source with'
        raise InputError(f'That would {what} {path}. Write somewhere else.')
    if os.path.lexists(path) and not is_ours(path):
        raise InputError(
            f'That would overwrite {path}, which vlm-genai did not write, or which was changed '
            'since. Move it away, or write somewhere else.'
        )


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file in one step, and keep its permissions."""
    draft = path.with_name(f'.{path.name}.part')
    try:
        with draft.open('wb') as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block has ended."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
