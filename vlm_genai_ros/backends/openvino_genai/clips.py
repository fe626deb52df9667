"""Whether a model that is given some frames as one clip would get their times right."""

import math

from vlm_genai_ros.pipeline.answering.backend import Request

# The families that read times from a clip. The pipeline spaces its frames evenly.
_READ_TIMES = frozenset({'qwen2_5_vl', 'qwen3_vl', 'qwen3_5', 'qwen3_5_moe'})
# Frames a second. For these, the pipeline drops the rate that it is given.
FIXED_RATES = {'qwen2_5_vl': 2.0}
# A share of the rate. It allows for sampling 2 frames a second from a camera that gives 15.
_RATE_TOLERANCE = 0.1


def keeps_times(model_type: str, request: Request) -> bool:
    """Say whether the rate would be right, and each frame nearest to its own place in the clip."""
    if model_type not in _READ_TIMES:
        return True
    rate = FIXED_RATES.get(model_type, request.fps)
    if not rate or not math.isclose(rate, request.fps, rel_tol=_RATE_TOLERANCE):
        return False
    return all(abs(time * request.fps - place) < 0.5 for place, time in enumerate(request.times))
