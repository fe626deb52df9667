import numpy as np
import pytest

from support.pictures import DATA, needs_data, photo, solid
from vlm_genai_ros.imaging.blindness import blindness
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.sources.opening import open_source


def noisy(level, noise):
    pixels = np.random.default_rng(0).normal(level, noise, (480, 640, 3))
    return pixels.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ('level', 'noise', 'cause'),
    [
        (0, 0, 'dark'),
        (20, 8, 'dark'),
        (np.linspace((5, 0, 0), (70, 10, 10), 640), 2, 'dark'),
        (255, 3, 'blown_out'),
        (128, 0, 'blank'),
        (128, 50, 'blank'),
        ((0, 136, 0), 0, 'blank'),
    ],
)
def test_pictures_that_show_nothing(level, noise, cause):
    assert blindness(noisy(level, noise)) == cause


def test_dim_plain_and_washed_out_pictures_show_something():
    lamp = noisy(4, 2)
    lamp[200:215, 300:315] = 255
    sights = (lamp, solid('red'), photo('cat') // 10, 230 + photo('rocket') // 10)
    assert [blindness(each) for each in sights] == [''] * 4


@needs_data
@pytest.mark.parametrize('name', ['thermal/a', 'thermal/b', 'dives/a', 'dives/b', 'bags/spot_raw'])
def test_no_real_frame_is_refused(name):
    source = open_source(str(DATA / name))
    assert {blindness(decode(frame.image)) for _, frame in source.frames(source.topics)} == {''}
