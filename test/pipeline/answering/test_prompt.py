import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.pipeline.answering.prompt import present
from vlm_genai_ros.settings.placeholders import place_frames


@pytest.mark.parametrize(
    ('prompt', 'parts'),
    [
        ('What?', [0, 1, 'What?']),
        ('See <image> now', ['See ', 0, 1, ' now']),
        ('A <image> B <image>', ['A ', 0, ' B ', 1]),
        ('<ov_genai_image_1> then <ov_genai_image_0>', [1, ' then ', 0]),
    ],
)
def test_marks_place_the_frames(prompt, parts):
    assert place_frames(prompt, 2) == parts


@pytest.mark.parametrize(
    'prompt',
    ['<image>' * 3, '<ov_genai_image_0>', '<ov_genai_image_0><image>', '<ov_genai_video_1>'],
)
def test_no_frame_is_dropped_by_a_tag(prompt):
    with pytest.raises(InputError):
        place_frames(prompt, 2)


def test_a_clip_is_one_item_or_falls_back_to_times():
    assert present('Q', [0, 0.5], True, True) == ('video', [0, 'Q'])
    timed = ['Frame at 0.00 s:', 0, 'Frame at 0.50 s:', 1, 'Q']
    assert present('Q', [0, 0.5], True, False) == ('timed_images', timed)
    assert present('Q', [0], True, True) == ('images', [0, 'Q'])
