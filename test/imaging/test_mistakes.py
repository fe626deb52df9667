import numpy as np
import pytest

from vlm_genai_ros.imaging.mistakes import draw_legend, draw_mistakes

GREY = np.full((201, 401, 3), 128, np.uint8)
BOX = (0.25, 0.25, 0.75, 0.75)


def test_the_three_kinds_differ_in_shape_and_not_only_in_colour():
    right, wrong, missed = (
        (draw_mistakes(GREY, *boxes) != GREY).any(axis=2)
        for boxes in (([BOX], [], []), ([], [BOX], []), ([], [], [BOX]))
    )
    assert [ink[100, 200] for ink in (right, wrong, missed)] == [False, True, False]
    assert [ink[50, 100:300].all() for ink in (right, wrong, missed)] == [True, True, False]
    assert missed[50, 100:300].mean() > 0.4
    assert not (right | wrong | missed)[:45].any()


@pytest.mark.parametrize('box', [(0.5, 0.5, 0.5, 0.5), (-0.02, -0.02, 0.02, 0.02), (0, 0, 1, 1)])
def test_a_box_without_size_or_over_the_edge_still_shows(box):
    for boxes in (([box], [], []), ([], [box], []), ([], [], [box])):
        picture = draw_mistakes(GREY, *boxes)
        assert picture.shape == GREY.shape
        assert (picture != GREY).any()


def test_the_legend_has_each_kind_and_its_words_fit():
    legend = draw_legend(640)
    samples = draw_mistakes(GREY, [BOX], [(0, 0, 0.2, 0.2)], [(0.8, 0.8, 1, 1)])
    colours = {*map(tuple, samples.reshape(-1, 3))} - {(128, 128, 128)}
    assert colours <= {*map(tuple, legend.reshape(-1, 3))}
    assert legend.shape[1] == 640
    assert not legend[:, -3:].any()
