"""One job, answered as the node would."""

from support.pictures import frame, settings_of
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.pipeline.answering.answerer import Answerer, Job


def outcome_of(backend, pixels='red', choices=(), region=(), answerer=None, at=1, **values):
    settings = settings_of(**values)
    camera, chunk = settings.active_cameras()[''], Chunk('', (frame(at, pixels),))
    job = Job(chunk, camera, settings, backend, settings.constraint, False, choices, region)
    return (answerer or Answerer()).answer(job)
