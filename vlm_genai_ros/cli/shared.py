"""What several verbs have in common: options and the progress bar."""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import SIM_TIME, overlaid, shown_name
from vlm_genai_ros.settings.params_file import belongs_to_ros, read_params

_log = logging.getLogger(__name__)
# Often enough to show that a long run is alive, and seldom enough for a night's log.
_SECONDS_BETWEEN_LINES = 15.0


def add_sources(parser: argparse.ArgumentParser) -> None:
    """Add the recordings, and `--topic`."""
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')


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


def typed_values(assignments: Sequence[str]) -> dict[str, Any]:
    """Return the values of the `-p` assignments. Of two for one name, the last counts."""
    typed: dict[str, Any] = {}
    for assignment in assignments:
        name, sign, value = assignment.partition(':=')
        if not sign or '=' in name:
            # The rest may be a key, so it is not repeated.
            name = shown_name(assignment)[:40]
            raise InputError(f'Write -p {name}:=VALUE, with a colon and an equals sign.')
        if typed.get(name := name.strip(), value) != value:
            _log.warning('-p %s is given twice, and the last one counts.', shown_name(name))
        if name == SIM_TIME or not belongs_to_ros(name):
            typed[name] = value
    return typed


def parameter_values(files: Sequence[str], assignments: Sequence[str]) -> dict[str, Any]:
    """Return the files' values in order, with the `-p` assignments on top."""
    values: dict[str, Any] = {}
    for file in files:
        values = overlaid(values, read_params(file))
    return overlaid(values, typed_values(assignments))


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[], object]]:
    """Show a step of the API, and give what to call on each item.

    A terminal gets a bar, and a log file a line now and then.
    """
    if not sys.stderr.isatty():
        yield _ProgressLines(title, total).count
        return
    with tqdm(desc=title, total=total, unit='', mininterval=1, dynamic_ncols=True) as bar:
        yield bar.update
        # A step that a cache spared is done, too.
        bar.update(max((total or 0) - bar.n, 0))


class _ProgressLines:
    def __init__(self, title: str, total: int | None) -> None:
        self._title = title
        self._of_total = f' of {total}' if total else ''
        self._done = 0
        self._told_at = time.monotonic()

    def count(self) -> None:
        self._done += 1
        if time.monotonic() - self._told_at >= _SECONDS_BETWEEN_LINES:
            self._told_at = time.monotonic()
            print(f'{self._title}: {self._done}{self._of_total}', file=sys.stderr, flush=True)
