"""The model's own speed, and what sharing its work saves."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from support.pictures import frame, settings_of
from support.questions import job_of
from tools.bench.measure import (
    CAPTION,
    EXACT_LENGTH,
    VARIANTS,
    in_turn,
    new_picture,
    ratio,
    seconds,
)
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.models.store import find_model
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Backend

# Twelve layers over 1024 patches of width 768: the linear layers, then attention.
_VISION_FLOPS = 12 * (2 * 1024 * 12 * 768**2 + 4 * 1024**2 * 768)
_MATRIX_RATE = """
import numpy, timeit
a = numpy.random.rand(2048, 2048).astype('f')
print(2 * 2048**3 / min(timeit.repeat(lambda: a @ a, number=2, repeat=4)) * 2)
"""
_THINGS = ('person', 'dog', 'door', 'flag')


def vision() -> None:
    """Run the vision encoder, against its FLOPs at NumPy's float32 matrix rate."""
    core = import_quietly('openvino').Core()
    pixels = np.random.default_rng(0).random((1, 3, 512, 512), np.float32)
    # A pinned, older OpenBLAS kernel would make the limit look lower than it is.
    free = {name: value for name, value in os.environ.items() if not name.startswith('OPENBLAS')}

    def limit() -> float:
        return _VISION_FLOPS / float(
            subprocess.check_output([sys.executable, '-c', _MATRIX_RATE], env=free)
        )

    def encoder(**properties: str) -> Callable[[], float]:
        file = find_model('') / 'openvino_vision_embeddings_model.xml'
        request = core.compile_model(file, 'CPU', properties).create_infer_request()
        return lambda: seconds(request.infer, [pixels])

    exact = encoder(INFERENCE_PRECISION_HINT='f32', DYNAMIC_QUANTIZATION_GROUP_SIZE='0')
    samples = in_turn({'limit': limit, 'encoder': encoder(), 'encoder held to float32': exact}, 7)
    ratio(samples, 'limit', 'encoder', 'at least 0.85')
    ratio(samples, 'limit', 'encoder held to float32')


def checks() -> None:
    """Answer four checks about a frame, against one."""
    for name in VARIANTS:
        with _loaded(model_path=str(prepare(**VARIANTS[name]))) as backend:
            samples = in_turn(
                {
                    f'{name}, one': lambda: _answer(backend, [new_picture()], **_checks(1)),
                    'four': lambda: _answer(backend, [new_picture()], **_checks(4)),
                },
                rounds=15,
            )
        ratio(samples, 'four', f'{name}, one', 'at most 1.25')


def sliding() -> None:
    """Answer chunks of 4 frames of which 3 were in the last chunk, against 4 new frames."""
    captioning = {'prompt': CAPTION, 'generation_config': EXACT_LENGTH}
    with _loaded() as backend:
        for name, values in (('a check', _checks(1)), ('a caption', captioning)):
            window = [new_picture() for _ in range(4)]

            def slide(window: list[np.ndarray] = window, values: Any = values) -> float:
                window[:] = [*window[1:], new_picture()]
                return _answer(backend, window, **values)

            def anew(values: Any = values) -> float:
                return _answer(backend, [new_picture() for _ in range(4)], **values)

            samples = in_turn({f'{name}, all new': anew, 'sliding': slide}, rounds=7)
            ratio(samples, f'{name}, all new', 'sliding', 'at least 2.5')


def attention() -> None:
    """Answer a caption and four checks with paged attention, against the stateful backend."""
    values = {'prompt': CAPTION, 'generation_config': EXACT_LENGTH, **_checks(4)}
    with _loaded() as paged, _loaded(pipeline_config='ATTENTION_BACKEND=SDPA') as stateful:
        samples = in_turn(
            {
                'PA': lambda: _answer(paged, [new_picture()], **values),
                'SDPA': lambda: _answer(stateful, [new_picture()], **values),
            },
            rounds=7,
        )
    ratio(samples, 'SDPA', 'PA')


def _loaded(**values: Any) -> closing[Backend]:
    backend = make_backend(settings_of(**values))
    backend.load()
    return closing(backend)


def _checks(count: int) -> dict[str, Any]:
    questions = {f'checks.{name}.question': f'Is there a {name}?' for name in _THINGS[:count]}
    return {'check_names': _THINGS[:count], **questions}


def _answer(backend: Backend, pictures: list[np.ndarray], **values: Any) -> float:
    settings = settings_of(**values)
    job = job_of(backend, settings, [frame(index, rgb) for index, rgb in enumerate(pictures)])

    def answer() -> None:
        if failure := Answerer().answer(job).failure:
            raise RuntimeError(failure)

    return seconds(answer)
