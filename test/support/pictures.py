"""Pictures, frames and requests to test with."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.imaging.pictures import Picture, from_rgb
from vlm_genai_ros.pipeline.answering.backend import Request
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.option_keys import generation_options
from vlm_genai_ros.sources import load_image
from vlm_genai_ros.sources.samples import sample_path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get('VLM_DATA') or ROOT.parent / 'shared' / 'data')
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason='the recordings are not beside the clone'
)
RGB = {'red': (230, 20, 20), 'green': (20, 200, 20), 'blue': (20, 20, 230)}


def solid(colour, width=64, height=48):
    return np.full((height, width, 3), RGB[colour], np.uint8)


def photo(name):
    return load_image(sample_path(name))


def frame(seconds, pixels='red', arrival=None, received=None):
    rgb = solid(pixels) if isinstance(pixels, str) else pixels
    arrival = seconds if arrival is None else arrival
    received = None if received is None else round(received * SECOND)
    return Frame(from_rgb(rgb), round(seconds * SECOND), 'camera', received, arrival)


def settings_of(**values):
    return at_startup({name.replace('__', '.'): v for name, v in values.items()}, needs_work=False)


def ask(backend, images, prompt='What is it?', cancel=None, alternatives=False, **values):
    """Call a backend directly, with pictures half a second apart."""
    settings = settings_of(**values)
    pictures = [Picture(from_rgb(rgb), 0, 1024, backend.input_size(settings)) for rgb in images]
    times = [index / 2 for index in range(len(images))]
    generation = generation_options(settings.generation_config)
    request = Request(
        pictures, times, prompt, generation, settings, settings.constraint, alternatives
    )
    return backend.generate(request, cancel or threading.Event())
