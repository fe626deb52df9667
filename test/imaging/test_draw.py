import numpy as np
import pytest

from support.pictures import solid
from vlm_genai_ros.imaging.draw import draw_record
from vlm_genai_ros.imaging.outlines import GREEN, Outline, draw_outlines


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


def cars(*boxes, state='yes'):
    return drawn('', checks={'car': {'answer': 'yes', 'state': state, 'boxes': list(boxes)}})


@pytest.mark.parametrize('state', ['yes', 'no', 'unknown'])
def test_thirty_small_boxes_all_show_whatever_the_state(state):
    corners = [(0.02 + 0.1 * (n % 10), 0.1 + 0.2 * (n // 10)) for n in range(30)]
    boxes = ({'box': [x, y, x + 0.03, y + 0.04], 'probability': 0.9} for x, y in corners)
    green = np.all(cars(*boxes, state=state) == GREEN, axis=2)
    assert all(green[round(479 * (y + 0.02)), int(639 * x)] for x, y in corners)


def test_each_box_shows_its_own_probability_or_choice():
    best = {'box': [0.1, 0.1, 0.2, 0.2], 'probability': 0.9}
    others = [{}, {'probability': 0.6}, {'answer': 'van'}, {'answer': 'bus'}]
    pictures = [cars(best, {**best, 'box': [0.5, 0.3, 0.52, 0.33], **own}) for own in others]
    assert len({picture.tobytes() for picture in pictures}) == len(others)


def test_a_title_never_covers_that_of_a_likelier_box():
    best = Outline((0.3, 0.3, 0.4, 0.4), 'car', '0.99')
    crowd = [Outline((0.3 + n / 500, 0.3, 0.4, 0.4), 'car', '0.51') for n in range(9)]
    alone, crowded = (draw_outlines(solid('blue', 640, 480), [best, *own]) for own in ([], crowd))
    assert np.all(alone[:143] == GREEN, axis=2).any()
    assert np.array_equal(alone[:143], crowded[:143])
