"""Writes records as JSON Lines. Neither Ctrl-C nor a full disk leaves half a line."""

import os
import re
import shutil
import stat
from pathlib import Path
from typing import IO

from vlm_genai_ros.offline.outputs.files import IsInput, refuse_to_overwrite, uninterrupted
from vlm_genai_ros.offline.outputs.folder import INCOMPLETE


class RecordFile:
    """Earlier records stay in the file until `complete`. A file of anything else is refused."""

    def __init__(self, path: Path, is_input: IsInput) -> None:
        refuse_to_overwrite(path, is_input, _may_be_emptied)
        self._wanted = path
        # Where the records go for now.
        self.path = path
        if path.is_file() and path.stat().st_size and not _is_a_stream(path):
            self.path = path.with_name(f'{path.stem}.{INCOMPLETE}{path.suffix}')
            refuse_to_overwrite(self.path, is_input, _may_be_emptied)

    @property
    def is_aside(self) -> bool:
        """Whether the records are beside the earlier ones."""
        return self.path != self._wanted

    def open(self) -> IO[bytes]:
        """Return it unbuffered, for `write_line`."""
        return self.path.open('wb', buffering=0)

    def complete(self) -> None:
        """Let the records replace the earlier ones."""
        if self.is_aside:
            shutil.copymode(self._wanted, self.path)
            shutil.move(self.path, self._wanted.resolve())
            self.path = self._wanted


def write_line(output: IO[bytes], line: str) -> None:
    """Write the whole line to an unbuffered file, or take back the part that was written."""
    data = f'{line}\n'.encode()
    written = 0
    with uninterrupted():
        try:
            while written < len(data):
                written += output.write(data[written:])
        except OSError:
            if written and stat.S_ISREG(os.fstat(output.fileno()).st_mode):
                output.truncate(output.seek(-written, os.SEEK_CUR))
            raise


def _is_a_stream(path: Path) -> bool:
    """Say whether it is a name such as /dev/stdout, which may lead to a file of the shell's."""
    return path.absolute().is_relative_to('/dev') and path.is_symlink()


def _may_be_emptied(path: Path) -> bool:
    # A pipe or a device, such as /dev/stdout, has no content to lose.
    if not path.is_file():
        return True
    with path.open('rb') as file:
        start = file.readline(1 << 20)
    return not start or all(re.search(key, start) for key in (rb'"schema": \d', rb'"status": "'))
