"""Find the moments of recordings that fit a text best, as JSON Lines."""

import argparse
import sys
from pathlib import Path

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    add_sources,
    parameter_values,
    progress_bar,
)
from vlm_genai_ros.core.record import json_line

_NEVER = 'It was never seen: the model said no to the moments that fit best.'
_NOT_SURE = 'No sighting was confirmed, but after these problems, one cannot be ruled out.'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('text', metavar='TEXT', help='such as "a fire extinguisher"')
    add_sources(parser)
    parser.add_argument('--top', type=int, default=10, metavar='N', help='default: %(default)s')
    parser.add_argument('--confirm', action='store_true', help='have the model check each')
    parser.add_argument(
        '--last', action='store_true', help='only the latest one that the model confirms'
    )
    parser.add_argument('--output', type=Path, metavar='DIR', help='for pictures and a sheet')
    add_parameter_options(parser, "the node's parameter file, for its cameras and model")


def run(options: argparse.Namespace) -> int:
    """Search, and print the best first."""
    from vlm_genai_ros.offline.search.search import for_search

    values = parameter_values(options.params_file, options.param)
    # The file's own checks play no part, so they need not be complete.
    with Vlm(for_search(values, options.text.strip())) as vlm:
        done = vlm.find(
            options.text,
            options.sources,
            top=options.top,
            confirm=options.confirm,
            last=options.last,
            output=options.output,
            topic=options.topic,
            progress=progress_bar,
        )
    for finding in done.findings:
        print(json_line(finding))
    for line in filter(None, (done.sheet, *done.problems)):
        print(line, file=sys.stderr)
    if options.last and not done.findings:
        print(_NEVER if done.never else _NOT_SURE, file=sys.stderr)
    return 1 if done.problems else 0
