import numpy as np
import pytest

from support.pictures import solid
from vlm_genai_ros.imaging.draw import draw_record


def drawn(text, size=(640, 480), age=1.0, **record):
    return draw_record(solid('blue', *size), {'status': 'ok', 'result': text, **record}, age)


@pytest.mark.parametrize('size', [(320, 240), (1920, 1080), (480, 1280), (3840, 2160)])
@pytest.mark.parametrize('text', ['many words ' * 300, 'x' * 900])
def test_long_text_stays_inside_and_leaves_the_upper_part_alone(size, text):
    picture = drawn(text, size)
    ink = picture[..., 0] > 128
    assert picture.shape == (size[1], size[0], 3)
    assert ink.any()
    assert not (ink[:, -3:].any() or ink[-2:].any() or ink[: size[1] * 2 // 5].any())


def test_accents_ages_and_states_each_show():
    pictures = [
        *map(drawn, 'eéèčő?'),
        drawn('e', age=2.0),
        *(drawn('e', checks={'door': {'state': state}}) for state in ('yes', 'unknown')),
        drawn('e', status='error', error='Timeout'),
    ]
    assert len({picture.tobytes() for picture in pictures}) == len(pictures)
    assert np.array_equal(drawn('é'), drawn('e\u0301'))


def test_a_tiny_frame_grows_to_be_readable():
    assert drawn('Hello', (16, 12)).shape == (240, 320, 3)


def test_a_region_is_outlined_in_the_colour_of_its_state():
    picture = drawn('', checks={'bay': {'state': 'yes', 'region': [0.5, 0.1, 1.0, 0.5]}})
    green = np.all(picture[:300] == (130, 235, 140), axis=2)
    # The name stands above the box.
    assert green[:45].any()
    rows, columns = np.nonzero(green * (np.arange(300) > 46)[:, None])
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (319, 47, 639, 239)
