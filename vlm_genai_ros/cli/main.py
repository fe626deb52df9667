"""Parses the command line, and turns errors into exit statuses."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from vlm_genai_ros import __version__
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.imaging.allocator import keep_frame_buffers

_VERBS = (
    'prepare',
    'find',
    'label',
    'teach',
    'replay',
    'evaluate',
    'events',
    'things',
    'ask',
    'doctor',
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 for failed chunks or a missed threshold, and 2 for bad input."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')
    logging.basicConfig(format='%(levelname)s: %(message)s')
    keep_frame_buffers()
    try:
        options = _parser().parse_args(arguments)
        return int(options.run(options))
    except BrokenPipeError:
        # The reader has what it wants, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, BackendError, OSError) as error:
        print(f'vlm-genai: {error}', file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print('vlm-genai: interrupted.', file=sys.stderr)
        return 130


class _Once(argparse.Action):
    """Stores a value. argparse's own action drops all but the last of a flag that is repeated."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        into: argparse.Namespace,
        value: Any,
        flag: Any = None,
    ) -> None:
        given = vars(into).setdefault('given_flags', set())
        if self.dest in given and getattr(into, self.dest) != value:
            parser.error(f'{flag} is given twice, and takes one value.')
        given.add(self.dest)
        setattr(into, self.dest, value)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog='vlm-genai', description='Tools around the vlm node.')
    parser.add_argument('--version', action='version', version=f'%(prog)s {__version__}')
    verbs = parser.add_subparsers(required=True, metavar='VERB')
    for name in _VERBS:
        verb = importlib.import_module(f'vlm_genai_ros.cli.{name}')
        own = verbs.add_parser(name, help=verb.__doc__, description=verb.__doc__)
        own.register('action', None, _Once)
        verb.add_arguments(own)
        own.set_defaults(run=verb.run)
    return parser
