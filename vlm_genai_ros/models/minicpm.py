"""Mends optimum-intel's export of MiniCPM-V."""

from pathlib import Path

import numpy as np

from vlm_genai_ros.models.runtime import import_quietly

_RESAMPLER = 'openvino_resampler_model.xml'
# An attention score that counts for nothing, and that a GPU's float16 still holds.
_IGNORED = -10000.0


def mask_padding(folder: Path) -> None:
    """Make the resampler ignore the padding that gives all views of a picture one length.

    The pipeline marks padding with 1. The export adds that mark to the attention scores, so
    padding would count for more than the picture does.
    """
    ov = import_quietly('openvino')
    ops = import_quietly('openvino.opset13')
    model = ov.Core().read_model(folder / _RESAMPLER)
    steps = ov.preprocess.PrePostProcessor(model)
    mask = steps.input('key_padding_mask').preprocess()
    mask.custom(lambda marks: ops.multiply(marks, np.float32(_IGNORED)).output(0))
    # The old weights are mapped into memory, so they cannot be written over.
    mended = folder / f'mended_{_RESAMPLER}'
    ov.save_model(steps.build(), mended, compress_to_fp16=False)
    for suffix in ('.xml', '.bin'):
        mended.with_suffix(suffix).replace((folder / _RESAMPLER).with_suffix(suffix))
