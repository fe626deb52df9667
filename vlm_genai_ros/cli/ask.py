"""Ask a running node about what its camera sees now."""

import argparse
import sys

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.pipeline.looks.questions import DEFAULT_TIMEOUT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('question')
    parser.add_argument('--node', default='/vlm', metavar='NAME', help='default: %(default)s')
    parser.add_argument('--camera', default='', metavar='NAME', help='default: the first')
    parser.add_argument(
        '--timeout', type=float, default=DEFAULT_TIMEOUT, help='seconds (%(default)s)'
    )
    parser.add_argument(
        '--choices', nargs='+', metavar='ANSWER', help='2 to 8 answers, of which one is printed'
    )
    parser.add_argument(
        '--region',
        nargs=4,
        type=float,
        metavar=('LEFT', 'TOP', 'RIGHT', 'BOTTOM'),
        help='the part to look at, as shares of the picture',
    )
    parser.add_argument('--json', action='store_true', help='print the whole record')


def run(options: argparse.Namespace) -> int:
    """Print the answer."""
    try:
        from vlm_genai_ros.ros.asking import ask
    except ImportError as error:
        raise InputError(f'ask needs ROS 2 ({error}). Source your distribution first.') from None
    fields = ('question', 'camera', 'timeout', 'choices', 'region')
    record = ask(options.node, {name: getattr(options, name) for name in fields})
    if options.json:
        print(json_line(record))
    elif 'result' in record:
        print(record.get('choice', record['result']))
    if 'error' in record:
        print(f'vlm-genai: {record["error"]}', file=sys.stderr)
    return int('error' in record)
