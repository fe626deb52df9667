"""The font of all text that is drawn on pictures."""

import importlib.util
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import ImageFont


@lru_cache(maxsize=8)
def font_of(size: int) -> Any:
    """Return the system's DejaVu, which covers the most scripts, or else Roboto from pip."""
    roboto = importlib.util.find_spec('font_roboto')
    names = ['DejaVuSans.ttf']
    if roboto and roboto.origin:
        names.append(str(Path(roboto.origin).parent / 'files' / 'Roboto-Regular.ttf'))
    for name in names:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default()
