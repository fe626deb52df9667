"""Answer every chunk of a bag, video or images, as JSON Lines."""

import argparse
import signal
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import IO

from tqdm import tqdm

from vlm_genai_ros.api.vlm import Vlm, for_replay
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    counting,
    parameter_values,
)
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import Loss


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
    vlm = Vlm(for_replay(values, options.num_frames))
    inputs = (typed_path(name).resolve() for name in (options.source, *options.params_file))
    if options.output and options.output.resolve() in inputs:
        raise InputError(f'--output would overwrite the input {options.output}.')
    done = 0
    losses: list[Loss] = []
    with vlm, ExitStack() as stack:
        records = vlm.replay(
            options.source,
            topic=options.topic,
            num_frames=options.num_frames,
            dump_inputs=options.dump_inputs,
            progress=counting,
            on_loss=losses.append,
        )
        output = stack.enter_context(options.output.open('wb')) if options.output else None
        shares_terminal = output is None and sys.stdout.isatty()
        for record in records:
            with tqdm.external_write_mode() if shares_terminal else nullcontext():
                _write_whole_line(output or sys.stdout.buffer, json_line(record))
            done += 1
    failures, refused = records.failures, records.refused_frames
    summary = f'{done} chunks, {len(failures)} failed, {refused} frames refused.'
    print(summary, *failures[:1], file=sys.stderr)
    for loss in losses:
        print(f'Not read whole: {loss}', file=sys.stderr)
    return 1 if failures or refused or losses else 0


def _write_whole_line(output: IO[bytes], line: str) -> None:
    """Hold Ctrl-C back until the line is out."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        output.write(f'{line}\n'.encode())
        output.flush()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
