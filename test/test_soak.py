"""The soak's verdict on whether a published state has a fresh answer behind it."""

import pytest

from tools.soak import TIMEOUT, _unsupported
from vlm_genai_ros.core.frames import SECOND

LATER = 2 * TIMEOUT


def record(seconds, answer, camera='a', **more):
    checks = {'person': {'answer': answer}}
    return {'camera': camera, 'timestamp': seconds * SECOND, 'checks': checks, **more}


def is_yes_supported(seconds, *records):
    return not _unsupported([[(seconds * SECOND, 'a/person', 'yes')]], list(records))


def test_a_state_is_supported_until_its_answer_times_out():
    assert is_yes_supported(TIMEOUT, record(0, 'yes'))
    assert not is_yes_supported(TIMEOUT + 1, record(0, 'yes'))


@pytest.mark.parametrize('other', [record(0, 'no'), record(0, 'yes', 'b'), record(2, 'yes')])
def test_another_answer_camera_or_a_later_frame_is_no_support(other):
    assert not is_yes_supported(1, other)


def test_a_close_up_holds_for_the_frames_that_came_before_its_answer():
    close_up, frame = record(0, 'yes', close_up={}), record(LATER, 'unknown')
    assert is_yes_supported(LATER + 1, frame, close_up)
    assert not is_yes_supported(LATER + TIMEOUT + 1, frame, close_up)
    assert not is_yes_supported(LATER + 1, close_up, frame)


def test_a_late_answer_about_a_whole_frame_holds_only_for_that_frame():
    assert not is_yes_supported(LATER + 1, record(LATER, 'unknown'), record(0, 'yes'))
