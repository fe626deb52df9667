"""Converts DETR to OpenVINO. `detr.py` runs it in the torch venv."""

import sys

import openvino
import torch
from transformers import AutoModelForObjectDetection, logging


class _Plain(torch.nn.Module):
    """DETR with only tensors going in and out, which tracing needs."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(pixel_values=pixels)
        return output.logits, output.pred_boxes


def main(checkpoint: str, file: str) -> None:
    """Write a model that takes one normalised picture of any size, and gives logits and boxes."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModelForObjectDetection.from_pretrained(checkpoint, dtype=torch.float32)
    converted = openvino.convert_model(
        _Plain(model).eval(),
        example_input=torch.zeros(1, 3, 224, 320),
        input=[1, 3, -1, -1],
    )
    openvino.save_model(converted, file, compress_to_fp16=False)


if __name__ == '__main__':
    main(*sys.argv[1:])
