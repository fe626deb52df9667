import logging

import pytest
from sensor_msgs.msg import Image

from support.pictures import solid
from support.recordings import write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.ros.source_node import wait_between

TODAY = 1_700_000_000


def test_a_bag_whose_clock_is_set_from_1970_to_today_plays_on(robot, tmp_path):
    seconds = [10, 11, TODAY, TODAY + 1]
    bag = write_bag(tmp_path / 'bag', [('/image', s * SECOND, solid('red')) for s in seconds])
    stamps = robot.listen('/image', Image, lambda image: image.header.stamp.sec)
    source = robot.start('source_node', {'source': str(bag), 'rate': 10.0})
    robot.wait(lambda: stamps == seconds)
    assert source.popen.wait(30) == 0
    assert source.output.count('time jumps forward by 19675 days') == 1


@pytest.mark.parametrize(
    ('step', 'rate', 'wait', 'said'),
    [
        (0.5, 2, 0.25, ''),
        (-0.1, 1, -0.1, ''),
        (1, 0.01, 100, ''),
        (600, 200, 3, ''),
        (30, 2, 15, 'no frame for 30 s'),
        (3600, 1, 1, 'forward by 1:00:00'),
        (TODAY, 1000, 1, 'forward by 19675 days'),
        (-3600, 1, 1, 'back by 1:00:00'),
    ],
)
def test_recorded_spacing_is_kept_unless_the_clock_jumped(step, rate, wait, said, caplog):
    caplog.set_level(logging.INFO, 'vlm_genai_ros')
    assert wait_between(step, rate) == pytest.approx(wait)
    assert said in caplog.text
    assert bool(said) == bool(caplog.text)
