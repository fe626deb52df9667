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
PATCH_COSTS = {USUAL_PATCHES: 1.0, 1024: 2.5, 2048: 7.5}
# Pixels of a patch's side.
_SIDE = 14
# The fewest rows, and the fewest columns.
_NARROWEST = 4
# Compiled for one shape of picture, it takes a sixth less time, but each takes 80 MB of memory.
# After so many, all other shapes share one that is compiled for any.
_MOST_SHAPES = 3
# What a taught file must have been taught on.
LOCATOR_ID = f'{LOCATOR} {LOCATOR_LAYERS} {USUAL_PATCHES}'
# The shape of a model's input, or None for the one that its file has.
Shape = tuple[int, ...] | None


def fitted(rgb: np.ndarray, patches: int = USUAL_PATCHES) -> np.ndarray:
    """Return a picture at the size at which the locator sees it as about so many patches."""
    wanted = round((patches * rgb.shape[1] / rgb.shape[0]) ** 0.5)
    columns = int(np.clip(wanted, _NARROWEST, patches // _NARROWEST))
    return resize(rgb, (columns * _SIDE, round(patches / columns) * _SIDE))


class Locator:
    """It loads on first use. `compile_model` gives an inference request for a file and a shape."""

    def __init__(self, scout: Path, compile_model: Callable[[Path, Shape], Any]) -> None:
        self.path = scout / SCOUT_LOCATOR
        self._compile = compile_model
        self._lock = threading.Lock()
        self._requests: dict[Shape, Any] = {}
        # Those of `warm_up`, whose shape no picture has had yet.
        self._guesses: dict[Shape, Any] = {}

    def check_prepared(self) -> None:
        """Refuse a scout that was prepared without its locator."""
        if not self.path.is_file():
            raise InputError(
                'Checks with points or boxes need a part that this scout lacks. Run: '
                f'vlm-genai prepare {shlex.quote(str(self.path.parent))}'
            )

    def warm_up(self, rgb: np.ndarray) -> None:
        """Run on a stand-in for the pictures to come. If they have another shape, it is freed."""
        shape = (1, *rgb.shape)
        with self._lock:
            if not self._requests and shape not in self._guesses:
                self._guesses[shape] = self._compiled(shape)
                self._guesses[shape].infer([rgb[None]])

    def load_for(self, rgb: np.ndarray) -> None:
        """Get ready for pictures of this one's shape."""
        with self._lock:
            self._request_for(rgb)

    def features(self, rgb: np.ndarray) -> np.ndarray:
        """Return rows x columns x features, for a picture that is `fitted`."""
        with self._lock:
            patches = self._request_for(rgb).infer([rgb[None]])[0]
        return patches.reshape(rgb.shape[0] // _SIDE, rgb.shape[1] // _SIDE, -1)

    def unload(self) -> None:
        """Free the model until its next use."""
        with self._lock:
            self._requests = {}
            self._guesses = {}

    def _request_for(self, rgb: np.ndarray) -> Any:
        shape: Shape = (1, *rgb.shape)
        if shape not in self._requests and len(self._requests) >= _MOST_SHAPES:
            shape = None
        if shape in self._guesses:
            self._requests[shape] = self._guesses.pop(shape)
        elif shape not in self._requests:
            self._guesses = {}
            self._requests[shape] = self._compiled(shape)
        return self._requests[shape]

    def _compiled(self, shape: Shape) -> Any:
        self.check_prepared()
        request = self._compile(self.path, shape)
        release_free_memory()
        return request
