"""DETR, a pretrained detector of COCO's classes. It stands in for a robot's own detector.

`make detector` runs this file, which converts the model once. Only that needs torch.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tools.reference import TORCH_BIN, torch_environment
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.prepare import download_checkpoint
from vlm_genai_ros.models.runtime import TELEMETRY_OFF, import_quietly
from vlm_genai_ros.models.store import cache_root

HUB_ID = 'facebook/detr-resnet-50'
FOLDER = cache_root() / 'bench' / HUB_ID.replace('/', '--')
# In pixels, as in the model's own preprocessing.
SHORTEST_SIDE = 800
LONGEST_SIDE = 1333
LEAST_SCORE = 0.5
_MODEL = 'model.xml'
_CONFIG = 'config.json'
_PREPROCESSOR = 'preprocessor_config.json'


class Detection(NamedTuple):
    """One thing. Its box is left, top, right and bottom, in pixels of the picture."""

    name: str
    score: float
    box: tuple[float, float, float, float]


class Detr:
    """The converted model, on the CPU. A smaller `shortest_side` is faster, and sees less."""

    def __init__(
        self, shortest_side: int = SHORTEST_SIDE, least_score: float = LEAST_SCORE
    ) -> None:
        if not FOLDER.is_dir():
            raise InputError('The detector is not prepared. Run: make detector')
        self._shortest_side = shortest_side
        self._least_score = least_score
        self._names = json.loads((FOLDER / _CONFIG).read_text())['id2label']
        preprocessor = json.loads((FOLDER / _PREPROCESSOR).read_text())
        self._mean = np.array(preprocessor['image_mean'], np.float32)
        self._deviation = np.array(preprocessor['image_std'], np.float32)
        properties = {
            # The CPU plugin otherwise computes in 16 bits where it can.
            'INFERENCE_PRECISION_HINT': 'f32',
            # Pinned threads would queue behind those of the vlm node's model.
            'ENABLE_CPU_PINNING': False,
        }
        core = import_quietly('openvino').Core()
        self._model = core.compile_model(FOLDER / _MODEL, 'CPU', properties)

    def detect(self, rgb: np.ndarray) -> list[Detection]:
        """Return what is in a picture, the likeliest first. Boxes are cut off at its edges."""
        logits, boxes = self._model(self._pixels(rgb)).to_tuple()
        # The last class means "no object".
        scores = _softmax(logits[0])[:, :-1]
        found = [
            Detection(
                name=self._names[str(row.argmax())],
                score=float(row.max()),
                box=_in_pixels(box, rgb),
            )
            for row, box in zip(scores, boxes[0], strict=True)
            if row.max() >= self._least_score
        ]
        return sorted(found, key=lambda each: each.score, reverse=True)

    def _pixels(self, rgb: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(rgb)
        size = _input_size(picture.size, self._shortest_side)
        # DETR was trained on Pillow's bilinear filter, which averages where OpenCV's skips pixels.
        resized = np.asarray(picture.resize(size, Image.Resampling.BILINEAR), np.float32)
        normalised = (resized / 255 - self._mean) / self._deviation
        return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None])


def prepare() -> Path:
    """Return the folder of the converted model, making it first unless it is there."""
    if FOLDER.is_dir():
        return FOLDER
    checkpoint = download_checkpoint(HUB_ID)
    FOLDER.parent.mkdir(parents=True, exist_ok=True)
    # The work happens beside the folder, so that only a finished model ever has its name.
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        staging = Path(scratch, FOLDER.name)
        staging.mkdir()
        exporter = Path(__file__).with_name('detr_export.py')
        subprocess.run(
            [TORCH_BIN / 'python', exporter, checkpoint, staging / _MODEL],
            env=torch_environment() | TELEMETRY_OFF,
            check=True,
        )
        for name in (_CONFIG, _PREPROCESSOR):
            shutil.copyfile(checkpoint / name, staging / name)
        staging.rename(FOLDER)
    return FOLDER


def _input_size(size: tuple[int, int], shortest_side: int) -> tuple[int, int]:
    """Return a width and height in the same proportion, rounded as transformers does."""
    short = min(size)
    long = max(size)
    wanted = min(shortest_side, LONGEST_SIDE * short / long)
    new_short = max(round(wanted), 1)
    if new_short == short:
        return size
    new_long = int(wanted * long / short)
    return (new_short, new_long) if size[0] == short else (new_long, new_short)


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _in_pixels(box: np.ndarray, rgb: np.ndarray) -> tuple[float, float, float, float]:
    """Return the corners of a box that is given as centre and size, in shares of the picture."""
    height, width = rgb.shape[:2]
    centre = box[:2]
    half = box[2:] / 2
    corners = np.clip([*(centre - half), *(centre + half)], 0, 1)
    return tuple((corners * (width, height, width, height)).tolist())


if __name__ == '__main__':
    print(prepare())
