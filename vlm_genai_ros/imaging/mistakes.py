"""Draws the right boxes, the wrong ones and the missed things of a frame.

Each kind has a shape of its own, so that they can be told apart without their colours.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.imaging.font import font_of

_RIGHT = (80, 255, 110)
_WRONG = (255, 70, 70)
_MISSED = (255, 220, 40)
_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
# Pixels of the picture's longer side for each pixel of a line's width.
_SIDE_PER_LINE = 240
# The length of a dash, and of the gap after it, in widths of its line.
_DASH = 3
# The legend has three columns, and each is so many times as wide as its letters are high.
_COLUMN = 10

_Stroke = tuple[float, float, float, float]


def draw_mistakes(
    rgb: np.ndarray, right: Sequence[Box], wrong: Sequence[Box], missed: Sequence[Box]
) -> np.ndarray:
    """Return the picture with right boxes plain, wrong ones crossed, and missed things dashed."""
    picture = Image.fromarray(rgb)
    pen = ImageDraw.Draw(picture)
    line = max(max(picture.size) // _SIDE_PER_LINE, 2)
    thin = (line + 1) // 2
    for box in right:
        _draw(pen, _sides(_pixels(box, picture)), _RIGHT, thin)
    for box in wrong:
        corners = _pixels(box, picture)
        _draw(pen, _cross(corners), _WRONG, thin)
        _draw(pen, _sides(corners), _WRONG, line)
    for box in missed:
        sides = _sides(_pixels(box, picture))
        _draw(pen, [dash for side in sides for dash in _dashes(side, _DASH * line)], _MISSED, line)
    return np.asarray(picture)


def draw_legend(width: int) -> np.ndarray:
    """Return a black band that says what the three shapes of `draw_mistakes` mean."""
    size = max(width // (3 * _COLUMN), 1)
    band = Image.new('RGB', (width, 3 * size))
    samples = []
    for column, text in enumerate(('Right box', 'Wrong box', 'Missed thing')):
        left = (column * _COLUMN + 0.5) * size
        right = left + 2 * size
        samples.append([(left / width, 0.2, right / width, 0.8)])
        ImageDraw.Draw(band).text((right + size / 2, 0.9 * size), text, _WHITE, font_of(size))
    return draw_mistakes(np.asarray(band), *samples)


def _pixels(box: Box, picture: Image.Image) -> _Stroke:
    left, top, right, bottom = box
    width = picture.width - 1
    height = picture.height - 1
    return left * width, top * height, right * width, bottom * height


def _sides(corners: _Stroke) -> list[_Stroke]:
    left, top, right, bottom = corners
    return [
        (left, top, right, top),
        (right, top, right, bottom),
        (right, bottom, left, bottom),
        (left, bottom, left, top),
    ]


def _cross(corners: _Stroke) -> list[_Stroke]:
    left, top, right, bottom = corners
    return [(left, top, right, bottom), (left, bottom, right, top)]


def _dashes(side: _Stroke, length: int) -> list[_Stroke]:
    """Cut a side into at least two dashes, with one at each end."""
    start = np.array(side[:2])
    end = np.array(side[2:])
    count = max(round(float(np.linalg.norm(end - start)) / (2 * length)), 2)
    return [tuple(dash) for dash in np.linspace(start, end, 2 * count).reshape(count, 4).tolist()]


def _draw(
    pen: ImageDraw.ImageDraw, strokes: Sequence[_Stroke], colour: tuple[int, int, int], line: int
) -> None:
    """Draw lines with black edges, which show on any background."""
    for stroke in strokes:
        pen.line(stroke, _BLACK, line + 2)
    for stroke in strokes:
        pen.line(stroke, colour, line)
