"""Teach the scout to answer checks on every frame, from recordings and a few labels."""

import argparse
import shlex
from collections.abc import Iterable
from pathlib import Path

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    add_sources,
    progress_bar,
    typed_values,
)
from vlm_genai_ros.scout.taught_file import read_taught


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument('--output', required=True, type=Path, metavar='DIR', help='for results')
    parser.add_argument(
        '--labels', action='append', metavar='F', help='default: the model does the labelling'
    )
    parser.add_argument(
        '--max-labels', type=int, metavar='N', help='read or ask for at most N labels a check'
    )
    add_parameter_options(parser, "the node's parameter file, with the checks")


def run(options: argparse.Namespace) -> int:
    """Say how each check came out, and print the parameter file as the last line."""
    done = Vlm(typed_values(options.param), params_file=options.params_file).teach(
        options.sources,
        output=options.output,
        labels=options.labels,
        max_labels=options.max_labels,
        topic=options.topic,
        progress=progress_bar,
    )
    for name, question in done.questions.items():
        print(f'{name}: {question}', *done.notes[name], sep='\n  ')
    if options.labels:
        print(
            '\nevaluate leaves out the frames and events that taught a check. For its report, '
            'label another recording.'
        )
    params = shlex.quote(str(done.params_file))
    print()
    if _has_boxes(done.params_file, done.questions):
        print(f'To list the things that it finds: {_things_command(options, done.params_file)}')
    print(f'To run it: ros2 launch vlm_genai_ros vlm.launch.py params_file:={params}')
    print(done.params_file)
    return 1 if done.problems else 0


def _has_boxes(params_file: Path, names: Iterable[str]) -> bool:
    """Say whether any of these checks was taught with boxes."""
    checks = Vlm(params_file=params_file).settings.checks
    return any(read_taught(checks[name].taught).has_outlines for name in names)


def _things_command(options: argparse.Namespace, params_file: Path) -> str:
    words = ['vlm-genai', 'things', options.sources[0], '--params-file', str(params_file)]
    if options.topic:
        words += ['--topic', options.topic]
    return shlex.join([*words, '--output', 'things'])
