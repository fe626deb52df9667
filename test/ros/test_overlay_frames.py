from support.pictures import frame
from vlm_genai_ros.ros.overlay_frames import OverlayFrames


def with_boxes():
    frames = OverlayFrames()
    assert frames.add(frame(1), now=0, may_wait=True)
    assert not frames.answer(frame(1).stamp, has_boxes=True, now=0)
    return frames


def test_a_frame_that_the_overlay_missed_gets_the_nearest_and_time_never_goes_back():
    frames = with_boxes()
    assert not any(frames.add(frame(time), now=0.1, may_wait=True) for time in (2, 3, 5))
    assert frames.answer(frame(3.4).stamp, has_boxes=True, now=0.2)
    assert not frames.answer(frame(2).stamp, has_boxes=True, now=0.3)
    assert frames.shown.stamp == frame(3).stamp


def test_frames_wait_only_while_boxes_come_and_only_if_they_may():
    frames = with_boxes()
    assert frames.add(frame(2), now=0.1, may_wait=False)
    assert not frames.add(frame(3), now=1, may_wait=True)
    assert frames.answer(frame(3).stamp, has_boxes=False, now=1.5)
    assert frames.add(frame(4), now=2.5, may_wait=True)
