"""Score checks against labelled time ranges, for one or several parameter files."""

import argparse
import sys
from pathlib import Path
from typing import Any

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values, progress_bar
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.evaluate import carry_out, write_results
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import read_labels
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.thresholds import read_threshold
from vlm_genai_ros.settings.configuration import at_startup

_SHOWN = ('chunks', 'accuracy', 'precision', 'recall', 'unknown_rate', 'event_recall')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--labels', required=True, metavar='F', help='start,end,check,answer')
    parser.add_argument('--output', required=True, type=Path, metavar='DIR', help='for results')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
    add_parameter_options(parser, 'a parameter file; each one is a run')
    parser.add_argument('--cache', type=Path, metavar='F', help='default: DIR/cache.sqlite')
    for flag, example in (('--min', 'accuracy=0.95'), ('--max', 'door:time_to_detect_s=2')):
        parser.add_argument(
            flag,
            action='append',
            default=[],
            metavar='[CHECK:]FIGURE=VALUE',
            help=f'exit with 1 past this limit, as in {example}',
        )


def run(options: argparse.Namespace) -> int:
    """Check all input first, then run, then report."""
    runs = _runs(options)
    checks = [check for each in runs for check in each.settings.check_names]
    thresholds = [read_threshold(text, True, checks) for text in options.min]
    thresholds += [read_threshold(text, False, checks) for text in options.max]
    options.output.mkdir(parents=True, exist_ok=True)
    cache = options.cache or options.output / 'cache.sqlite'
    problems = []
    for each in runs:
        with progress_bar(each.name, sum(f.expected_frames or 0 for f in each.feeds)) as bar:
            inferences = carry_out(each, options.output, cache, bar.update)
        scores = each.scores()
        _print_scores(scores, inferences)
        problems += [miss for threshold in thresholds for miss in threshold.misses(scores)]
        if scores['failed_chunks'] or scores['refused_frames']:
            problems.append(
                f'{each.name}: {scores["failed_chunks"]} chunks failed and '
                f'{scores["refused_frames"]} frames were refused. See {each.name}.jsonl.'
            )
    write_results(runs, options.output)
    print(options.output / 'report.html')
    for text in (*dict.fromkeys(text for each in runs for text in each.warnings), *problems):
        print(text, file=sys.stderr)
    return 1 if problems else 0


def _runs(options: argparse.Namespace) -> list[Run]:
    labels = read_labels(options.labels)
    topics = {label.topic for label in labels}
    runs: list[Run] = []
    for file in options.params_file or [None]:
        settings = at_startup(parameter_values([file] if file else [], options.param))
        make_backend(settings)
        name = stem = Path(file).stem if file else 'default'
        while name in (each.name for each in runs):
            name = f'{stem}-{len(runs) + 1}' if name == stem else f'{name}b'
        # Labels that all name one topic say which one is meant.
        implied = next(iter(topics)) if len(topics) == 1 and not settings.camera_names else None
        feeds = [Feed(source, settings, options.topic or implied) for source in options.sources]
        if any(feed.is_endless for feed in feeds):
            raise InputError('A live camera cannot be scored. Record a bag first.')
        runs.append(Run(name, settings, feeds, labels))
    return runs


def _print_scores(scores: dict[str, Any], inferences: int) -> None:
    print(f'{scores["name"]}: {scores["chunks"]} chunks, {inferences} new inferences')
    for check, figures in scores['checks'].items():
        shown = (f'{k} {"null" if figures[k] is None else round(figures[k], 3)}' for k in _SHOWN)
        print(f'  {check}: {", ".join(shown)}')
