"""A source that knows only what `CameraSource` says gets the rest for nothing."""

import pytest

from support.pictures import solid
from support.rig import CHECK, Rig
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.pipeline.schedule.stream import Stream


class BlueFrames(CameraSource):
    held = None

    def offer(self, taken):
        if bytes(taken.frame.image.data[:3]) == solid('blue')[0, 0].tobytes():
            self.held = taken.frame

    def next_look(self):
        return self.held and Look(Reason.DETECTION, self.camera.for_chunks(), (self.held,))

    def started(self, look):
        self.reset()

    def reset(self):
        self.held = None


@pytest.fixture(autouse=True)
def _with_the_source(monkeypatch):
    make = Stream.__init__

    def init(self, camera, settings, *more):
        make(self, camera, settings, *more)
        self.sources.append(BlueFrames(camera, settings))

    monkeypatch.setattr(Stream, '__init__', init)


def test_a_chunk_that_it_overtook_does_not_turn_the_state_back():
    rig = Rig(**CHECK, prompt='', frame_rate=1)
    rig.model.replies = [Reply('No'), Reply('Yes'), Reply('No')]
    rig.look()
    rig.wait(1)
    rig.push()
    rig.look('blue')
    rig.schedule.work()
    assert (len(rig.records), rig.states) == (3, ['unknown', 'no', 'yes'])


def test_the_change_gate_repeats_no_answer_that_it_has_outdated():
    rig = Rig(**CHECK, prompt='', frame_rate=1, change_threshold=0.1)
    rig.model.replies = [Reply('No')]
    rig.look()
    rig.look('blue')
    rig.wait(1)
    assert not rig.look()['reused']


def test_what_it_holds_is_dropped_when_periodic_goes_off():
    rig = Rig(**CHECK, prompt='')
    rig.push(pixels='blue')
    rig.set(periodic=False)
    rig.schedule.work()
    assert not rig.records
