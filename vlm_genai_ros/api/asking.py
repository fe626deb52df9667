"""One question about pictures that the caller has."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vlm_genai_ros.api.arguments import StrPath
from vlm_genai_ros.api.records import Record, published
from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import SECOND, Chunk, Frame
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.imaging.raw import check_size
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.looks.questions import Question
from vlm_genai_ros.settings.configuration import typed_value
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.placeholders import place_frames
from vlm_genai_ros.sources.images import load_image
from vlm_genai_ros.sources.samples import sample_path

Picture = np.ndarray | StrPath
Pictures = Picture | Sequence[Picture]


def chunk_of(pictures: Pictures, question: Question, settings: Settings) -> Chunk:
    """Return the pictures as frames a second apart from 0, as a folder's are."""
    cameras = settings.active_cameras()
    camera = question.camera or next(iter(cameras))
    if camera not in cameras:
        raise InputError(f'There is no camera {camera!r} in camera_names.')
    is_clip = isinstance(pictures, (list, tuple)) or getattr(pictures, 'ndim', 0) == 4
    given = list(pictures) if is_clip else [pictures]  # type: ignore[arg-type]
    try:
        typed_value('chunk_size', len(given))
    except InputError as error:
        raise InputError(f'The pictures are one chunk, and {error}') from None
    place_frames(question.text or '', len(given))
    return Chunk(camera, tuple(_frame(each, at * SECOND) for at, each in enumerate(given)))


def answer(
    question: Question, chunk: Chunk, settings: Settings, backend: Backend, answerer: Answerer
) -> Record:
    """Return the record that `~/answer` would have."""
    look = question.look(settings.active_cameras()[chunk.camera], chunk.frames)
    job = Job(look, settings, backend)
    started = time.monotonic()
    try:
        outcome = answerer.answer(job)
    finally:
        # After Ctrl-C, nothing is to go on working.
        look.cancel.set()
    return published(job.record(outcome, latency=time.monotonic() - started))


def _frame(picture: object, stamp: int) -> Frame:
    name = ''
    if isinstance(picture, (str, os.PathLike)):
        path = os.fspath(picture)
        path = sample_path(path.removeprefix('sample:')) if path.startswith('sample:') else path
        picture = load_image(path)
        name = Path(path).name
    if not isinstance(picture, np.ndarray):
        raise InputError(f'A picture must be a path or an array, not {type(picture).__name__}.')
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError(
            'A picture must be height x width x 3 RGB values of uint8, not '
            f'{" x ".join(map(str, picture.shape))} of {picture.dtype}.'
        )
    try:
        check_size(picture.shape[1], picture.shape[0], picture.nbytes)
    except FrameError as error:
        raise InputError(str(error)) from None
    # A copy, since a caller may reuse its buffer, and the local model keeps its last pictures.
    return Frame(from_rgb(picture.copy()), stamp, name, time=stamp)
