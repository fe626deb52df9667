"""A family's stand-in: exported by `vlm-genai prepare`, and answering in transformers."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import closing

import numpy as np

from support.pictures import ROOT, settings_of
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.models import environments
from vlm_genai_ros.models.exporter import environment_for
from vlm_genai_ros.models.exporter_needs import PYTHONS, needs_of

# The slowest to export come first, so that two workers finish together.
FAMILIES = (
    'qwen3_5',
    'phi4mm',
    'qwen3_vl',
    'qwen2_5_vl',
    'gemma3',
    'minicpmv',
    'internvl_chat',
    'llava',
)
# The exporters' environments and the exports are kept here between runs.
CACHE = ROOT / 'build' / 'families'
# Turns off the shortcuts that the CPU takes by default, which hide small faults.
EXACT = 'KV_CACHE_PRECISION=f32,INFERENCE_PRECISION_HINT=f32'


class Family:
    def __init__(self, name, scratch):
        self.name = name
        self._scratch = scratch
        self._folder = CACHE / f'{name}-{_recipe()}'
        self._source = self._folder / 'source'
        # Code that comes with a model is copied here, and not into the user's cache.
        self._variables = {'HF_MODULES_CACHE': str(scratch / 'modules'), 'OMP_NUM_THREADS': '1'}
        environment = environment_for(name)
        environment.make(PYTHONS, print)
        self._worker = subprocess.Popen(
            [environment.python, '-m', 'tools.stand_ins', name, self._source],
            cwd=ROOT,
            env=environments.variables() | self._variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._worker.stdout.readline() == 'saved\n'

    def close(self):
        self._worker.communicate()

    def prepared(self, weights):
        """Return the folder of its export. int8 is asked for by giving no option."""
        folder = self._folder / weights
        options = ['--weights', weights] if weights != 'int8' else []
        if needs_of(self.name).own_code:
            options.append('--trust-remote-code')
        verb = [sys.executable, '-m', 'vlm_genai_ros', 'prepare']
        printed = subprocess.check_output(
            [*verb, self._source, '--output', folder, *options],
            env=os.environ | self._variables | {'HF_HUB_OFFLINE': '1'},
            text=True,
        )
        assert printed == f'{folder.resolve()}\n'
        return folder

    def reference(self, parts, frames, **options):
        """Return transformers' answer. See `StandIn.answer`."""
        paths = [str(self._scratch / f'{index}.npy') for index in range(len(frames))]
        for path, pixels in zip(paths, frames, strict=True):
            np.save(path, pixels)
        question = {'parts': parts, 'frames': paths, **options}
        print(json.dumps(question), file=self._worker.stdin, flush=True)
        return json.loads(self._worker.stdout.readline())


def loaded(folder, **values):
    backend = make_backend(settings_of(model_path=str(folder), cpu_threads=1, **values))
    backend.load()
    return closing(backend)


def _recipe():
    """Return a hash of the code that decides what is exported."""
    models = ROOT / 'vlm_genai_ros/models'
    files = sorted(ROOT.glob('tools/stand_ins/**/*.py'))
    files += [*sorted(models.glob('exporter*.py')), models / 'minicpm.py', models / 'prepare.py']
    return hashlib.sha256(b''.join(file.read_bytes() for file in files)).hexdigest()[:8]
