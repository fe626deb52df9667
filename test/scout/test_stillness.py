import numpy as np
import pytest

from support.pictures import photo
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.scout.stillness import Still


def noisy(rgb, seed):
    noise = np.random.default_rng(seed).normal(0, 4, rgb.shape)
    return np.clip(rgb + noise, 0, 255).astype(np.uint8)


@pytest.mark.parametrize(('seconds', 'holds'), [(0.2, True), (2, False), (-0.2, False)])
def test_noise_is_no_change_for_a_while(seconds, holds):
    rgb = resize(photo('coffee'), (1280, 720))
    before = Still.of(noisy(rgb, 0), 5 * SECOND)
    assert before.stands_for(Still.of(noisy(rgb, 1), round((5 + seconds) * SECOND))) == holds


def test_a_light_of_four_pixels_that_changes_colour_is_one():
    red = resize(photo('coffee'), (1280, 720))
    green = red.copy()
    red[302:306, 403:407], green[302:306, 403:407] = (230, 30, 30), (30, 230, 30)
    assert not Still.of(red, 0).stands_for(Still.of(green, 1))


@pytest.mark.parametrize(('pixels', 'holds'), [(8, True), (24, False)])
def test_a_sway_is_no_change_and_a_step_is_one(pixels, holds):
    before = np.full((720, 960, 3), 128, np.uint8)
    before[200:500, 400:800] = resize(photo('coffee'), (400, 300))
    after = np.roll(before, pixels, 1)
    assert Still.of(before, 0).stands_for(Still.of(after, 1)) == holds


@pytest.mark.parametrize('order', [1, -1])
def test_a_lamp_that_goes_on_or_off_among_edges_is_one(order):
    off = np.zeros((720, 1280, 3), np.uint8)
    off[:, np.arange(1280) % 20 < 10] = 255
    on = off.copy()
    on[300:310, 410:420] = (230, 30, 30)
    first, second = (off, on)[::order]
    assert not Still.of(first, 0).stands_for(Still.of(second, 1))
