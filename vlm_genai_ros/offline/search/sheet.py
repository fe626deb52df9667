"""Draws the contact sheet of a search."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vlm_genai_ros.imaging.draw import draw_box, draw_text
from vlm_genai_ros.imaging.pictures import resize

_TILE_WIDTH = 480
_GAP = 8
_MOST_PROBLEMS = 5
_WHITE = (255, 255, 255)
_GREY = (190, 190, 190)
_AMBER = (255, 205, 90)
_VERDICTS = {
    True: ('Confirmed by the model', (110, 235, 130)),
    False: ('Rejected by the model', (255, 120, 110)),
    None: ('The model could not tell', _AMBER),
}
# The keys, which tell the reader what the tiles are.
BEST_FIRST = (
    'The best match comes first, and the box marks the part that fits best. A score only ranks '
    'the moments, so the last ones may not show the thing at all.'
)
LAST_SEEN = (
    'The last sighting comes first, if the model confirmed any. The others are the moments after '
    'it that fit best, and the box marks the part that does.'
)


def draw_tile(rgb: np.ndarray, title: str, finding: dict[str, Any]) -> np.ndarray:
    """Return a finding's picture with its box and its caption. A rejected one is dimmed."""
    height, width = rgb.shape[:2]
    scale = _TILE_WIDTH / max(height, width)
    small = resize(rgb, (max(round(width * scale), 1), max(round(height * scale), 1)))
    verdict, colour = _VERDICTS[finding['confirmed']] if 'confirmed' in finding else ('', _WHITE)
    if finding.get('confirmed') is False:
        small = (small.mean(2, keepdims=True) * (0.5, 0.5, 0.5)).astype(np.uint8)
    small, spare = draw_box(small, finding['box'], colour=colour), _TILE_WIDTH - small.shape[1]
    tile = np.pad(small, ((0, 0), (spare // 2, spare - spare // 2), (0, 0)))
    score = ', '.join(filter(None, (verdict, f'score {finding["score"]:.3f}')))
    return np.vstack([tile, draw_text([(title, _WHITE), (score, colour)], _TILE_WIDTH, 16)])


def draw_sheet(
    text: str, key: str, tiles: Sequence[np.ndarray], problems: Sequence[str]
) -> np.ndarray:
    """Return the tiles in a grid, under what was searched for."""
    columns = max(math.ceil(math.sqrt(len(tiles))), 1)
    height = max(map(len, tiles), default=0) + _GAP
    width = _TILE_WIDTH + _GAP
    rows = math.ceil(len(tiles) / columns)
    sheet = np.zeros((rows * height + _GAP, columns * width + _GAP, 3), np.uint8)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        top = row * height + _GAP
        left = column * width + _GAP
        sheet[top : top + len(tile), left : left + _TILE_WIDTH] = tile
    heading = draw_text([(f'Search for: {text}', _WHITE)], sheet.shape[1], 26)
    notes = [(key, _GREY), *((each, _AMBER) for each in problems[:_MOST_PROBLEMS])]
    return np.vstack([heading, draw_text(notes, sheet.shape[1], 16), sheet])
