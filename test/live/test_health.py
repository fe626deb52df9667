from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.live.health import Level, Pulse, model_health


def silent_seconds(arrivals, duration):
    pulse = Pulse()
    history = (Counts(frames=sum(t <= now for t in arrivals)) for now in range(duration))
    return [now for now, counts in enumerate(history) if pulse.look(counts, now)[1]]


def test_a_quick_camera_is_silent_after_three_seconds_each_time():
    assert silent_seconds([0, 1, 2, 8, 9], 13) == [5, 6, 7, 12]


def test_a_slow_cameras_pace_is_learned():
    assert max(silent_seconds(range(0, 100, 10), 100)) < 20


def test_a_loading_model_is_named_as_the_cause():
    assert model_health('', True, '') == (Level.WARN, 'The model is still loading.')
