"""Check the installation, the devices and the model or server, and say how to mend them."""

import argparse
import importlib
import platform
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from vlm_genai_ros.backends import fallback_settings, make_backend
from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values
from vlm_genai_ros.core.errors import BackendError, InputError, describe
from vlm_genai_ros.core.frames import SECOND, Frame, Image
from vlm_genai_ros.core.record import Outcome
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.models.runtime import check_device, import_quietly
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.fields import LOCAL, Settings

_QUESTION = 'What colour is the picture? Answer in one word.'
# Every picture takes at least this many tokens. More digits in the frames' times take fewer.
_LEAST_TOKENS_A_FRAME = 8
_COLOURS = {
    name: from_rgb(np.full((240, 320, 3), rgb, np.uint8))
    for name, rgb in (('red', (220, 20, 20)), ('blue', (20, 20, 220)))
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_parameter_options(parser, "the node's parameter file")


def run(options: argparse.Namespace) -> int:
    """Print one line a check. Missing ROS is only a warning, since replay does without."""
    settings = at_startup(parameter_values(options.params_file, options.param), needs_work=False)
    _report('Python', _libraries)
    _report('ROS 2', _ros, 'warn')
    if settings.backend == LOCAL and not _report('OpenVINO', lambda: _openvino(settings)):
        return 1
    subject = 'Model' if settings.backend == LOCAL else 'Server'
    # Each is tried alone, or the local model would answer for a dead server.
    alone = replace(settings, local_fallback=False)
    # With only taught checks, the model is needed for questions alone.
    works = _report(subject, lambda: _round_trip(alone), 'warn' if alone.defers_model else 'FAIL')
    works |= alone.defers_model
    if settings.local_fallback and settings.backend != LOCAL:
        works &= _report('Local fallback', lambda: _round_trip(fallback_settings(settings)))
    if settings.scouted_checks():
        works &= _report('Scout', lambda: _scout(settings))
    return 0 if works else 1


def _report(subject: str, check: Callable[[], str], failure: str = 'FAIL') -> bool:
    try:
        print(f'ok    {subject}: {check()}', flush=True)
    except Exception as error:
        print(f'{failure}  {subject}: {describe(error)}', flush=True)
        return False
    return True


def _libraries() -> str:
    return f'{platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}'


def _ros() -> str:
    try:
        return str(importlib.import_module('vlm_genai_ros.ros.installation').describe_ros())
    except ImportError as error:
        raise InputError(
            f'{error}. The nodes need ROS: source your distribution, or run make setup.'
        ) from None


def _openvino(settings: Settings) -> str:
    version = import_quietly('openvino_genai').__version__
    check_device(settings.device.upper())
    devices = import_quietly('openvino').Core().available_devices
    return f'GenAI {version}, devices {", ".join(devices)}'


def _scout(settings: Settings) -> str:
    """Check the taught files against the checks, and time a look."""
    scout = make_scout(settings)
    assert scout
    scout.load()
    started = time.monotonic()
    for camera in settings.active_cameras().values():
        scout.look(Frame(_COLOURS['red'], 0), camera)
    rate = 1 / (time.monotonic() - started)
    taught = f', and is taught {", ".join(scout.taught)}' * bool(scout.taught)
    return f'{scout.model} can look about {rate:.1f} times a second at each camera{taught}'


def _round_trip(settings: Settings) -> str:
    """Send chunks of the configured shape, so that a server's image limit shows too."""
    said = {}
    with closing(make_backend(settings)) as backend:
        backend.load()
        for colour, image in _COLOURS.items():
            started = time.monotonic()
            outcome = _ask(backend, settings, image, settings.chunk_size)
            said[colour] = (outcome.result or '')[:80]
            seconds = time.monotonic() - started
        text = (
            f'{backend.model} calls a red picture {said["red"]!r} and a blue one {said["blue"]!r}'
        )
        names_one = any(colour in answer.lower() for colour, answer in said.items())
        if said['red'] == said['blue'] or not names_one:
            raise BackendError(
                f'{text}, so it does not see them. Is it a model that takes pictures?'
            )
        if settings.backend != LOCAL and _drops_frames(backend, settings, outcome):
            raise BackendError(
                f'The server drops frames: it counts as many tokens for {settings.chunk_size} '
                f"as for {settings.chunk_size - 1}. Lower chunk_size, or raise the server's "
                'context, which for Ollama is OLLAMA_CONTEXT_LENGTH.'
            )
    return f'{text}, in {seconds:.1f} s'


def _drops_frames(backend: Backend, settings: Settings, whole: Outcome) -> bool:
    """Say whether the last frame of a chunk adds no tokens, though earlier ones do."""

    def adds_tokens_to(count: int) -> bool:
        shorter = _ask(backend, settings, _COLOURS['blue'], count)
        return _input_tokens(whole) - _input_tokens(shorter) >= _LEAST_TOKENS_A_FRAME

    # A model may merge or sample the frames of a clip.
    if settings.chunk_size < 3 or whole.presented_as == 'video' or not _input_tokens(whole):
        return False
    return not adds_tokens_to(settings.chunk_size - 1) and adds_tokens_to(1)


def _input_tokens(outcome: Outcome) -> float:
    return (outcome.metrics or {}).get('num_input_tokens', 0)


def _ask(backend: Backend, settings: Settings, image: Image, count: int) -> Outcome:
    """Ask for the colour of a chunk of `count` equal frames. A failure is a `BackendError`."""
    camera = replace(next(iter(settings.active_cameras().values())), prompt=_QUESTION, checks={})
    frames = tuple(Frame(image, i * SECOND, time=i * SECOND) for i in range(count))
    look = Look(Reason.QUESTION, camera, frames)
    outcome = Answerer().answer(Job(look, replace(settings, metrics=True), backend))
    if outcome.error:
        hint = ' Is the server running, and is http_server_url right?' * (
            outcome.error.startswith(('The connection', 'Timeout'))
        )
        raise BackendError(outcome.error + hint)
    return outcome
