import random
from dataclasses import replace
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import frame, settings_of, solid
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.pipeline.intake.intake import Intake


def intake_of(**values):
    settings = settings_of(**values)
    return Intake(settings.active_cameras()[''], settings)


def chunks_of(stamps, pace=0.1, **values):
    """Feed frames that arrive at a steady pace, and return each chunk's stamps in seconds."""
    intake = intake_of(**values)
    frames = (frame(s, arrival=i * pace, received=500 + i * pace) for i, s in enumerate(stamps))
    chunks = [taken.chunk for taken in map(intake.take, frames) if taken.chunk]
    return [[round(f.stamp / SECOND, 3) for f in chunk] for chunk in chunks]


@given(st.sampled_from([10, 15, 29.97, 30, 60]), st.floats(0.3, 70), st.integers(0, 99))
def test_the_rate_does_not_drift_even_with_jitter(camera, rate, seed):
    jitter = random.Random(seed)
    stamps = [100 + (i + jitter.uniform(-0.1, 0.1)) / camera for i in range(round(20 * camera))]
    kept = chunks_of(stamps, 1 / camera, frame_rate=rate)
    assert abs(len(kept) - 20 * min(rate, camera)) <= 1.5


def test_twenty_from_thirty_gives_twenty():
    assert len(chunks_of([1 + i / 30 for i in range(300)], 1 / 30, frame_rate=20)) == 200


@given(st.integers(1, 8), st.integers(0, 7), st.integers(0, 40))
def test_chunks_are_sliding_windows(size, overlap, count):
    overlap, stamps = overlap % size, list(range(1, count + 1))
    windows = [stamps[i : i + size] for i in range(0, count - size + 1, size - overlap)]
    assert chunks_of(stamps, 1, chunk_size=size, chunk_overlap=overlap) == windows


@given(st.lists(st.sampled_from([0.1] * 6 + [0, -0.05, -20, 20]), max_size=60))
def test_no_chunk_spans_a_long_jump_and_sampling_always_resumes(steps):
    # Three long steps in a row are a slow camera, so each has a short one after it.
    steps = [each for step in steps for each in ([step, 0.1] if step == 20 else [step])]
    stamps = list(accumulate([*steps, 50, *[0.1] * 50], initial=5000))
    chunks = chunks_of(stamps, chunk_size=3, frame_rate=5)
    assert stamps[-1] - chunks[-1][-1] < 0.7
    assert all(max(chunk) - min(chunk) < 10 for chunk in chunks)


def test_a_looping_bag_starts_a_new_chunk():
    chunks = chunks_of([*range(100, 111), *range(100, 104)], chunk_size=3, frame_rate=1)
    assert chunks[2:] == [[106, 107, 108], [100, 101, 102]]


@pytest.mark.parametrize('length', [2, 5, 12, 30])
def test_even_a_tiny_loop_never_freezes(length):
    stamps = [100 + i % length / 30 for i in range(300)]
    assert len(chunks_of(stamps, 1 / 30, frame_rate=1)) >= 10


def test_zero_stamps_fall_back_to_the_receive_time(caplog):
    assert chunks_of([0] * 100, frame_rate=1) == [[500 + i] for i in range(10)]
    assert caplog.text.count('stamped zero') == 1


def test_a_stray_zero_stays_on_the_cameras_clock():
    assert chunks_of([10.0, 0, 10.1], 0.05, chunk_size=3) == [[10.0, 10.05, 10.1]]


def test_a_frozen_stamp_is_sampled_by_arrival():
    assert len(chunks_of([7] * 100, frame_rate=1)) == 10


def test_slightly_late_frames_are_sorted_in():
    assert chunks_of([10.0, 10.07, 10.03, 10.1], chunk_size=4) == [[10.0, 10.03, 10.07, 10.1]]


def test_chunks_complete_while_the_clock_hops_by_four_seconds():
    stamps = [100 + i / 10 + 4 * (i // 3 % 2) for i in range(100)]
    assert len(chunks_of(stamps, chunk_size=5)) >= 19


def test_a_slow_camera_is_not_one_long_gap():
    assert len(chunks_of(range(10, 120, 10), 10, chunk_size=3)) == 3


def test_bad_frames_are_counted_and_take_no_sample():
    intake = intake_of(frame_rate=1)
    good = frame(1)
    assert intake.take(replace(good, image=replace(good.image, step=5))).frame is None
    assert intake.take(frame(1.1)).chunk
    assert (intake.counts.frames, intake.counts.refused) == (2, 1)


def test_frames_too_large_for_the_chunk_are_not_held():
    intake = intake_of(chunk_size=100)
    assert intake.take(frame(1, solid('red', 1920, 1080))).frame is None
    assert 'Use at most 86' in intake.counts.refusal
