"""MiniCPM-V 2.6. transformers has no class or processor for it, so both are put together here."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from tools.stand_ins.own_code.minicpmv import MiniConfig, MiniModel
from tools.stand_ins.stand_in import VISION, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_SLOT = '<unk>'
_TOKENS = (_SLOT, '<image>', '</image>', '<slice>', '</slice>', '<image_id>', '</image_id>')
_PATCH = VISION['patch_size']
# A slice has about this many pixels a side.
_SIDE = 112
_MOST_SLICES = 9
_QUERIES = 16


class MiniCpm(StandIn):
    """It sees a picture whole and in slices, each as a fixed number of tokens."""

    image_tag = '<picture>\n'

    def __init__(self) -> None:
        tokenizer = make_tokenizer(_TOKENS)
        config = MiniConfig(
            vision_config=VISION | {'image_size': _SIDE},
            patch_size=_PATCH,
            query_num=_QUERIES,
            use_image_id=True,
            **text_sizes(tokenizer),
        )
        super().__init__(MiniModel(config), tokenizer, processor=None)
        self.model.llm.generation_config = self.generation

    def save(self, folder: Path) -> None:
        """Write the numbers of its processor in a class that the exporter can copy."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        transformers.CLIPImageProcessor(
            image_size=_SIDE,
            scale_resolution=_SIDE,
            max_slice_nums=_MOST_SLICES,
            patch_size=_PATCH,
            norm_mean=[0.5] * 3,
            norm_std=[0.5] * 3,
        ).save_pretrained(folder)

    def inputs(self, text: str, images: list[np.ndarray]) -> Any:
        """Return the text's tokens, with a slot for each embedding of each view."""
        slots = _SLOT * _QUERIES
        views = []
        for number, rgb in enumerate(images):
            image = Image.fromarray(rgb)
            rows = _slices(image)
            whole = f'<image_id>{number}</image_id><image>{slots}</image>'
            sliced = '\n'.join(f'<slice>{slots}</slice>' * len(row) for row in rows)
            text = text.replace('<picture>', whole + sliced, 1)
            views.append(image.resize(_fitted(*image.size), Image.Resampling.BICUBIC))
            views += [view for row in rows for view in row]
        ids = self.tokenizer(text, return_tensors='pt').input_ids
        return {
            'input_ids': ids,
            'is_slot': ids == self.tokenizer.convert_tokens_to_ids(_SLOT),
            'views': [torch.tensor(np.array(view)).permute(2, 0, 1) / 127.5 - 1 for view in views],
        }


def _fitted(width: float, height: float) -> tuple[int, int]:
    """Return a size of this shape with the area of a slice, in whole patches."""
    aspect = width / height
    high = int(_SIDE / math.sqrt(aspect))
    wide = int(high * aspect)
    return _multiple(wide, _PATCH), _multiple(high, _PATCH)


def _multiple(length: int, step: int) -> int:
    return max(round(length / step), 1) * step


def _slices(image: Image.Image) -> list[list[Image.Image]]:
    """Cut a large picture along the grid that is nearest to its shape."""
    width, height = image.size
    wanted = min(math.ceil(width * height / _SIDE**2), _MOST_SLICES)
    if wanted == 1:
        return []
    counts = range(max(wanted - 1, 2), min(wanted + 1, _MOST_SLICES) + 1)
    grids = [(k, count // k) for count in counts for k in range(1, count + 1) if count % k == 0]
    columns, rows = min(grids, key=lambda g: abs(math.log(width / height * g[1] / g[0])))
    wide, high = _fitted(_multiple(width, columns) / columns, _multiple(height, rows) / rows)
    image = image.resize((wide * columns, high * rows), Image.Resampling.BICUBIC)
    return [
        [image.crop((x * wide, y * high, (x + 1) * wide, (y + 1) * high)) for x in range(columns)]
        for y in range(rows)
    ]
