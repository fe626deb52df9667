"""Writes records as JSON Lines. Neither Ctrl-C nor a full disk leaves half a line."""

import os
import re
import stat
from pathlib import Path
from typing import IO

from vlm_genai_ros.offline.outputs.files import IsInput, refuse_to_overwrite, uninterrupted


def open_record_file(path: Path, is_input: IsInput) -> IO[bytes]:
    """Open a file for records. One that exists is emptied only if it holds records."""
    refuse_to_overwrite(path, is_input, _may_be_emptied)
    return path.open('wb', buffering=0)


def write_line(output: IO[bytes], line: str) -> None:
    """Write the whole line to an unbuffered file, or take back the part that was written."""
    data, written = f'{line}\n'.encode(), 0
    with uninterrupted():
        try:
            while written < len(data):
                written += output.write(data[written:])
        except OSError:
            if written and stat.S_ISREG(os.fstat(output.fileno()).st_mode):
                output.truncate(output.seek(-written, os.SEEK_CUR))
            raise


def _may_be_emptied(path: Path) -> bool:
    # A pipe or a device, such as /dev/stdout, has no content to lose.
    if not path.is_file():
        return True
    with path.open('rb') as file:
        start = file.readline(1 << 20)
    return not start or all(re.search(key, start) for key in (rb'"schema": \d', rb'"status": "'))
