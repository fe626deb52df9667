"""With the real scout."""

import json

import cv2
import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from support.drives import past_a_cat
from support.pictures import photo
from support.recordings import START, write_bag
from support.server import completion, jpegs_of
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.sources import load_image

SCENES = ['coffee'] * 5 + ['cat'] * 6 + ['rocket'] * 9 + ['cat'] + ['coffee'] * 4


@pytest.fixture(scope='module')
def bag(tmp_path_factory):
    photos = {name: resize(photo(name), (320, 240)) for name in set(SCENES)}
    frames = [('/image', START + i * SECOND, photos[name]) for i, name in enumerate(SCENES)]
    bag = write_bag(tmp_path_factory.mktemp('bags') / 'run', frames)
    # A second file of the bag: a metre a second along x, stamped between the frames.
    store, kind = get_typestore(Stores.LATEST), 'geometry_msgs/msg/PoseStamped'
    make = {name.rpartition('/')[2]: made for name, made in store.types.items()}
    with rosbag2.Writer(bag / 'poses', version=8) as writer:
        connection = writer.add_connection('/pose', kind, typestore=store)
        for second in range(len(SCENES)):
            header = make['Header'](make['Time'](START // SECOND + second, SECOND // 2), 'map')
            pose = make['Pose'](make['Point'](second + 0.5, 0, 0), make['Quaternion'](0, 0, 0, 1))
            data = store.serialize_cdr(make['PoseStamped'](header, pose), kind)
            writer.write(connection, START + second * SECOND, data)
    (bag / 'poses/poses.db3').rename(bag / 'poses.db3')
    return bag


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_distinct_moments_with_the_models_word_and_their_pictures(cli, bag, server, tmp_path):
    server.script = [(400, 'no such model'), completion('Yes'), completion('No')]
    for name in ('found-07.jpg', 'mine.jpg'):
        (tmp_path / name).touch()
    arguments = ('a cat', bag, '--top', 3, '--confirm', '--output', tmp_path)
    done = cli('find', *arguments, pose_topic='/pose', **server.parameters)
    found = lines(done)
    assert [(x['source'], x['time'], x['timestamp']) for x in found[:2]] == [
        (str(bag), time, START + time * SECOND) for time in (5, 20)
    ]
    assert found[1]['score'] > found[2]['score'] and 'Is there really a cat?' in str(
        server.requests[0]
    )
    assert found[1]['pose'] == {
        'frame_id': 'map',
        'position': [20, 0, 0],
        'orientation': [0, 0, 0, 1],
    }
    # The model sees them in recorded order, and a failure is not a no.
    by_time = sorted(found, key=lambda x: x['time'])
    assert [x['confirmed'] for x in by_time] == [None, True, False]
    assert done.returncode == 1 and 'no such model' in by_time[0]['error']
    pictures = {file.name for file in tmp_path.glob('*.jpg')}
    assert pictures == {
        'contact-sheet.jpg',
        'found-07.jpg',
        'mine.jpg',
        *(x['picture'] for x in found),
    }
    cat = resize(photo('cat'), (320, 240)).astype(int)
    assert np.abs(load_image(tmp_path / found[1]['picture']) - cat).mean() < 5


def test_a_folder_names_its_files(cli, tmp_path):
    for name in ('cat', 'coffee', 'rocket'):
        cv2.imwrite(str(tmp_path / f'{name}.png'), photo(name)[..., ::-1])
    done = cli('find', 'a rocket', tmp_path)
    assert (done.returncode, len(lines(done)), lines(done)[0]['file']) == (0, 3, 'rocket.png')


@pytest.mark.parametrize(
    'arguments, cause',
    [
        ([' ', 'sample:cat'], 'Say what to find'),
        (['a cat', 'sample:cat', '--top', 0], '--top'),
        (['a cat', 'sample:cat'], 'vlm-genai prepare scout'),
    ],
)
def test_bad_input_and_no_scout(cli, arguments, cause, monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    done = cli('find', *arguments)
    assert (done.returncode, done.stdout) == (2, '') and cause in done.stderr


def test_the_model_sees_a_close_up_and_a_moment_has_its_span(cli, bag, server):
    server.respond = lambda body: completion('Yes')
    (found,) = lines(cli('find', 'a cat', bag, '--top', 1, '--confirm', **server.parameters))
    assert (found['start_time'], found['end_time'], found['confirmed']) == (5, 10, True)
    (jpeg,) = jpegs_of(server.requests[0])
    assert max(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape) < 200


def test_a_failed_confirmation_keeps_the_earlier_sheet(cli, bag, server, tmp_path):
    arguments = ('find', 'a cat', bag, '--top', 1, '--output', tmp_path)
    cli(*arguments)
    sheet = (tmp_path / 'contact-sheet.jpg').read_bytes()
    server.script = [(400, 'no such model')]
    assert cli(*arguments, '--confirm', **server.parameters).returncode == 1
    assert (tmp_path / 'contact-sheet.jpg').read_bytes() == sheet
    assert (tmp_path / 'incomplete/contact-sheet.jpg').exists()


def test_frames_that_show_nothing_are_no_findings_and_are_told_of(cli, tmp_path):
    cv2.imwrite(str(tmp_path / 'cat.png'), photo('cat')[..., ::-1])
    cv2.imwrite(str(tmp_path / 'capped.png'), np.zeros((48, 64, 3), np.uint8))
    # The second search has its embeddings from the cache.
    for _ in range(2):
        done = cli('find', 'a cat', tmp_path)
        assert (done.returncode, [x['file'] for x in lines(done)]) == (1, ['cat.png'])
        assert '1 of 2 frames were not searched. The picture is dark' in done.stderr


def test_map_frame_gives_the_cameras_pose_or_says_why_not(cli, tmp_path):
    drive = past_a_cat(seconds=2)
    bag = drive.write(tmp_path / 'bag')
    (found,) = lines(cli('find', 'a cat', bag, '--top', 1, map_frame='map'))
    assert found['pose']['frame_id'] == 'map'
    assert found['pose']['position'][:2] == pytest.approx(drive.pose(found['time'])[:2], abs=0.01)
    done = cli('find', 'a cat', bag, '--top', 1, map_frame='world')
    assert (done.returncode, 'does not connect' in done.stderr) == (1, True)
