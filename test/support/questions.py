"""One job, answered as the node would."""

from support.pictures import frame, settings_of
from vlm_genai_ros.pipeline.answering.answerer import Answerer
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason


def job_of(backend, settings, frames, **form):
    look = Look(Reason.CHUNK, settings.active_cameras()[''], tuple(frames), **form)
    return Job(look, settings, backend)


def outcome_of(backend, pixels='red', choices=(), region=(), answerer=None, at=1, **values):
    frames = [frame(at, pixels)]
    job = job_of(backend, settings_of(**values), frames, choices=choices, region=region)
    return (answerer or Answerer()).answer(job)
