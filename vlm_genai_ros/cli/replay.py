"""Answer every chunk of a bag, video or images, as JSON Lines."""

import argparse
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path

from tqdm import tqdm

from vlm_genai_ros.api.vlm import Vlm, for_replay
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    progress_bar,
    typed_values,
)
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.offline.outputs.lines import open_record_file, write_line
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
    vlm = Vlm(
        for_replay(typed_values(options.param), options.num_frames),
        params_file=options.params_file,
    )
    done = 0
    losses: list[Loss] = []
    with vlm, ExitStack() as stack:
        records = vlm.replay(
            options.source,
            topic=options.topic,
            num_frames=options.num_frames,
            dump_inputs=options.dump_inputs,
            progress=progress_bar,
            on_loss=losses.append,
        )
        if options.output:
            output = stack.enter_context(
                open_record_file(typed_path(options.output), records.is_input)
            )
        else:
            output = stack.enter_context(open(sys.stdout.fileno(), 'wb', 0, closefd=False))
        for record in records:
            try:
                with tqdm.external_write_mode() if output.isatty() else nullcontext():
                    write_line(output, json_line(record))
            except OSError as error:
                if isinstance(error, BrokenPipeError):
                    raise
                print(
                    f'vlm-genai: stopped after {done} records: {error.strerror}.', file=sys.stderr
                )
                return 1
            done += 1
    failures, refused = records.failures, records.refused_frames
    summary = f'{done} chunks, {len(failures)} failed, {refused} frames refused.'
    print(summary, *failures[:1], file=sys.stderr)
    for loss in losses:
        print(f'Not read whole: {loss}', file=sys.stderr)
    return 1 if failures or refused or losses else 0
