"""The head with outlines, on made-up features in which each part of a thing is one direction."""

import numpy as np
import pytest

from vlm_genai_ros.core.boxes import MOST_BOXES, centre, iou, matches
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.marks import Mark
from vlm_genai_ros.offline.teaching.box_fitting import BoxFitter
from vlm_genai_ros.offline.teaching.cut import USUAL_CUT, USUAL_SLOPE, HeldOut, calibration
from vlm_genai_ros.offline.teaching.examples import Example
from vlm_genai_ros.offline.teaching.patch_labels import patch_labels, patches_for
from vlm_genai_ros.scout.crops import crop_for_encoder
from vlm_genai_ros.scout.patches import in_region, likeness
from vlm_genai_ros.scout.taught import Taught
from vlm_genai_ros.settings.cameras_and_checks import Check

LOOKS = 2 * np.eye(48, dtype=np.float32)
USUAL = (USUAL_SLOPE, USUAL_CUT)


def frame(seed, *corners, side=20, kind=0):
    """Return a frame with a thing of 3 x 3 patches at each top left corner."""
    features = np.random.default_rng(seed).normal(0, 0.1, (side, side, 48)).astype(np.float32)
    marks = []
    for x, y in corners:
        features[y : y + 3, x : x + 3] += LOOKS[10 * kind :][:9].reshape(3, 3, -1)
        features[y : y + 3, x : x + 3] += LOOKS[10 * kind + 9]
        box = (x / side, y / side, (x + 3) / side, (y + 3) / side)
        marks.append(Mark('yes', centre(box), box))
    return Example(features, bool(marks), marks)


def lesson():
    return [frame(n, (1 + n, 2), (12, 8 + n)) for n in range(6)]


@pytest.fixture(scope='module')
def head():
    return BoxFitter(lesson(), (), 512).fit(USUAL)


def found(head, example, region=()):
    return [each.box for each in head.sight(example.features, region) if each.logit >= 0]


def test_each_thing_gets_its_outline_also_right_beside_another(head):
    example = frame(99, (2, 14), (5, 14), (15, 1))
    boxes = found(head, example)
    truth = [mark.box for mark in example.marks]
    taken = matches(boxes, truth)
    assert sorted(taken) == [0, 1, 2]
    assert min(iou(box, truth[index]) for box, index in zip(boxes, taken, strict=True)) > 0.7


def test_the_rest_of_a_frame_with_boxes_is_background(head):
    (best, *_) = head.sight(frame(99).features)
    assert best.probability < 0.05


def test_only_things_whose_middle_is_in_the_region_are_found(head):
    example = frame(99, (2, 2), (9, 10), (15, 15))
    assert matches(found(head, example, (0, 0, 0.49, 1)), [x.box for x in example.marks]) == [0]


def test_a_thing_outside_the_region_is_not_taught_as_background():
    labels = patch_labels(frame(0, (2, 2)), (0, 0, 0.5, 1))
    assert not labels.is_background.reshape(20, 20)[:, 10:].any()
    assert labels.is_background.reshape(20, 20)[10:, :10].all()


def test_a_point_has_no_size_and_leaves_the_rest_of_its_frame_open():
    clicked = Example(frame(0).features, True, [Mark('yes', (0.52, 0.52))])
    labels = patch_labels(clicked, ())
    assert labels.is_thing.any() and not labels.is_background.any()
    assert np.isnan(labels.outlines[:, 2:]).all()


def test_a_held_out_frame_is_not_taught_by_itself():
    fitter = BoxFitter([frame(50, (8, 8), kind=1), *lesson()], (), 512)
    folds = [(np.array([held]), np.delete(np.arange(7), held)) for held in (0, 1)]
    unseen, seen = fitter.held_out(folds)
    assert unseen[0][0][0] < USUAL_CUT < seen[1][0][0]


def test_boxes_that_leave_no_background_are_refused():
    whole = Example(frame(0).features, True, [Mark('yes', (0.5, 0.5), (0, 0, 1, 1))])
    with pytest.raises(InputError, match='cover all of the picture'):
        BoxFitter([whole] * 3, (), 512)


def test_the_limit_on_boxes_is_said(head):
    crowd = frame(99, *((x, y) for x in range(0, 44, 4) for y in range(0, 44, 4)), side=44)
    taught = Taught('?', ('no', 'yes'), (), '', '', 0, thing_head=head, absent='no')
    answer = taught.located(head.sight(crowd.features), lambda *_: None, Check('?'))
    assert (len(answer.boxes), answer.count, answer.boxes_truncated) == (MOST_BOXES,) * 2 + (True,)


@pytest.mark.parametrize(('right', 'wrong'), [(0.5, 0.2), (0.95, 0.7)])
def test_the_cut_moves_between_the_held_out_things_and_mistakes(right, wrong):
    mark = Mark('yes', (0.2, 0.2), (0.1, 0.1, 0.3, 0.3))
    held_out = HeldOut([mark], [(right, mark.box), (wrong, (0.6, 0.6, 0.8, 0.8))])
    assert wrong < calibration([held_out] * 100)[1] < right
    assert abs(calibration([held_out])[1] - USUAL_CUT) < 0.03


@pytest.mark.parametrize(('side', 'patches'), [(0.1, 512), (0.04, 1024), (0.01, 2048)])
def test_small_things_get_a_finer_look(side, patches):
    assert patches_for([Mark('yes', (0, 0), (0, 0, side, side))]) == patches


def test_a_close_look_is_wide_unless_another_thing_stands_near():
    rgb = np.zeros((400, 400, 3), np.uint8)
    lamp, beside = (0.48, 0.46, 0.52, 0.54), (0.56, 0.46, 0.6, 0.54)
    assert crop_for_encoder(rgb, lamp, [], 1) == (0.38, 0.38, 0.62, 0.62)
    assert crop_for_encoder(rgb, lamp, [beside], 1) == (0.44, 0.44, 0.56, 0.56)


def test_a_round_region_has_the_patches_that_earlier_files_were_taught_on():
    x = (np.arange(30) + 0.5) / 30
    expected = (x + 0.5 / 30 > 0.6) & (x - 0.5 / 30 < 0.9)
    assert (in_region((17, 30), (0.6, 0, 0.9, 1)) == expected).all()


def test_plain_background_is_spared_the_kernel_and_no_box_changes(head, monkeypatch):
    example = frame(99, (2, 14), (5, 14), (15, 1))
    counts = []

    def counting(patches, examples):
        counts.append(len(patches))
        return likeness(patches, examples)

    monkeypatch.setattr('vlm_genai_ros.scout.thing_head.likeness', counting)
    quick = found(head, example)
    monkeypatch.setattr('vlm_genai_ros.scout.thing_head._PLAIN_BACKGROUND', -np.inf)
    assert np.array(quick) == pytest.approx(np.array(found(head, example)), abs=1e-3)
    assert counts[0] < counts[1] / 2
