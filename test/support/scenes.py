"""A small recording for the real scout, in which a cat comes and goes."""

import io
from functools import cache

import numpy as np
from PIL import Image

from support.pictures import photo
from support.server import completion, jpegs_of
from vlm_genai_ros.imaging.pictures import resize

CAT = {'check_names': '[cat]', 'checks__cat__question': 'Is there a cat?'}
NO_MODEL = {'checks__cat__second_opinion': 'false'}
_WALK = ['coffee', 'cat', 'rocket', 'cat', 'astronaut', 'cat', 'coffee', 'rocket', 'cat']
# Which photo each frame shows.
SHOWN = [name for name in _WALK for _ in range(3)]


@cache
def scene(name, step=0):
    """Return a photo, from a camera that has moved by so many steps."""
    return np.ascontiguousarray(
        resize(photo(name), (400, 240))[step : step + 180, 2 * step :][:, :320]
    )


def write_walk(folder, answer=lambda name: 'yes' if name == 'cat' else 'no', check='cat'):
    """Write the frames into `folder/walk`, and return that with a file of their labels."""
    (folder / 'walk').mkdir()
    for index, name in enumerate(SHOWN):
        Image.fromarray(scene(name, index)).save(folder / 'walk' / f'{index:02d}.png')
    rows = (f'{index},{index},{check},{answer(name)}' for index, name in enumerate(SHOWN))
    (folder / 'labels.csv').write_text('\n'.join(['start,end,check,answer', *rows]))
    return folder / 'walk', folder / 'labels.csv'


def seeing_server(server, yes=0.9, no=0.1):
    """Let the scripted server recognise the photos, and give a cat and the rest these chances."""

    def respond(body):
        seen = np.asarray(Image.open(io.BytesIO(jpegs_of(body)[-1])), float).mean((0, 1))
        name = min(_WALK, key=lambda name: np.abs(scene(name, 13).mean((0, 1)) - seen).sum())
        chance = yes if name == 'cat' else no
        top = dict(sorted({'Yes': chance, 'No': 1 - chance}.items(), key=lambda item: -item[1]))
        return completion(next(iter(top)), top=top)

    server.respond = respond
    return server.parameters
