"""Poses and evidence from a bag."""

import json

import pytest

from support.box_scout import BoxScout, seen
from support.depth import flat, in_bag, info
from support.pictures import settings_of
from support.recordings import START, coloured, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.sources.bags.serialization import typestore
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder


def pose_at(x):
    names = ('Pose', 'Point', 'Quaternion')
    pose, point, turn = (typestore('cdr').types[f'geometry_msgs/msg/{name}'] for name in names)
    return 'geometry_msgs/msg/PoseStamped', (pose(point(x, 0, 0), turn(0, 0, 0, 1)),)


@pytest.mark.parametrize('with_evidence', [True, False])
def test_poses_and_evidence(connect, tmp_path, valid, with_evidence):
    poses = [('/odom', START + i * SECOND - SECOND // 4, pose_at(i)) for i in range(3)]
    bag, folder = write_bag(tmp_path / 'bag', coloured('brrb') + poses), tmp_path / 'evidence'
    red = {'check_names': ['c'], 'checks__c__question': 'Is it red?'}
    recording = Recording(
        str(bag), settings_of(**red, pose_topic='/odom', evidence_path=str(folder))
    )
    (evidence := Evidence()).configure(EvidenceFolder(str(folder), 'replay'), 1)
    answers = replay(recording, connect(), evidence=evidence if with_evidence else None)
    records = [valid(answered.record.as_dict()) for answered in answers]
    assert ['pose' in r and r['pose']['position'][0] for r in records] == [
        0.25,
        1.25,
        False,
        False,
    ]
    saved = [json.loads(file.read_text()) for file in folder.glob('*.json')]
    assert [each.pop('event')['phase'] for each in saved] == ['end'] * with_evidence
    assert saved == records[1:2] * with_evidence
    assert sum('evidence' in record for record in records) == with_evidence


@pytest.mark.parametrize(
    ('shape', 'offset', 'words'), [((3, 4), 0, 'is not aligned'), ((9, 16), 500, 'one clock')]
)
def test_depth_that_does_not_fit_is_warned_of(connect, tmp_path, caplog, shape, offset, words):
    messages = [('/camera/camera_info', START, info(START))]
    for topic, stamp, picture in coloured('rrrr'):
        depth = ('/depth', stamp - offset * SECOND, in_bag(flat(1, shape)))
        messages += [depth, (topic, stamp, picture)]
    check = {'check_names': ['c'], 'checks__c__question': 'Q?', 'checks__c__taught': 'c'}
    settings = settings_of(**check, map_frame='camera', depth_topic='/depth')
    scout = BoxScout(settings, {'c': lambda frame: seen((0.2, 0.2, 0.6, 0.6))}, '')
    list(replay(Recording(str(write_bag(tmp_path / 'bag', messages)), settings), connect(), scout))
    assert caplog.text.count(words) == 1
