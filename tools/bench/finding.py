"""How right `find` is on the corridor walks, and what a second query costs."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from support.pictures import DATA
from support.recordings import START, write_bag
from tools.bench.corridors import NOUNS
from tools.bench.measure import seconds
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.labels.reading import read_labels
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.recordings.embeddings import Embeddings
from vlm_genai_ros.recordings.recording import Recording
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.settings.configuration import at_startup

_FRAMES = 10_000


def finding() -> None:
    """Count the right ones among the top three of five searches of the corridor walks."""
    walks = sorted((DATA / 'corridors').glob('*.mp4'))
    labels = [x for x in read_labels(DATA / 'corridors/labels.csv') if x.answer == 'yes']
    total = 0
    for check, text in NOUNS.items():
        shown = []
        for found in _find(text, *walks, '--top', 3):
            name, time = Path(found['source']).name, found['time']
            right = any((x.check, x.source) == (check, name) and x.covers(time) for x in labels)
            shown.append(f'{name} {time:g} s {"right" if right else "WRONG"}')
            total += right
        print(f'  {text}: {", ".join(shown)}', flush=True)
    print(f'  => {total} of {3 * len(NOUNS)} right, target at least 13')


def refinding() -> None:
    """Search 10,000 frames that are in the cache, start-up included. The embeddings are random."""
    scout, random = str(find_scout('')), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, XDG_CACHE_HOME=scratch):
        pictures = (random.integers(0, 256, (8, 8, 3), np.uint8) for _ in range(_FRAMES))
        frames = (('/image', START + i * SECOND // 5, rgb) for i, rgb in enumerate(pictures))
        bag = write_bag(Path(scratch, 'bag'), frames)
        settings = at_startup({'scout_model': scout, 'prompt': 'P'})
        with closing(CachedEncoder(settings)) as encoder:
            shape = (len(encoder.windows), encoder.embed_texts(['a']).shape[1])
            rows = (random.standard_normal(shape) / shape[1] ** 0.5).astype(np.float16)
            with patch.object(Encoder, 'embed', lambda *_: rows):
                Embeddings(encoder).scan(Recording(str(bag), settings))
        for name, source in (('1 frame', 'sample:cat'), (f'{_FRAMES} frames', bag)):
            arguments = ('a chair', source, f'-pscout_model:={scout}')
            _find(*arguments)
            before = _children_cpu()
            wall = seconds(_find, *arguments)
            print(f'  {name}: {wall:.1f} s, {_children_cpu() - before:.1f} CPU-s', flush=True)


def _find(*arguments: object) -> list[dict[str, Any]]:
    command = [sys.executable, '-m', 'vlm_genai_ros', 'find', *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
