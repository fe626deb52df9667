"""The scout's second encoder, DINOv2, whose features of small patches tell where a thing is."""

import shlex
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.allocator import release_free_memory
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models.store import LOCATOR, LOCATOR_LAYERS, SCOUT_LOCATOR

# A picture keeps its shape, and is cut into about so many patches.
USUAL_PATCHES = 512
# Small things get more. Each has the locator's time beside that of the usual number, as measured.
PATCH_COSTS = {USUAL_PATCHES: 1.0, 1024: 2.5, 2048: 6.0}
# Pixels of a patch's side.
_SIDE = 14
# The fewest rows, and the fewest columns.
_NARROWEST = 4
# What a taught file must have been taught on.
LOCATOR_ID = f'{LOCATOR} {LOCATOR_LAYERS} {USUAL_PATCHES}'


def fitted(rgb: np.ndarray, patches: int = USUAL_PATCHES) -> np.ndarray:
    """Return a picture at the size at which the locator sees it as about so many patches."""
    wanted = round((patches * rgb.shape[1] / rgb.shape[0]) ** 0.5)
    columns = int(np.clip(wanted, _NARROWEST, patches // _NARROWEST))
    return resize(rgb, (columns * _SIDE, round(patches / columns) * _SIDE))


class Locator:
    """It loads on first use. `compile_model` gives an inference request for a file."""

    def __init__(self, scout: Path, compile_model: Callable[[Path], Any]) -> None:
        self._path = scout / SCOUT_LOCATOR
        self._compile = compile_model
        self._lock = threading.Lock()
        self._request: Any = None

    @property
    def loaded(self) -> bool:
        """Whether the next `features` runs at full speed."""
        return self._request is not None

    def check_prepared(self) -> None:
        """Refuse a scout that was prepared without its locator."""
        if not self._path.is_file():
            raise InputError(
                'Checks with points or boxes need a part that this scout lacks. Run: '
                f'vlm-genai prepare {shlex.quote(str(self._path.parent))}'
            )

    def features(self, rgb: np.ndarray) -> np.ndarray:
        """Return rows x columns x features, for a picture that is `fitted`."""
        with self._lock:
            if self._request is None:
                self.check_prepared()
                self._request = self._compile(self._path)
                release_free_memory()
            patches = self._request.infer([rgb[None]])[0]
        return patches.reshape(rgb.shape[0] // _SIDE, rgb.shape[1] // _SIDE, -1)

    def unload(self) -> None:
        """Free the model until its next use."""
        with self._lock:
            self._request = None
