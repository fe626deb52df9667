import pytest

from support.pictures import settings_of
from vlm_genai_ros.backends.openvino_genai.clips import keeps_times
from vlm_genai_ros.pipeline.answering.backend import Request


@pytest.mark.parametrize(
    ('family', 'times', 'is_kept'),
    [
        ('qwen2_5_vl', [0, 0.5, 1.0, 1.5], True),
        # Sampled from a camera with 15 frames a second.
        ('qwen2_5_vl', [0, 0.533], True),
        ('qwen2_5_vl', [0, 0.467], True),
        ('qwen2_5_vl', [0, 0.4, 0.8], False),
        ('qwen2_5_vl', [0, 1, 2], False),
        ('qwen2_5_vl', [0, 0.1, 0.2, 1.5], False),
        ('qwen3_vl', [0, 0.067, 0.2, 0.267], True),
        ('qwen3_vl', [0, 30], True),
        # The camera stalled.
        ('qwen3_vl', [0, 0.5, 1, 4], False),
        ('qwen3_5', [0, 0], False),
        ('llava_next_video', [0, 0.5, 1, 4], True),
    ],
)
def test_frames_go_as_a_clip_only_if_the_model_gets_their_times_right(family, times, is_kept):
    assert keeps_times(family, Request([], times, '', {}, settings_of())) == is_kept
