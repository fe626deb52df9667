"""What several verbs have in common: parameter options and the progress bar."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import overlaid
from vlm_genai_ros.settings.params_file import belongs_to_ros, read_params


def add_parameter_options(parser: argparse.ArgumentParser, file_help: str) -> None:
    """Add `--params-file` and `-p`."""
    parser.add_argument('--params-file', action='append', default=[], metavar='F', help=file_help)
    parser.add_argument(
        '-p',
        '--param',
        action='append',
        default=[],
        metavar='NAME:=VALUE',
        help='set a parameter over the file; text is taken as typed, and lists are [a,b]',
    )


def parameter_values(files: Sequence[str], assignments: Sequence[str]) -> dict[str, Any]:
    """Return the files' values in order, with the `-p` assignments on top."""
    values: dict[str, Any] = {}
    for file in files:
        values = overlaid(values, read_params(file))
    typed = {}
    for assignment in assignments:
        name, sign, value = assignment.partition(':=')
        if not sign or '=' in name:
            # The rest may be a key, so it is not repeated.
            name = assignment.replace(':', '=').partition('=')[0][:40]
            raise InputError(f'Write -p {name}:=VALUE, with a colon and an equals sign.')
        if not belongs_to_ros(name):
            typed[name.strip()] = value
    return overlaid(values, typed)


def progress_bar(title: str, frames: int | None) -> 'tqdm[Any]':
    """Return a bar on stderr that counts frames."""
    return tqdm(desc=title, total=frames, unit=' frames', mininterval=1, dynamic_ncols=True)


@contextmanager
def counting(title: str, frames: int | None, leave: bool = True) -> Iterator[Callable[[], object]]:
    """Show a step of the API as a bar, and give the function to call on each frame."""
    with progress_bar(title, frames) as bar:
        bar.leave = leave
        yield bar.update
