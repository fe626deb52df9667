"""List the events of recordings, or of a robot's evidence folder, as JSON Lines."""

import argparse
import sys
from pathlib import Path

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import add_parameter_options, add_sources, progress_bar, typed_values
from vlm_genai_ros.core.record import json_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument('--check', metavar='NAME', help='only the events of this check')
    parser.add_argument('--last', action='store_true', help='only the one that was seen last')
    parser.add_argument(
        '--output', type=Path, metavar='DIR', help='for the pictures, a spreadsheet and a page'
    )
    add_parameter_options(parser, "the node's parameter file, which a recording needs")


def run(options: argparse.Namespace) -> int:
    """Print each event, in order of their starts."""
    with Vlm(typed_values(options.param), params_file=options.params_file) as vlm:
        events = vlm.events(
            options.sources,
            check=options.check,
            last=options.last,
            output=options.output,
            topic=options.topic,
            progress=progress_bar,
        )
    lines = [json_line(event) for event in events]
    for line in lines:
        print(line)
    none = f'There is no event{f" of {options.check}" * bool(options.check)}.' * (not lines)
    for text in filter(None, (none, events.page, *events.problems)):
        print(text, file=sys.stderr)
    return 1 if events.problems else 0
