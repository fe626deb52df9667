"""Reads a Nav2 map: a YAML file, and the image that it names."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, UnidentifiedImageError

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.odd_spaces import refuse_odd_spaces
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text
from vlm_genai_ros.settings.values import did_you_mean

# That is 400 by 400 metres in cells of 5 cm.
MOST_CELLS = 64_000_000
_UNEXPLORED = -1
_NEEDED = ('image', 'resolution', 'origin')
# With these thresholds, the grey in which a map saver draws what is unexplored stays unexplored.
_DEFAULTS = {'mode': 'trinary', 'negate': '0', 'free_thresh': '0.196', 'occupied_thresh': '0.65'}
_MODES = ('trinary', 'scale', 'raw')
_YES = ('1', 'true', 'yes', 'on')
_NO = ('0', 'false', 'no', 'off')
_IMAGES = ('.pgm', '.png', '.bmp')


def read_map_file(path: str) -> tuple[np.ndarray, float, list[float]]:
    """Return the cells, the metres of one, and the x, y and yaw of the lower left corner.

    As in an `OccupancyGrid`, a cell is 0 to 100 percent occupied, or -1. The top row is first.
    """
    file = _MapFile(typed_path(path))
    resolution = file.number('resolution', 'metres above 0, such as 0.05', lambda x: x > 0)
    origin = file.origin()
    occupancy = _occupancy_by_grey(file)
    greys, is_clear = _pixels(file)
    cells = occupancy[greys]
    cells[is_clear] = _UNEXPLORED
    return cells, resolution, origin


class _MapFile:
    """The values of the YAML file. Each error names the line, and what belongs there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.suffix.lower() in _IMAGES:
            raise InputError(f'{path} is an image. Give the YAML file of the map, which names it.')
        self._nodes: dict[str, yaml.Node] = {}
        for key, value in _pairs(path):
            if key in self._nodes:
                raise InputError(f'{self._line(value)}: {key} is given twice. Remove one.')
            self._nodes[key] = value
        known = (*_NEEDED, *_DEFAULTS)
        absent = [key for key in known if key not in self._nodes]
        for key, value in self._nodes.items():
            if key not in known and (hint := did_you_mean(key, absent)):
                raise InputError(f'{self._line(value)}: a map has no {key}.{hint}')
        if lacking := [key for key in _NEEDED if key in absent]:
            raise InputError(
                f'{path} is no Nav2 map, since it lacks {", ".join(lacking)}. Give the YAML file '
                'that map_saver_cli wrote.'
            )

    def text(self, key: str) -> str:
        """Return a single value, or nothing for a list or a mapping."""
        node = self._nodes.get(key)
        if node is None:
            return _DEFAULTS[key]
        return node.value.strip() if isinstance(node, yaml.ScalarNode) else ''

    def number(self, key: str, wanted: str, is_valid: Callable[[float], bool]) -> float:
        """Return a number that passes a test."""
        if (number := _number(self.text(key))) is None or not is_valid(number):
            raise self.error(key, wanted)
        return number

    def origin(self) -> list[float]:
        """Return x, y and the yaw."""
        node = self._nodes['origin']
        items = node.value if isinstance(node, yaml.SequenceNode) else ()
        numbers = [_number(x.value) if isinstance(x, yaml.ScalarNode) else None for x in items]
        if len(numbers) != 3 or None in numbers:
            raise self.error('origin', 'x, y and the yaw in radians, such as [-10.0, -5.0, 0.0]')
        return [number or 0.0 for number in numbers]

    def error(self, key: str, wanted: str) -> InputError:
        """Return the error for a value that cannot be used."""
        given = f', and not {self.text(key)!r}' if self.text(key) else ''
        return InputError(f'{self._line(self._nodes[key])}: {key} must be {wanted}{given}.')

    def _line(self, node: yaml.Node) -> str:
        return f'{self.path}, line {node.start_mark.line + 1}'


def _pairs(path: Path) -> list[tuple[str, yaml.Node]]:
    text = read_text(path)
    refuse_odd_spaces(text, path)
    try:
        # Nodes know their lines, and keep the repeated keys that a dictionary would lose.
        documents = list(yaml.compose_all(text, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f'{path}, line {line}: not valid YAML: {error.problem}.') from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f'{path} is not valid YAML. Is it the right file?') from None
    mappings = (each for each in documents if isinstance(each, yaml.MappingNode))
    pairs = (pair for mapping in mappings for pair in mapping.value)
    return [(key.value, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _occupancy_by_grey(file: _MapFile) -> np.ndarray:
    """Return what each of the 256 greys means, by the rules of Nav2's map server."""
    if (mode := file.text('mode').lower()) not in _MODES:
        raise file.error('mode', 'trinary, scale or raw')
    if (negate := file.text('negate').lower()) not in (*_YES, *_NO):
        raise file.error('negate', '0 or 1')
    greys = np.arange(256)
    if mode == 'raw':
        return np.where(greys <= 100, greys, _UNEXPLORED).astype(np.int8)
    free = file.number('free_thresh', 'from 0 to 1', lambda x: 0 <= x <= 1)
    occupied = file.number('occupied_thresh', 'from 0 to 1', lambda x: 0 <= x <= 1)
    if free > occupied:
        raise InputError(
            f'{file.path}: free_thresh is {free:g}, which is above the occupied_thresh of '
            f'{occupied:g}. Make it the smaller one.'
        )
    darkness = greys / 255 if negate in _YES else 1 - greys / 255
    scaled = np.interp(darkness, (free, occupied), (0, 100)).round()
    between = scaled if mode == 'scale' else _UNEXPLORED
    return np.select([darkness > occupied, darkness < free], [100, 0], between).astype(np.int8)


def _pixels(file: _MapFile) -> tuple[np.ndarray, np.ndarray]:
    """Return the image's greys, and where it is not opaque."""
    if not (name := file.text('image')):
        raise file.error('image', 'the name of a PGM or PNG file')
    path = file.path.parent / typed_path(name)
    named = f'{path}, the image of {file.path}'
    too_large = InputError(
        f'{named}, is past the limit of {MOST_CELLS:,} cells. Crop it, or save it at a coarser '
        'resolution.'
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', Image.DecompressionBombWarning)
            with Image.open(path) as image:
                if image.width * image.height <= MOST_CELLS:
                    return _greys_and_clear(image)
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise InputError(
            f'{named}, does not exist. Put it there, or correct image, which counts from the '
            "YAML file's folder."
        ) from None
    except UnidentifiedImageError:
        raise InputError(f'{named}, is in no known format. Save it as PGM or PNG.') from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f'Cannot read {named}: {error}. Copy it or save it again.') from None
    raise too_large


def _greys_and_clear(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    if image.mode.startswith('I'):
        # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    rgba = np.asarray(image.convert('RGBA'))
    # Nav2 takes the plain mean of the colours.
    greys = rgba[..., :3].sum(axis=2, dtype=np.uint16) // 3
    return greys.astype(np.uint8), rgba[..., 3] < 255
