"""Answer every chunk of a bag, video or images, as JSON Lines."""

import argparse
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values, progress_bar
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.dump import dump_inputs
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.replay import replay
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.settings.configuration import at_startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('source', help='a bag, video, image, folder, device or sample:<name>')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
    add_parameter_options(parser, "the node's parameter file")
    parser.add_argument('--output', type=Path, metavar='F', help='default: stdout')
    parser.add_argument(
        '--num-frames', type=int, metavar='N', help='ask once, about N frames of the whole source'
    )
    parser.add_argument(
        '--dump-inputs', type=Path, metavar='DIR', help='save what the model was given'
    )


def run(options: argparse.Namespace) -> int:
    """Write one record a chunk."""
    values = parameter_values(options.params_file, options.param)
    if options.num_frames is not None:
        if options.num_frames < 1:
            raise InputError('--num-frames must be at least 1.')
        values |= {'chunk_size': options.num_frames, 'chunk_overlap': 0}
    settings = at_startup(values)
    feed = Feed(options.source, settings, options.topic)
    inputs = (options.source, *options.params_file)
    if options.output and options.output.resolve() in (Path(name).resolve() for name in inputs):
        raise InputError(f'--output would overwrite the input {options.output}.')
    done = 0
    failures: list[str] = []
    with ExitStack() as stack:
        backend = stack.enter_context(closing(Patient(make_backend(settings))))
        backend.load()
        if options.dump_inputs:
            options.dump_inputs.mkdir(parents=True, exist_ok=True)
        output = stack.enter_context(options.output.open('wb')) if options.output else None
        bar = stack.enter_context(progress_bar('Replay', feed.expected_frames))
        answers = replay(feed, backend, bar.update, bool(options.num_frames), with_evidence=True)
        for answered in stack.enter_context(closing(answers)):
            if options.dump_inputs:
                dump_inputs(options.dump_inputs, answered)
            with ExitStack() as terminal:
                if output is None and sys.stdout.isatty():
                    terminal.enter_context(bar.external_write_mode())
                _write_whole_line(output or sys.stdout.buffer, answered.record.to_json())
            done += 1
            failures += filter(None, [answered.record.failure])
    summary = f'{done} chunks, {len(failures)} failed, {feed.refused_frames} frames refused.'
    print(summary, *failures[:1], file=sys.stderr)
    for loss in feed.losses:
        print(f'Not read whole: {loss}', file=sys.stderr)
    return 1 if failures or feed.refused_frames or feed.losses else 0


def _write_whole_line(output: IO[bytes], line: str) -> None:
    """Hold Ctrl-C back until the line is out."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        output.write(f'{line}\n'.encode())
        output.flush()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
