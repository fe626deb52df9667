"""Score checks against labelled time ranges, for one or several parameter files."""

import argparse
import sys
from pathlib import Path
from typing import Any

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    add_sources,
    progress_bar,
    typed_values,
)

_SHOWN = ('accuracy', 'precision', 'recall', 'unknown_rate', 'event_recall', 'f1', 'auc')
_SHOWN_OF_THINGS = ('frames', 'recall', 'precision', 'f1', 'median_iou')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument(
        '--labels', required=True, action='append', metavar='F', help='start,end,check,answer'
    )
    parser.add_argument('--output', required=True, type=Path, metavar='DIR', help='for results')
    add_parameter_options(parser, 'a parameter file; each one is a run')
    parser.add_argument('--cache', type=Path, metavar='F', help='default: DIR/cache.sqlite')
    for flag, example in (('--min', 'f1=0.9'), ('--max', 'door:time_to_detect_s=2')):
        parser.add_argument(
            flag,
            action='append',
            default=[],
            metavar='[CHECK:]FIGURE=VALUE',
            help=f'exit with 1 past this limit, as in {example}',
        )


def run(options: argparse.Namespace) -> int:
    """Evaluate, and print the scores, the verdict and the report's path."""
    typed = typed_values(options.param)
    first, *others = (Vlm(typed, params_file=file) for file in options.params_file or [None])
    done = first.evaluate(
        options.sources,
        labels=options.labels,
        output=options.output,
        against=others,
        topic=options.topic,
        cache=options.cache,
        minimums=options.min,
        maximums=options.max,
        progress=progress_bar,
    )
    for scores in done.scores['runs']:
        _print_scores(scores, done.new_inferences[scores['name']])
    _print_verdict(done.scores['verdict'])
    print(done.report)
    for text in (*done.warnings, *done.problems):
        print(text, file=sys.stderr)
    return 1 if done.problems else 0


def _print_scores(scores: dict[str, Any], inferences: int) -> None:
    # Every verb's start would otherwise wait for the evaluation's imports.
    from vlm_genai_ros.offline.evaluation.wording.phrases import counted

    work = (
        f'the model answered {counted(scores["chunks"], "time")}, '
        f'with {counted(inferences, "new inference")}'
    )
    if scores['scout_frames']:
        work = f'the scout looked at {counted(scores["scout_frames"], "frame")}, and {work}'
    file = f' ({scores["given_file"]})' if scores['given_file'] else ''
    print(f'{scores["name"]}{file}: {work}')
    for check, figures in scores['checks'].items():
        things = figures['things']
        if things:
            print(f'  {check}, over things: {_listed(things, _SHOWN_OF_THINGS)}')
        # Where a thing is always in view, the figures of whole frames are high with no merit.
        labels = sum(any(said.values()) for said in figures['confusion'].values())
        if not things or labels > 1:
            scored = counted(figures['chunks'], 'scored frame')
            print(f'  {check}, over {scored}: {_listed(figures, _SHOWN)}')


def _print_verdict(verdict: dict[str, Any]) -> None:
    print()
    for sentence in verdict['sentences']:
        print(sentence)
    for text in verdict['details']:
        print(f'  {text}')
    for text in verdict['advice']:
        print(f'Advice: {text}')


def _listed(figures: dict[str, Any], names: tuple[str, ...]) -> str:
    return ', '.join(f'{name} {_rounded(figures[name])}' for name in names)


def _rounded(figure: float | None) -> str:
    return 'null' if figure is None else str(round(figure, 3))
