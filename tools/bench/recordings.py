"""Replay's own speed and memory, with a server that answers at once."""

import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from support.recordings import START, write_bag
from support.server import Server, completion
from tools.bench.measure import in_turn, new_picture, peak_megabytes, ratio
from tools.harness import BIN
from vlm_genai_ros.core.frames import SECOND

_SHORT, _LONG, _RATE = 4, 40, 30


def replay() -> None:
    """Replay raw 1080p bags of 30 Hz at frame_rate 1, start-up included."""
    with tempfile.TemporaryDirectory() as scratch, closing(Server(remember=False)) as server:
        server.respond = lambda body: completion('ok')
        values = [
            f'-p{k}:={v}'
            for k, v in (server.parameters | {'prompt': 'P', 'frame_rate': 1}).items()
        ]
        picture, peaks = new_picture((1920, 1080)), {}
        for length in (_SHORT, _LONG):
            frames = (
                ('/image', START + i * SECOND // _RATE, picture) for i in range(length * _RATE)
            )
            write_bag(Path(scratch, str(length)), frames)

        def run(length: int) -> float:
            command = [BIN / 'vlm-genai', 'replay', Path(scratch, str(length)), *values]
            started, quiet = time.perf_counter(), subprocess.DEVNULL
            with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
                while process.poll() is None:
                    with suppress(IndexError, OSError):
                        peaks[length] = peak_megabytes(process.pid)
                    time.sleep(0.02)
            if process.returncode:
                raise RuntimeError(f'replay exited with {process.returncode}')
            return time.perf_counter() - started

        samples = in_turn({'real time': lambda: _LONG, 'replay': lambda: run(_LONG)}, 5)
        run(_SHORT)
    ratio(samples, 'real time', 'replay', 'at least 10')
    print(
        f'  => peak memory {peaks[_SHORT]:.0f} MB for {_SHORT} s, '
        f'{peaks[_LONG]:.0f} MB for {_LONG} s'
    )
