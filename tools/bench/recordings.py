"""Replay's own speed and memory, with a server that answers at once."""

import os
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from itertools import cycle, repeat
from pathlib import Path

import numpy as np

from support.recordings import START, packets, write_bag
from support.server import Server, completion
from tools.bench.measure import in_turn, new_picture, peak_megabytes, ratio
from tools.harness import BIN
from vlm_genai_ros.core.frames import SECOND

_SHORT, _LONG, _RATE, _ROUNDS = 4, 40, 30, 5
# Each bag's storage and compression.
_BAGS = {
    'raw MCAP': ('mcap', None),
    'raw sqlite3': ('sqlite3', None),
    'raw MCAP in zstd chunks': ('mcap', 'STORAGE'),
    'H.264 MCAP': ('mcap', None),
}


def replay() -> None:
    """Replay 1080p bags of 30 Hz at frame_rate 1, start-up included."""
    picture = new_picture((1920, 1080))
    # A second of a panning camera, at 4 Mbit/s. It starts with a keyframe, so it can repeat.
    panning = [np.roll(picture, 4 * index, axis=1) for index in range(_RATE)]
    options = f'keyint={_RATE}:min-keyint={_RATE}:bitrate=4000'
    video = [('foxglove', 'h264', data) for _, data in packets(panning, 'h264', options, _RATE)]
    with closing(Server(remember=False)) as server:
        server.respond = lambda body: completion('ok')
        values = server.parameters | {'prompt': 'P', 'frame_rate': 1}
        for name in _BAGS:
            with tempfile.TemporaryDirectory() as scratch:
                contents = video if name.startswith('H.264') else [picture]
                _compare(name, contents, Path(scratch), [f'-p{k}:={v}' for k, v in values.items()])


def _compare(name: str, contents: list[object], folder: Path, values: list[str]) -> None:
    peaks, cpu = {}, {}
    for length in (_SHORT, _LONG):
        stamps = (START + i * SECOND // _RATE for i in range(length * _RATE))
        frames = zip(repeat('/image'), stamps, cycle(contents))
        write_bag(folder / str(length), frames, *_BAGS[name])

    def run(length: int) -> float:
        command = [BIN / 'vlm-genai', 'replay', folder / str(length), *values]
        started, before, quiet = time.perf_counter(), os.times(), subprocess.DEVNULL
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
            while process.poll() is None:
                with suppress(IndexError, OSError):
                    peaks[length] = peak_megabytes(process.pid)
                time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(f'replay exited with {process.returncode}')
        cpu[length] = sum(os.times()[2:4]) - sum(before[2:4])
        return time.perf_counter() - started

    samples = in_turn({'real time': lambda: _LONG, name: lambda: run(_LONG)}, _ROUNDS)
    run(_SHORT)
    ratio(samples, 'real time', name, 'at least 10')
    for length in (_SHORT, _LONG):
        print(f'  => for {length} s: peak memory {peaks[length]:.0f} MB, CPU {cpu[length]:.1f} s')
