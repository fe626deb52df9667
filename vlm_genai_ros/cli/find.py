"""Find the moments of recordings that fit a text best, as JSON Lines."""

import argparse
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values, progress_bar
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.settings.configuration import at_startup

_MOST = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('text', metavar='TEXT', help='such as "a fire extinguisher"')
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--top', type=int, default=10, metavar='N', help='default: %(default)s')
    parser.add_argument('--confirm', action='store_true', help='have the model check each')
    parser.add_argument('--output', type=Path, metavar='DIR', help='for pictures and a sheet')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
    add_parameter_options(parser, "the node's parameter file, for its cameras and model")


def run(options: argparse.Namespace) -> int:
    """Check all input first, then search, then print the best first."""
    from vlm_genai_ros.scout.cache import CachedEncoder
    from vlm_genai_ros.teaching.finding import find_moments
    from vlm_genai_ros.teaching.findings import SHEET, describe_moments
    from vlm_genai_ros.teaching.footage import Footage

    feeds = _feeds(options)
    with ExitStack() as stack:
        encoder = stack.enter_context(closing(CachedEncoder(feeds[0].settings)))
        footages = [Footage(feed, camera, encoder) for feed in feeds for camera in feed.topics]
        backend = None
        if options.confirm:
            backend = stack.enter_context(closing(Patient(make_backend(feeds[0].settings))))
            backend.load()
        if options.output:
            options.output.mkdir(parents=True, exist_ok=True)
        (text,) = encoder.embed_texts([options.text])
        for footage in footages:
            with progress_bar(footage.feed.name, footage.feed.expected_frames) as bar:
                # A recording that was scanned before is not read, and needs no bar.
                bar.leave = False
                list(footage.scan(bar.update))
        moments = find_moments(footages, text, options.top)
        with progress_bar('Pictures', len(moments)) as bar:
            bar.leave = False
            findings = describe_moments(moments, backend, options.output, bar.update)
    for finding in findings:
        print(json_line(finding))
    problems = [finding['error'] for finding in findings if 'error' in finding]
    problems += [str(loss) for feed in feeds for loss in feed.losses]
    problems += [
        f'{each.feed.name}: {each.refused_frames} frames cannot be decoded.'
        for each in footages
        if each.refused_frames
    ]
    sheet = [options.output / SHEET] if options.output and findings else []
    for line in (*sheet, *dict.fromkeys(problems)):
        print(line, file=sys.stderr)
    return 1 if problems else 0


def _feeds(options: argparse.Namespace) -> list[Feed]:
    from vlm_genai_ros.teaching.findings import for_search

    if not options.text.strip():
        raise InputError('Say what to find, as in: vlm-genai find "a fire extinguisher" run1/')
    if not 1 <= options.top <= _MOST:
        raise InputError(f'--top must be from 1 to {_MOST}.')
    sources = {Path(source).resolve(): source for source in options.sources}
    if options.output and options.output.resolve() in sources:
        raise InputError(f'--output would write into the source {options.output}.')
    values = parameter_values(options.params_file, options.param)
    settings = at_startup(for_search(values, options.text.strip()))
    return [Feed(source, settings, options.topic) for source in sources.values()]
