"""Embeds pictures and texts with transformers. `parity.py` runs it in the torch venv."""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoProcessor, logging


def main(model_folder: str, folder: str, *texts: str) -> None:
    """Read `photos.npy`, and write `embeddings.npy`: the photos' rows, then the texts'."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(model_folder, dtype=torch.float32)
    inputs = AutoProcessor.from_pretrained(model_folder)(
        text=[text.lower() for text in texts],
        images=list(np.load(Path(folder, 'photos.npy'))),
        padding='max_length',
        max_length=64,
        return_tensors='pt',
    )
    with torch.inference_mode():
        output = model(**inputs)
    np.save(Path(folder, 'embeddings.npy'), torch.cat([output.image_embeds, output.text_embeds]))


if __name__ == '__main__':
    main(*sys.argv[1:])
