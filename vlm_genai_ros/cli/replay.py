"""Answer every chunk of a bag, video or images, as JSON Lines."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO

from tqdm import tqdm

from vlm_genai_ros.api.records import Record
from vlm_genai_ros.api.vlm import Vlm, for_replay
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    progress_bar,
    typed_values,
)
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.offline.outputs.lines import RecordFile, write_line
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
    losses: list[Loss] = []
    with vlm:
        records = vlm.replay(
            options.source,
            topic=options.topic,
            num_frames=options.num_frames,
            dump_inputs=options.dump_inputs,
            progress=progress_bar,
            on_loss=losses.append,
        )
        file = RecordFile(typed_path(options.output), records.is_input) if options.output else None
        try:
            with file.open() if file else _unbuffered_stdout() as output:
                done = _write(records, output)
            if file and done is not None and not records.has_failed:
                file.complete()
        finally:
            if file and file.is_aside:
                print(f'The earlier records stay. The new are in {file.path}.', file=sys.stderr)
    if done is None:
        return 1
    failures = records.failures
    summary = f'{done} chunks, {len(failures)} failed, {records.refused_frames} frames refused.'
    print(summary, *failures[:1], file=sys.stderr)
    for text in (
        *(f'Not read whole: {loss}' for loss in losses),
        *records.unjudged,
        *records.notes,
    ):
        print(text, file=sys.stderr)
    return 1 if failures or records.refused_frames or losses or records.unjudged else 0


def _unbuffered_stdout() -> IO[bytes]:
    return open(sys.stdout.fileno(), 'wb', 0, closefd=False)


def _write(records: Iterable[Record], output: IO[bytes]) -> int | None:
    """Return how many were written, or None if the disk stopped that."""
    done = 0
    for record in records:
        try:
            with tqdm.external_write_mode() if output.isatty() else nullcontext():
                write_line(output, json_line(record))
        except BrokenPipeError:
            raise
        except OSError as error:
            print(f'vlm-genai: stopped after {done} records: {error.strerror}.', file=sys.stderr)
            return None
        done += 1
    return done
