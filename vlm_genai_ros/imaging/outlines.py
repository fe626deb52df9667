"""Draws many boxes with their titles, in one pass, so that no title hides another or a box."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from vlm_genai_ros.core.boxes import Box, centre, contains, iou
from vlm_genai_ros.imaging.font import font_of

GREEN = (80, 255, 110)
_BLACK = (0, 0, 0)
# Pixels of the letters' height for each pixel of a line's width.
_SIZE_PER_LINE = 8
# The height of a title's plate, in heights of its letters.
_PLATE_HEIGHT = 1.2
# Pixels between a title and each end of its plate.
_PADDING = 2
# In heights of the letters. A title on the middle of a lower box would hide most of it.
_SMALL = 2


@dataclass(frozen=True)
class Outline:
    """A box to draw. Its title is its `name` and `remark`, or over a narrow box the remark."""

    box: Box
    name: str = ''
    remark: str = ''
    colour: tuple[int, int, int] = GREEN


def draw_outlines(rgb: np.ndarray, outlines: Sequence[Outline], size: int = 12) -> np.ndarray:
    """Return the picture with the outlines. Where titles compete for room, the earlier one wins.

    The first title of each name has that name in it, which explains its colour.
    """
    if not outlines:
        return rgb
    picture = Image.fromarray(rgb)
    pen = ImageDraw.Draw(picture)
    font = font_of(size)
    line = max(size // _SIZE_PER_LINE, 2)
    scale = (picture.width - 1, picture.height - 1) * 2
    corners = [tuple(np.multiply(each.box, scale).tolist()) for each in outlines]
    for outline, sides in zip(outlines, corners, strict=True):
        pen.rectangle(sides, outline=_BLACK, width=line + 1)
        pen.rectangle(sides, outline=outline.colour, width=line)

    small = [centre(sides) for sides in corners if sides[3] - sides[1] < _SMALL * size]
    named = set()
    plates: list[Box] = []
    for outline, sides in zip(outlines, corners, strict=True):
        title = f'{outline.name} {outline.remark}'.strip()
        if outline.name in named and font.getlength(title) > sides[2] - sides[0]:
            title = outline.remark
        extent = (font.getlength(title) + 2 * _PADDING, _PLATE_HEIGHT * size)
        free = (
            place
            for place in _places(sides, extent, picture.size)
            if not any(iou(place, other) for other in plates)
            and not any(contains(place, middle) for middle in small)
        )
        plate = next(free, None)
        if title and plate:
            named.add(outline.name)
            plates.append(plate)
            pen.rectangle(plate, fill=outline.colour)
            pen.text((plate[0] + _PADDING, plate[1]), title, _BLACK, font)
    return np.asarray(picture)


def _places(sides: Box, extent: tuple[float, float], room: tuple[int, int]) -> Iterator[Box]:
    """Yield where a title may stand in the picture: above its box, below it, or inside it."""
    width, height = extent
    left = max(min(sides[0], room[0] - width), 0)
    for top in (sides[1] - height, sides[3], sides[1]):
        if 0 <= top <= room[1] - height:
            yield left, top, left + width, top + height
