import numpy as np
import pytest

from vlm_genai_ros.core.record import CheckAnswer, FoundBox, Record
from vlm_genai_ros.imaging.pictures import Picture, from_rgb
from vlm_genai_ros.ros.vlm.event_topics import detections

pytest.importorskip('vision_msgs')
BOX = (0.1, 0.2, 0.3, 0.4)


def published(rotation=0, **checks):
    return detections(Record(checks=checks, timestamp=1), (200, 100), rotation).detections


def test_each_box_has_its_own_class_and_score_and_event():
    cars = (FoundBox(BOX, 0.9), FoundBox(BOX, 0.6), FoundBox(BOX, 0.5, event='own'))
    lights = (
        FoundBox(BOX, 0.9, 'red', {'red': 0.8, 'green': 0.2}),
        FoundBox(BOX, 0.9, 'green', {'red': 0.3, 'green': 0.7}),
    )
    found = published(
        car=CheckAnswer('yes', 0.9, box=BOX, boxes=cars, event='e'),
        light=CheckAnswer('red', box=BOX, boxes=lights),
        cat=CheckAnswer('yes', 0.75, box=BOX),
        dog=CheckAnswer('no', 0.1),
    )
    hypotheses = [each.results[0].hypothesis for each in found]
    assert [(h.class_id, h.score, d.id) for h, d in zip(hypotheses, found, strict=True)] == [
        ('car', 0.9, ''),
        ('car', 0.6, ''),
        ('car', 0.5, 'own'),
        ('light: red', 0.8, ''),
        ('light: green', 0.7, ''),
        ('cat', 0.75, ''),
    ]


@pytest.mark.parametrize('rotation', [0, 90, 180, 270])
def test_boxes_are_in_the_pixels_that_the_camera_sent(rotation):
    sent = np.zeros((100, 200, 3), np.uint8)
    sent[10:30, 20:80, 0] = sent[60:90, 150:160, 1] = 255
    turned = Picture(from_rgb(sent), rotation, 0).rgb
    boxes = []
    for channel in (0, 1):
        rows, columns = np.nonzero(turned[..., channel])
        sides = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        boxes.append(FoundBox(tuple(np.divide(sides, turned.shape[1::-1] * 2).tolist()), 0.9))
    found = [each.bbox for each in published(rotation, c=CheckAnswer('yes', boxes=tuple(boxes)))]
    got = [(b.center.position.x, b.center.position.y, b.size_x, b.size_y) for b in found]
    assert np.allclose(got, [(50, 20, 60, 20), (155, 75, 10, 30)])
