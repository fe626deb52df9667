"""Draws the frames on which a check with boxes went most wrong, while they did not teach it."""

import math

import numpy as np

from vlm_genai_ros.imaging.draw import draw_text
from vlm_genai_ros.imaging.mistakes import draw_legend, draw_mistakes
from vlm_genai_ros.imaging.pictures import resize, to_jpeg
from vlm_genai_ros.offline.labels.box_matching import Matched
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.marked import pictures_of
from vlm_genai_ros.offline.teaching.quality import ThingFigure

_MOST_FRAMES = 12
_COLUMNS = 3
# Pixels of a frame's longer side, of the gap around it, and of its caption's letters.
_SIDE = 640
_GAP = 4
_LETTERS = 16
_WHITE = (255, 255, 255)


def mistakes_picture(figure: ThingFigure) -> bytes:
    """Return a JPEG of the frames with most mistakes, the worst first."""
    frames = figure.frames
    # Without any mistake, the frames that have things show more than the empty ones.
    worst = sorted(frames, key=lambda frame: _badness(frames[frame]), reverse=True)[:_MOST_FRAMES]
    tiles = {frame: _tile(frame, rgb, frames[frame]) for frame, rgb in pictures_of(worst)}
    height = max(map(len, tiles.values())) + _GAP
    width = _SIDE + _GAP
    sheet = np.zeros((math.ceil(len(worst) / _COLUMNS) * height, _COLUMNS * width, 3), np.uint8)
    for index, frame in enumerate(worst):
        row, column = divmod(index, _COLUMNS)
        tile = tiles[frame]
        sheet[row * height :, column * width :][: len(tile), :_SIDE] = tile
    legend = np.pad(draw_legend(width), ((0, 0), (0, (_COLUMNS - 1) * width), (0, 0)))
    return to_jpeg(np.vstack([legend, sheet]))


def _badness(matched: Matched) -> tuple[int, int]:
    right, wrong, missed = matched.counts
    return wrong + missed, right


def _tile(frame: IndexedFrame, rgb: np.ndarray, matched: Matched) -> np.ndarray:
    height, width = rgb.shape[:2]
    scale = _SIDE / max(height, width)
    small = resize(rgb, (max(round(width * scale), 1), max(round(height * scale), 1)))
    drawn = draw_mistakes(
        small,
        right=[found.box for found, _ in matched.right],
        wrong=[found.box for found in matched.wrong],
        missed=[mark.target for mark in matched.missed],
    )
    where = frame.file or f'at {frame.time:.1f} s'
    caption = draw_text([(f'{frame.recording.name}, {where}', _WHITE)], _SIDE, _LETTERS)
    return np.vstack([np.pad(drawn, ((0, 0), (0, _SIDE - drawn.shape[1]), (0, 0))), caption])
