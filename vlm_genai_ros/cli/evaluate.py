"""Score checks against labelled time ranges, for one or several parameter files."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values, progress_bar
from vlm_genai_ros.settings.configuration import at_startup

_SHOWN = ('chunks', 'accuracy', 'precision', 'recall', 'unknown_rate', 'event_recall', 'f1', 'auc')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--labels', required=True, metavar='F', help='start,end,check,answer')
    parser.add_argument('--output', required=True, type=Path, metavar='DIR', help='for results')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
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
    # SciPy takes a second to import, which the other verbs should not pay.
    from vlm_genai_ros.evaluation.evaluate import evaluate

    files = options.params_file
    named = [(Path(file).stem, [file]) for file in files] or [('default', [])]
    done = evaluate(
        options.sources,
        options.labels,
        [(name, at_startup(parameter_values(own, options.param))) for name, own in named],
        options.output,
        topic=options.topic,
        cache=options.cache,
        minimums=options.min,
        maximums=options.max,
        inputs=[Path(file) for file in files],
        progress=_progress,
    )
    for scores in done.scores['runs']:
        _print_scores(scores, done.new_inferences[scores['name']])
    print(done.scores['verdict']['text'], done.report, sep='\n')
    for text in (*done.warnings, *done.problems):
        print(text, file=sys.stderr)
    return 1 if done.problems else 0


@contextmanager
def _progress(name: str, frames: int) -> Iterator[Callable[[], object]]:
    with progress_bar(name, frames) as bar:
        yield bar.update


def _print_scores(scores: dict[str, Any], inferences: int) -> None:
    print(f'{scores["name"]}: {scores["chunks"]} chunks, {inferences} new inferences')
    for check, figures in scores['checks'].items():
        shown = (f'{k} {"null" if figures[k] is None else round(figures[k], 3)}' for k in _SHOWN)
        print(f'  {check}: {", ".join(shown)}')
