"""A caption that takes longer than a gap between two visits, beside a check."""

from dataclasses import replace

import numpy as np
import pytest

from support.pictures import frame, solid
from support.rig import CHECK, Rig
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.looks.backlog import Backlog
from vlm_genai_ros.pipeline.looks.held_frames import MAX_BYTES

VISITS = [(7, 19.5), (23, 44), (51, 69), (75, 86), (93, 119), (123, 135)]
SECONDS = 150
APART = {
    'prompt': '',
    'camera_names': ['a', 'b'],
    'cameras__a__topic': 'a',
    'cameras__a__prompt': 'P',
    'cameras__b__topic': 'b',
    'checks__c__cameras': ['b'],
}


class Room(Rig):
    """A fixed camera at 10 Hz, before which a red visitor walks about. The model takes time."""

    speed = 1

    def __init__(self, check_takes, caption_takes=10, visits=VISITS, **values):
        super().__init__(**CHECK | values)
        self.takes = {False: check_takes, True: caption_takes}
        self.visits = visits
        self.frames = 0
        self.asked = []
        self.model.generate = self.generate

    def generate(self, request, cancel):
        is_caption = request.prompt == 'P'
        self.asked.append(is_caption)
        for _ in range(round(10 * self.takes[is_caption])):
            self.next_frame()
        return Reply('Yes' if (request.pictures[-1].rgb[..., 0] > 200).any() else 'No')

    def next_frame(self):
        self.frames += 1
        self.wait(0.1)
        rgb = np.tile(np.linspace(30, 150, 64, dtype=np.uint8)[:, None], (48, 1, 3))
        rgb[0, 0] = self.frames % 8
        if any(start <= self.frames / 10 <= end for start, end in self.visits):
            left = self.frames * self.speed % 50
            rgb[10:40, left : left + 12] = (255, 0, 0)
        for camera in self.settings.active_cameras():
            self.schedule.push(camera, frame(self.now, rgb, received=self.now))

    def play(self, seconds=SECONDS):
        while self.frames < 10 * seconds:
            self.next_frame()
            self.schedule.work()
        return self

    @property
    def alerts(self):
        return sum(event['phase'] == 'start' for event in self.events)


@pytest.mark.parametrize('values', [{}, APART, {'change_threshold': 0.01}])
@pytest.mark.parametrize(('check_takes', 'caption_takes'), [(0.2, 8), (1, 11), (2, 7), (3, 11)])
def test_a_caption_costs_no_event(check_takes, caption_takes, values):
    assert Room(check_takes, prompt='').play().alerts == len(VISITS)
    room = Room(check_takes, caption_takes, **values).play()
    assert room.alerts == len(VISITS)
    assert sum(room.asked) * caption_takes >= SECONDS / 4


def test_a_short_visit_during_a_caption_is_seen():
    assert Room(2, visits=[(4, 5), (62, 63)]).play().alerts == 2


def test_an_absence_that_is_shorter_than_the_release_ends_no_event():
    visits = [(0, 24), (25, 63), (64, 150)]
    assert Room(0.2, visits=visits, checks__c__release=3).play().alerts == 1


def test_the_records_stay_in_order_and_every_chunk_is_accounted_for():
    room = Room(1).play()
    for key in ('timestamp', 'sequence'):
        values = [record[key] for record in room.records]
        assert values == sorted(set(values))
    assert all(record['frame_timestamps'] == [record['timestamp']] for record in room.records)
    assert all('c' in record['checks'] for record in room.records)
    assert room.counts()['chunks_pending'] == 1


def test_a_quick_caption_gets_no_further_looks():
    assert all('result' in record for record in Room(0.3, 1).play().records)


def test_without_a_caption_the_checks_get_the_newest_frame():
    records = Room(4, prompt='').play().records
    assert max(record['latency_ms'] for record in records) <= 4000


def test_a_still_scene_is_not_described_again():
    room = Room(1, visits=[], change_threshold=0.01, refresh_period=1000, checks__c__timeout=1000)
    assert sum(room.play().asked) == 1


def test_no_look_is_spent_on_a_frame_whose_answer_would_be_too_old():
    records = Room(1, checks__c__timeout=5).play().records
    assert max(x['latency_ms'] for x in records[3:] if 'result' not in x) < 5000


@pytest.mark.parametrize(('size', 'most'), [(1, 64), (MAX_BYTES // 10, 10), (2 * MAX_BYTES, 0)])
def test_the_backlog_is_bounded(size, most):
    backlog = Backlog()
    backlog.open()
    picture = frame(0, solid('red'))
    for second in range(1000):
        backlog.add((type(picture)(picture.image, 0, time=second * SECOND),), size)
    kept = 0
    while stretch := backlog.next_stretch(1000 * SECOND, max_age=2000):
        kept += len(stretch)
        backlog.covered(stretch, 1000 * SECOND)
    assert most // 2 <= kept <= most


def test_a_description_of_each_event_costs_no_event():
    room = Room(1, caption_takes=18, prompt='', checks__c__describe='P').play()
    assert room.alerts == len(VISITS)


def test_catching_up_does_not_cost_a_camera_its_turn_at_a_caption():
    room = Room(1, **APART | {'prompt': 'P'}).play(60)
    assert [x['camera'] for x in room.records if 'result' in x][:4] == ['a', 'b', 'a', 'b']


@pytest.mark.parametrize('held_up', [8, 14.5])
def test_one_slow_look_does_not_spoil_all_later_backlogs(held_up):
    backlog = Backlog()
    picture = frame(0, solid('red'))

    def looks_after_a_caption(start, look_takes):
        backlog.open()
        for second in range(start, start + 10):
            backlog.add((replace(picture, time=second * SECOND),), 1)
        now = (start + 10) * SECOND
        looks = 0
        while stretch := backlog.next_stretch(now, max_age=30):
            backlog.covered(stretch, now)
            now += round(look_takes * SECOND)
            looks += 1
            if looks == 1:
                backlog.add((replace(picture, time=now),), 1)
        backlog.close()
        return looks

    looks_after_a_caption(0, held_up)
    looks_after_a_caption(100, 1)
    assert looks_after_a_caption(200, 1) >= 5


def behind_the_gate(visits, **values):
    room = Room(0.3, 3, visits, change_threshold=0.01, **values)
    room.speed = 0
    return room.play(14)


def test_an_event_does_not_get_the_picture_of_the_visit_before_it():
    room = behind_the_gate([(0, 1), (4.5, 14)])
    assert room.alerts == 2
    assert all(event['timestamp'] >= event['start'] for event in room.events)


def test_an_absence_does_not_count_from_a_caption_before_the_visit():
    assert behind_the_gate([(1, 4.5), (5.7, 14)], checks__c__release=4).alerts == 1


@pytest.mark.parametrize('start', np.arange(20, 34, 0.8).round(1))
def test_a_short_absence_does_not_count_for_all_of_a_caption(start):
    room = Room(0.2, visits=[(0, start), (start + 1, SECONDS + 20)], checks__c__release=3)
    assert room.play(60).alerts == 1
