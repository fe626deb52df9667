"""Evidence and poses, through the schedule and on a real disk."""

import errno
import json
import os
import shutil
import threading

import cv2
import numpy as np
import pytest

from support.pictures import solid
from support.rig import CHECK, Rig
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.health import Level
from vlm_genai_ros.core.record import CheckAnswer, Pose
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.things import evidence, evidence_folder
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder
from vlm_genai_ros.things.poses import PoseTrack

DEADLINE = 30


class Watched(Rig):
    def __init__(self, folder, **values):
        super().__init__(**{**CHECK, 'prompt': '', 'checks__c__release': 0, **values})
        self.folder, self.shown, self.listening = folder, [], True
        self.has_shown = threading.Semaphore(0)
        self.evidence = self.schedule.context.evidence = Evidence(self)
        self.evidence.configure(folder and EvidenceFolder(str(folder), '/vlm'), 1000)

    def is_listening(self):
        return self.listening

    def show(self, frame, event, jpeg):
        self.shown.append((frame.stamp, jpeg))
        self.has_shown.release()

    def say(self, word, pixels='red'):
        self.model.replies = [Reply(word)] * 4
        return self.look(pixels)

    def picture(self, record):
        self.evidence.wait(DEADLINE)
        saved = self.folder / record['evidence']
        beside = json.loads(saved.with_suffix('.json').read_text())
        assert beside.pop('event')['evidence'] == saved.name
        assert beside['checks'] == record['checks']
        assert (record['frame_timestamps'][-1], saved.read_bytes()) in self.shown
        return cv2.imread(str(saved))[..., ::-1]

    def level(self):
        self.evidence.wait(DEADLINE)
        return self.evidence.health()[0][0]


def is_of(picture, colour):
    return np.abs(picture[0, 0].astype(int) - solid(colour)[0, 0]).max() < 5


def test_only_a_turn_to_yes_leaves_its_picture_and_record(tmp_path, valid):
    rig = Watched(tmp_path / 'new', rotation=90, checks__c__confirm=2)
    records = [rig.say(word) for word in ('No', 'No', 'Yes', 'Yes', 'Yes', 'No', 'No')]
    assert ['evidence' in record for record in records] == [i == 3 for i in range(7)]
    assert rig.picture(valid(records[3])).shape == (64, 48, 3)
    assert (len(list(rig.folder.iterdir())), len(rig.shown)) == (2, 1)


def test_each_new_choice_is_an_alert_and_no_choice_leaves_the_folder(tmp_path):
    rig = Watched(tmp_path, checks__c__choices=['no', '../up/é'])
    records = [rig.say(word) for word in ('no', 'no', '../up/é')]
    assert ['evidence' in record for record in records] == [True, False, True]
    rig.picture(records[2])
    assert len(list(tmp_path.glob('*.jpg'))) == 2


def test_a_reused_answer_leaves_the_frame_that_was_judged(tmp_path):
    rig = Watched(tmp_path, change_threshold=0.5)
    first, newer = rig.say('Yes'), solid('red')
    newer[:8, :8] = solid('blue')[0, 0]
    rig.set(**{'checks.c.question': 'Other?'})
    rig.set(**{'checks.c.question': 'Red?'})
    again = rig.say('Yes', newer)
    assert (again['reused'], again['frame_timestamps']) == (True, [first['timestamp']])
    assert is_of(rig.picture(again), 'red')


def test_a_caught_frame_and_the_scouts_own_alert(tmp_path):
    taught = {'checks__t__question': 'T?', 'checks__t__taught': 't.taught'}
    rig = Watched(tmp_path, check_names=['c', 't'], checks__c__catch=True, **taught)
    for colour, score, answer in (('red', 0, 'no'), ('green', 0.2, 'no'), ('blue', 0, 'yes')):
        rig.scout.script.append(ScoutResult({'t': CheckAnswer(answer, 0.5)}, {'c': score}))
        rig.now += 0.1
        rig.push(pixels=colour)
        rig.schedule.work_scout()
    rig.schedule.work()
    own, caught = (record for record in rig.records if 'evidence' in record)
    assert (own['by'], is_of(rig.picture(own), 'blue')) == ('scout', True)
    assert is_of(rig.picture(caught), 'green')


def test_the_topic_needs_no_folder_and_with_neither_nothing_is_started():
    rig = Watched(None)
    rig.listening, before = False, threading.active_count()
    rig.say('Yes')
    assert threading.active_count() <= before
    rig.listening = True
    assert not any('evidence' in rig.say(word) for word in ('No', 'Yes'))
    rig.evidence.wait(DEADLINE)
    assert len(rig.shown) == 1


def test_a_hung_disk_delays_no_answer_and_no_picture_and_shows(tmp_path, monkeypatch):
    go_on, write = threading.Event(), evidence_folder._write
    monkeypatch.setattr(evidence_folder, '_write', lambda *a: (go_on.wait(DEADLINE), write(*a)))
    monkeypatch.setattr(evidence, '_MOST_UNSAVED', 2)
    monkeypatch.setattr(evidence, '_SLOW', 1e-9)
    rig = Watched(tmp_path)
    records = [rig.say(word) for word in ('Yes', 'No') * 3][::2]
    assert all(rig.has_shown.acquire(timeout=DEADLINE) for _ in range(3))
    assert ['evidence' in record for record in records] == [True, True, False]
    (level, text), figures = rig.evidence.health()
    assert (level, 'slow' in text, figures['pending'], figures['lost']) == (Level.WARN, True, 2, 1)
    go_on.set()
    assert is_of(rig.picture(records[1]), 'red')


def test_a_full_disk_shows_leaves_no_half_and_is_got_over(tmp_path, monkeypatch):
    write = evidence_folder._write

    def fill_up(path, data):
        write(path, data[:10])
        if '.json' in path:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(evidence_folder, '_write', fill_up)
    rig = Watched(tmp_path / 'e')
    rig.say('Yes')
    assert (rig.level(), list(rig.folder.iterdir())) == (Level.ERROR, [])
    assert 'No space left' in rig.evidence.health()[0][1]
    monkeypatch.undo()
    monkeypatch.setattr(evidence, '_REMEMBERED', 0)
    rig.folder.rmdir()
    rig.say('No')
    rig.picture(rig.say('Yes'))
    assert rig.level() == Level.OK


def saved(folder, most=250):
    folder.save(stem := folder.new_stem(['c', 'yes']), b'j' * 60, b'r' * 40, most)
    return stem


def test_the_oldest_goes_first_across_restarts_and_only_our_own(tmp_path):
    first = saved(EvidenceFolder(str(tmp_path), '/vlm'))
    foreign = {'0.jpg', f'{first} copy.jpg', f'{first}.txt', f'{first.replace("yes", "keep")}.jpg'}
    for name in foreign:
        shutil.copy(tmp_path / f'{first}.jpg', tmp_path / name)
    folder = EvidenceFolder(str(tmp_path), '/vlm')
    kept = [saved(folder) for _ in range(3)][1:]
    ours = {stem + suffix for stem in kept for suffix in ('.jpg', '.json')}
    with pytest.raises(InputError, match='evidence_max_mb'):
        saved(folder, most=99)
    assert ({file.name for file in tmp_path.iterdir()}, folder.size) == (ours | foreign, 200)


def test_a_clock_that_is_set_back_does_not_make_the_newest_go(tmp_path, monkeypatch):
    class Earlier(evidence_folder.datetime):
        @classmethod
        def now(cls, zone):
            return super().now(zone).replace(year=1972)

    monkeypatch.setattr(evidence_folder, '_RESCAN', 0)
    folder = EvidenceFolder(str(tmp_path), '/vlm')
    saved(folder)
    monkeypatch.setattr(evidence_folder, 'datetime', Earlier)
    assert [saved(folder) for _ in range(2)] == sorted(f.stem for f in tmp_path.glob('*.jpg'))


def test_a_folder_that_cannot_be_written_is_refused_by_name(tmp_path):
    (tmp_path / 'file').touch()
    with pytest.raises(InputError, match=r'evidence_path .*file is not a folder'):
        EvidenceFolder(str(tmp_path / 'file'), '/vlm')


def test_every_kind_of_record_has_the_pose_at_its_frames_stamp(valid):
    rig = Rig(**CHECK, checks__c__taught='c.taught')
    poses = ((t * SECOND, Pose('map', (t, 0, 0), (0, 0, 0, 1))) for t in range(100, 120))
    rig.schedule.context.poses = PoseTrack(poses)
    for message in ('Q', None):
        rig.ask(message)
        rig.scout_sees(ScoutResult({'c': CheckAnswer('no', 0.1)}))
        for _ in range(2):
            rig.model.meanwhile = [lambda: rig.wait(1)]
            rig.schedule.work()
    assert ({record.get('by') for record in rig.records}, len(rig.answers)) == ({'scout', None}, 2)
    for record in rig.records + rig.answers:
        assert valid(record)['pose']['position'][0] == pytest.approx(record['timestamp_seconds'])
    rig.now = 200
    assert 'pose' not in rig.look()


def test_two_nodes_remove_only_their_own_files(tmp_path):
    def save(node):
        folder = EvidenceFolder(str(tmp_path), node)
        folder.save(stem := folder.new_stem(['c']), b'jpeg', b'{}', most=10)
        return stem

    theirs, _, ours = save('/a/vlm'), save('/b/vlm'), save('/b/vlm')
    assert {file.stem for file in tmp_path.iterdir()} == {theirs, ours}


def test_no_file_name_is_interned_since_python_3_12_would_keep_each_forever(tmp_path, monkeypatch):
    folder = evidence_folder.EvidenceFolder(str(tmp_path), 'vlm')
    interned = []
    monkeypatch.setattr(evidence_folder, '_RESCAN', 0)
    monkeypatch.setattr('sys.intern', lambda text: interned.append(text) or text)
    for _ in range(3):
        folder.save(folder.new_stem(['cat']), b'picture', b'record', most=30)
    assert folder.size == 26
    assert not [text for text in interned if 'cat' in text]
