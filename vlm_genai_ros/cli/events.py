"""List the events of recordings, or of a robot's evidence folder, as JSON Lines."""

import argparse
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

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
    from vlm_genai_ros.offline.rounds.listing import InterruptedListing

    with Vlm(typed_values(options.param), params_file=options.params_file) as vlm:
        try:
            events = vlm.events(
                options.sources,
                check=options.check,
                last=options.last,
                output=options.output,
                topic=options.topic,
                progress=progress_bar,
            )
        except InterruptedListing as interrupted:
            _print(interrupted.events)
            raise
    if not _print(events):
        of_check = f' of {options.check}' if options.check else ''
        scope = ' in what could be judged' if events.problems else ''
        print(f'There is no event{of_check}{scope}.', file=sys.stderr)
    for text in filter(None, (events.page, *events.problems, *events.notes)):
        print(text, file=sys.stderr)
    return 1 if events.problems else 0


def _print(events: Iterable[Mapping[str, Any]]) -> int:
    """Print a line for each, and return how many there were."""
    lines = [json_line(event) for event in events]
    for line in lines:
        print(line)
    return len(lines)
