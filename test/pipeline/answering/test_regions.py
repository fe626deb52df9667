import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from support.pictures import RGB, photo, solid
from support.questions import outcome_of
from vlm_genai_ros.core.frames import CompressedImage
from vlm_genai_ros.imaging import pictures
from vlm_genai_ros.imaging.pictures import Picture, from_rgb, resize, to_jpeg
from vlm_genai_ros.pipeline.answering.answerer import Answerer

LEFT, RIGHT = [0.0, 0.0, 0.25, 1.0], [0.75, 0.0, 1.0, 1.0]


def checks(question, **regions):
    values = {f'checks.{name}.region': region for name, region in regions.items()}
    return {'check_names': list(regions), **values} | {
        f'checks.{name}.question': question for name in regions
    }


def test_each_check_and_question_sees_its_region_of_the_turned_picture(connect):
    rgb, backend = solid('blue'), connect()
    rgb[:12] = RGB['red']
    values = checks('Is it red?', right=RIGHT, whole=[], left=LEFT)
    outcome = outcome_of(backend, rgb, prompt='P', rotation=90, **values)
    answers = [(name, entry.answer) for name, entry in outcome.checks.items()]
    assert answers == [('right', 'yes'), ('whole', 'no'), ('left', 'no')]
    assert outcome.result == 'blue'
    assert outcome_of(backend, rgb, region=RIGHT, prompt='P', rotation=90).result == 'red'


def test_a_region_keeps_the_cameras_resolution_and_at_least_a_pixel():
    image = CompressedImage('jpeg', to_jpeg(solid('red', 400, 100)))
    assert Picture(image, 0, 100, None, LEFT).rgb.shape == (100, 100, 3)
    assert Picture(image, 0, 0, None, LEFT).jpeg != image.data
    assert Picture(image, 0, 0, None, [1 - 1e-12, 0, 1, 1e-12]).rgb.shape == (1, 1, 3)


def test_the_gate_sees_a_change_that_is_large_only_for_a_region(connect):
    backend, answerer, rgb = connect(), Answerer(), solid('blue')
    values = checks('Is it red?', c=RIGHT) | {'change_threshold': 0.5, 'rotation': 90}
    outcomes = [outcome_of(backend, rgb, answerer=answerer, **values) for _ in range(2)]
    rgb[:12] = RGB['red']
    outcomes.append(outcome_of(backend, rgb, answerer=answerer, **values))
    said = [(outcome.checks['c'].answer, outcome.reused) for outcome in outcomes]
    assert said == [('no', None), ('no', True), ('yes', None)]


def test_the_real_model_sees_only_what_is_inside(model):
    wide = np.full((400, 1600, 3), 255, np.uint8)
    wide[:, :400] = resize(photo('cat'), (400, 400))
    outcome = outcome_of(model, wide, **checks('Is there a cat?', left=LEFT, right=RIGHT))
    assert [entry.answer for entry in outcome.checks.values()] == ['yes', 'no']


def test_two_pictures_decode_at_once_and_each_only_once(monkeypatch):
    both = threading.Barrier(2, timeout=10)
    monkeypatch.setattr(pictures, 'decode', lambda image: (both.wait(), solid('red'))[1])
    pair = [Picture(from_rgb(solid('red')), 0, 0) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda picture: picture.digest, pair))) == 1
    assert pair[0].rgb is pair[0].rgb
