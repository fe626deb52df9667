"""What the verbs `events` and `things` share."""

import argparse
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import add_parameter_options, typed_values
from vlm_genai_ros.core.record import json_line

if TYPE_CHECKING:
    from vlm_genai_ros.offline.rounds.listing import Listing


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Declare `--output`, and the parameters."""
    parser.add_argument(
        '--output', type=Path, metavar='DIR', help='for the pictures, a spreadsheet and a page'
    )
    add_parameter_options(parser, "the node's parameter file, which a recording needs")


def print_list(options: argparse.Namespace, noun: str, make: Callable[[Vlm], 'Listing']) -> int:
    """Print a line for each event or thing, and return the exit status."""
    from vlm_genai_ros.offline.rounds.listing import InterruptedListing

    with Vlm(typed_values(options.param), params_file=options.params_file) as vlm:
        try:
            listing = make(vlm)
        except InterruptedListing as interrupted:
            _print(interrupted.lines)
            raise
    if _print(listing):
        # On a terminal, it must come after the lines.
        sys.stdout.flush()
        print(listing.summary, file=sys.stderr)
    else:
        of_check = f' of {options.check}' if options.check else ''
        scope = ' in what could be judged' if listing.problems else ''
        print(f'There is no {noun}{of_check}{scope}.', file=sys.stderr)
    for text in filter(None, (listing.page, *listing.problems, *listing.notes)):
        print(text, file=sys.stderr)
    return 1 if listing.problems else 0


def _print(items: Iterable[Mapping[str, Any]]) -> int:
    """Print a line for each, and return how many there were."""
    lines = [json_line(item) for item in items]
    for line in lines:
        print(line)
    return len(lines)
