"""Pictures with signal lamps in them, and a box round each."""

import cv2
import numpy as np
from PIL import Image

from support.pictures import photo
from vlm_genai_ros.imaging.pictures import resize

COLOURS = {'red': (235, 30, 30), 'green': (30, 220, 60)}
STATES = [*COLOURS, 'no lamp']


def lamps(seed, states, scale=1.0):
    """Return a photo with a lamp for each state, from left to right, and their boxes."""
    random = np.random.default_rng(seed)
    rgb = resize(photo(('rocket', 'coffee', 'cat')[seed % 3]), (640, 360)).copy()
    half = (scale * np.array([22, 32])).astype(int)
    boxes = []
    for place, state in enumerate(states):
        middle = random.integers((40 + 160 * place, 50), (120 + 160 * place, 310))
        cv2.rectangle(rgb, middle - half, middle + half, (20, 20, 20), -1)
        cv2.circle(rgb, middle, int(15 * scale), COLOURS[state], -1)
        boxes.append(tuple(np.append(middle - half, middle + half) / (640, 360, 640, 360)))
    return rgb, boxes


def write_lamps(folder, count, choices=False, scale=1.0):
    """Write pictures that all have lamps. Return their folder, and the labels file."""
    (folder / 'lamps').mkdir()
    rows = ['file,check,answer,left,top,right,bottom']
    for seed in range(count):
        states = ['red', 'green', 'red', 'green'][seed % 2 :][:3]
        rgb, boxes = lamps(seed, states, scale)
        Image.fromarray(rgb).save(folder / f'lamps/{seed}.png')
        for state, box in zip(states, boxes, strict=True):
            cells = [f'{seed}.png', 'lamp', state if choices else 'yes', *box]
            rows.append(','.join(map(str, cells)))
    (folder / 'labels.csv').write_text('\n'.join(rows))
    return folder / 'lamps', folder / 'labels.csv'
