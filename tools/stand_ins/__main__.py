"""Saves a family's stand-in to a folder, and then answers with it in transformers.

Usage: python -m tools.stand_ins MODEL_TYPE FOLDER

It prints one line when the folder is complete. Each line of stdin then holds the arguments of
`StandIn.answer` as JSON, with frames as the paths of `.npy` files, and gets one line back.
"""

import importlib
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

# Imported by name, since no one release of transformers has the classes of them all.
_CLASSES = {
    'gemma3': 'gemma.Gemma3',
    'internvl_chat': 'internvl.InternVl',
    'llava': 'llava.Llava',
    'minicpmv': 'minicpm.MiniCpm',
    'phi4mm': 'phi4.Phi4',
    'qwen2_5_vl': 'qwen.Qwen25',
    'qwen3_5': 'qwen.Qwen35',
    'qwen3_vl': 'qwen.Qwen3',
}


def main(model_type: str, folder: str) -> None:
    """Serve until stdin ends."""
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    replies = sys.stdout
    with redirect_stdout(sys.stderr):
        module, name = _CLASSES[model_type].split('.')
        stand_in = getattr(importlib.import_module(f'tools.stand_ins.{module}'), name)()
        stand_in.save(Path(folder))
        print('saved', file=replies, flush=True)
        for line in sys.stdin:
            question = json.loads(line)
            question['frames'] = [np.load(path) for path in question['frames']]
            print(json.dumps(stand_in.answer(**question)), file=replies, flush=True)


if __name__ == '__main__':
    main(*sys.argv[1:])
