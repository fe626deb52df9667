"""Download a model and convert it for the local backend, or prepare the scout."""

import argparse
import re
import sys
from pathlib import Path

from vlm_genai_ros.models.prepare import WEIGHTS, prepare
from vlm_genai_ros.settings.fields import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument(
        'model',
        nargs='?',
        default=DEFAULT_MODEL,
        help='a hub id, a folder, or scout for the default scout (%(default)s)',
    )
    parser.add_argument('--output', type=Path, metavar='DIR', help="default: the user's cache")
    parser.add_argument('--weights', choices=WEIGHTS, default='int8', help='default: %(default)s')
    parser.add_argument(
        '--size',
        type=_size,
        metavar='WxH',
        help='the input size. Faster ones are 512x320 for SmolVLM, and 192x112 for the scout',
    )
    parser.add_argument(
        '--trust-remote-code',
        action='store_true',
        help="let optimum-cli run the model's own code, which some families need",
    )


def run(options: argparse.Namespace) -> int:
    """Print the model's folder as the last line of stdout."""

    def report(step: str) -> None:
        print(f'{step}...', file=sys.stderr)

    print(
        prepare(
            options.model,
            options.output,
            options.weights,
            options.size,
            report,
            options.trust_remote_code,
        )
    )
    return 0


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r'(\d+)(?:[xX](\d+))?', text)
    if match is None:
        raise argparse.ArgumentTypeError('give a side such as 384, or a size such as 448x256')
    return int(match[1]), int(match[2] or match[1])
