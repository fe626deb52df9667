"""Teach the scout to answer checks on every frame, from recordings and a few labels."""

import argparse
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--output', required=True, type=Path, metavar='DIR', help='for results')
    parser.add_argument('--labels', metavar='F', help='default: the model does the labelling')
    parser.add_argument(
        '--max-labels', type=int, metavar='N', help='read or ask for at most N labels a check'
    )
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
    add_parameter_options(parser, "the node's parameter file, with the checks")


def run(options: argparse.Namespace) -> int:
    """Say how each check came out, and print the parameter file as the last line."""
    done = Vlm(parameter_values(options.params_file, options.param)).teach(
        options.sources,
        output=options.output,
        labels=options.labels,
        max_labels=options.max_labels,
        topic=options.topic,
        progress=progress,
    )
    for name, question in done.questions.items():
        print(f'{name}: {question}', *done.notes[name], sep='\n  ')
    params = shlex.quote(str(done.params_file))
    print(f'\nTo run it: ros2 launch vlm_genai_ros vlm.launch.py params_file:={params}')
    print(done.params_file)
    return 0


@contextmanager
def progress(title: str, frames: int | None) -> Iterator[Callable[[], object]]:
    """Show one of the steps as a bar on stderr."""
    with progress_bar(title, frames) as bar:
        if title == 'Fitting':
            bar.unit = ' checks'
        yield bar.update
        # A step that the cache spared is done, too.
        bar.update((frames or 0) - bar.n)
