"""Draws the contact sheet of a search."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.imaging.draw import draw_record
from vlm_genai_ros.imaging.pictures import resize

_TILE_WIDTH, _CAPTION, _GAP = 480, 46, 6


def draw_tile(rgb: np.ndarray, rank: int, finding: dict[str, Any]) -> np.ndarray:
    """Return a finding's picture, with its caption."""
    height, width = rgb.shape[:2]
    scale = _TILE_WIDTH / max(height, width)
    small = resize(rgb, (max(round(width * scale), 1), max(round(height * scale), 1)))
    spare = _TILE_WIDTH - small.shape[1]
    tile = np.pad(small, ((0, _CAPTION), (spare // 2, spare - spare // 2), (0, 0)))
    where = finding.get('file') or f'{Path(finding["source"]).name} at {finding["time"]:.1f} s'
    verdicts = {True: 'confirmed', False: 'the model says no', None: 'not checked'}
    verdict = f', {verdicts[finding["confirmed"]]}' if 'confirmed' in finding else ''
    caption = f'{rank}. {where}, score {finding["score"]:.3f}{verdict}'
    return draw_record(tile, {'status': 'ok', 'result': caption}, None)


def draw_sheet(tiles: Sequence[np.ndarray]) -> np.ndarray:
    """Return the tiles in a grid."""
    columns = math.ceil(math.sqrt(len(tiles)))
    height, width = max(len(tile) for tile in tiles) + _GAP, _TILE_WIDTH + _GAP
    rows = math.ceil(len(tiles) / columns)
    sheet = np.zeros((rows * height + _GAP, columns * width + _GAP, 3), np.uint8)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        top, left = row * height + _GAP, column * width + _GAP
        sheet[top : top + len(tile), left : left + _TILE_WIDTH] = tile
    return sheet
