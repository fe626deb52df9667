"""List the events of recordings, or of a robot's evidence folder, as JSON Lines."""

import argparse
from functools import partial

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.listing import add_output_options, print_list
from vlm_genai_ros.cli.shared import add_sources, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument('--check', metavar='NAME', help='only the events of this check')
    parser.add_argument('--last', action='store_true', help='only the one that was seen last')
    add_output_options(parser)


def run(options: argparse.Namespace) -> int:
    """Print each event, in order of their starts."""
    make = partial(
        Vlm.events,
        sources=options.sources,
        check=options.check,
        last=options.last,
        output=options.output,
        topic=options.topic,
        progress=progress_bar,
    )
    return print_list(options, 'event', make)
