"""Computes the locator's features with transformers. `parity.py` runs it in the torch venv."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, logging


def main(model_folder: str, folder: str, *layers: str) -> None:
    """Read `fitted.npy`, and write `features.npy`: each patch's layers, side by side."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(model_folder, dtype=torch.float32)
    usual = json.loads(Path(model_folder, 'preprocessor_config.json').read_text())
    pixels = (np.load(Path(folder, 'fitted.npy')) / 255 - usual['image_mean']) / usual['image_std']
    with torch.inference_mode():
        pictures = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)
        states = model(pictures, output_hidden_states=True).hidden_states
        own = [model.layernorm(states[int(layer)])[:, 1:] for layer in layers]
    features = torch.cat([each / each.norm(dim=-1, keepdim=True) for each in own], -1)
    np.save(Path(folder, 'features.npy'), features)


if __name__ == '__main__':
    main(*sys.argv[1:])
