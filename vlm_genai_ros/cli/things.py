"""List each thing of a round once, and what has changed since another, as JSON Lines."""

import argparse
from functools import partial
from pathlib import Path

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.listing import add_output_options, print_list
from vlm_genai_ros.cli.shared import add_sources, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument('--check', metavar='NAME', help='only the things of this check')
    parser.add_argument('--since', type=Path, metavar='DIR', help="an earlier round's --output")
    parser.add_argument(
        '--map',
        type=Path,
        metavar='FILE',
        help="a Nav2 map's YAML file, in place of the bag's /map",
    )
    add_output_options(parser)


def run(options: argparse.Namespace) -> int:
    """Print each thing, in the order in which they were seen."""
    make = partial(
        Vlm.things,
        sources=options.sources,
        check=options.check,
        since=options.since,
        map=options.map,
        output=options.output,
        topic=options.topic,
        progress=progress_bar,
    )
    return print_list(options, 'thing', make)
