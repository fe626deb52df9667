"""The list of a robot's evidence, as people and restarts leave it."""

import json
import shutil

import pytest

from support.pictures import ROOT
from support.recordings import coloured, write_bag
from support.rig import CHECK, Rig
from vlm_genai_ros import InputError, Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder

RED = {'checks': {'red': 'Is it red?'}}


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / 'bag', coloured('bbbbrrbbbbrrb'))


@pytest.fixture
def evidence(bag, server, tmp_path):
    list(Vlm(**RED, **server.parameters, evidence_path=tmp_path / 'evidence').replay(bag))
    return tmp_path / 'evidence'


def ids(events):
    return [event['id'] for event in events]


def saving_into(folder):
    rig = Rig(**CHECK, prompt='')
    rig.evidence = rig.schedule.context.evidence = Evidence()
    rig.evidence.configure(EvidenceFolder(str(folder), '/vlm'), 100)
    return rig


def end(rig):
    rig.schedule.deactivate('Stopped.')
    rig.evidence.wait()


def test_one_picture_of_version_1_gives_the_events_of_all_its_checks(tmp_path):
    folder = shutil.copytree(ROOT / 'test/stored/evidence_v1', tmp_path / 'evidence')
    (file,) = folder.glob('*.json')
    record = json.loads(file.read_text())
    yes, no = record['checks']['red'], {'answer': 'no', 'state': 'no'}
    # The name tells the first check that alerted, so one before it did not.
    record['checks'] = {'earlier': yes, 'red': yes, 'absent': no, 'bright': yes}
    file.write_text(json.dumps(record))
    assert [event['check'] for event in Vlm().events(folder)] == ['red', 'bright']


@pytest.mark.parametrize('suffixes', [('.jpg', '.json'), ('.json',)])
def test_renamed_evidence_is_listed(evidence, tmp_path, suffixes):
    before = ids(Vlm().events(evidence))
    for number, picture in enumerate(sorted(evidence.glob('*.jpg'))):
        for suffix in suffixes:
            picture.with_suffix(suffix).rename(evidence / f'keep {number}{suffix}')
    events = Vlm().events(evidence, output=tmp_path / 'out')
    assert (ids(events), events.problems) == (before, [])
    assert len(list(tmp_path.glob('out/*.jpg'))) == 2


def test_a_picture_that_was_renamed_alone_is_named(evidence):
    min(evidence.glob('*.jpg')).rename(evidence / 'keep.jpg')
    events = Vlm().events(evidence)
    assert (len(ids(events)), 'keep.jpg has no record' in events.problems[0]) == (2, True)


def test_the_last_is_the_one_after_the_stamps_started_again(tmp_path):
    rig = saving_into(tmp_path)
    for stamp in (500, 7):
        rig.push(stamp)
        rig.schedule.work()
    end(rig)
    assert [event['start'] for event in Vlm().events(tmp_path, last=True)] == [7 * SECOND]


def test_so_it_is_for_a_bag_that_loops_and_for_runs_without_dates(server, tmp_path):
    looping = write_bag(tmp_path / 'loop', coloured('bbbbbbrb') + coloured('brb'))
    vlm = Vlm(**RED, **server.parameters, evidence_path=tmp_path / 'evidence')
    *_, last = ids(vlm.events(looping))
    assert ids(Vlm().events(tmp_path / 'evidence', last=True)) == [last]
    later = write_bag(tmp_path / 'later', coloured('rb'))
    (event,) = Vlm(**RED, **server.parameters).events([looping, later], last=True)
    assert event['source'] == str(later)


def test_an_event_that_spans_two_folders_is_whole_in_either_order(tmp_path):
    rig = saving_into(tmp_path / 'old')
    rig.look()
    rig.evidence.wait()
    rig.evidence.configure(EvidenceFolder(str(tmp_path / 'new'), '/vlm'), 100)
    rig.model.replies = [Reply('Yes')]
    last = rig.look()['timestamp']
    end(rig)
    for order in (['new', 'old'], ['old', 'new']):
        assert [x['end'] for x in Vlm().events([tmp_path / name for name in order])] == [last]


def test_another_check_changes_no_id(bag, evidence, server):
    before = ids(Vlm().events(evidence))
    checks = {'blue': 'Is it blue?', 'red': 'Is it red?'}
    vlm = Vlm(checks=checks, **server.parameters, evidence_path=evidence)
    both = [event['id'] for event in vlm.events(bag) if event['check'] == 'red']
    assert both == ids(vlm.events(bag, check='red')) == before
    assert ids(Vlm().events(evidence, check='red')) == before


def test_a_setting_or_a_check_that_cannot_apply_is_refused(evidence, tmp_path):
    with pytest.raises(InputError, match='Did you mean red'):
        Vlm().events(evidence, check='rde')
    with pytest.raises(InputError, match='evidence_path has no effect'):
        Vlm(evidence_path=tmp_path / 'other').events(evidence)
    assert 'Its checks are: red.' in Vlm().events(evidence, check='bin').notes[0]
