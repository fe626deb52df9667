"""Talks to transformers, the reference implementation, which lives in a venv of its own."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from vlm_genai_ros.models.prepare import download_checkpoint

TORCH_BIN = Path(__file__).resolve().parent.parent / '.venv-torch' / 'bin'


def torch_environment() -> dict[str, str]:
    """Return the environment without what ROS adds to it."""
    of_ros = ('PYTHONPATH', 'LD_LIBRARY_PATH', '_ROS_WHEELS_BOOTSTRAP_COMPLETE')
    return {name: value for name, value in os.environ.items() if name not in of_ros}


class Reference:
    """A model with one tile a picture, in a process that idles between calls."""

    def __init__(self, hub_id: str, scratch: Path, precision: str = 'float32') -> None:
        self._picture = scratch / 'reference.png'
        worker = Path(__file__).with_name('reference_worker.py')
        self._process = subprocess.Popen(
            [TORCH_BIN / 'python', worker, download_checkpoint(hub_id), precision],
            env=torch_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def generate(self, rgb: np.ndarray, prompt: str, tokens: int, exact: bool) -> dict[str, Any]:
        """Return `text`, `ids`, `input_tokens` and `seconds`. `exact` forbids an early end."""
        Image.fromarray(rgb).save(self._picture)
        request = {'image': str(self._picture), 'prompt': prompt, 'tokens': tokens, 'exact': exact}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        """End the process."""
        self._process.communicate()
