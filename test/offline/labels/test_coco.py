import json
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from support.pictures import ROOT, settings_of, solid
from support.recordings import write_video
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.pictures import rotate
from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.labels.label_set import LabelSet

CHECK = 'traffic_light'
BOX = (0.25, 0.25, 0.75, 0.5)
HASH = '0123456789abcdef' * 2
CHOICES = {'checks__traffic_light__choices': ['red', 'green', 'none']}


def image(number, name, **more):
    return {'id': number, 'file_name': name, 'width': 64, 'height': 48} | more


def thing(**more):
    return {'id': 7, 'image_id': 0, 'category_id': 0, 'bbox': [16, 12, 32, 12]} | more


def named(*names):
    return [{'id': number, 'name': name} for number, name in enumerate(names)]


def document(**parts):
    images = [image(0, '12.png'), image(1, 'a b.png')]
    return {'images': images, 'annotations': [thing()], 'categories': named(CHECK)} | parts


def rows(labels):
    return [(label.start, label.answer, label.box) for label in labels.about(CHECK)]


@pytest.fixture
def opened(tmp_path):
    """Return a function that opens a document, by default on a folder of two pictures."""
    (tmp_path / 'walk').mkdir()
    for name in ('12.png', 'a b.png'):
        Image.fromarray(solid('red')).save(tmp_path / 'walk' / name)

    def make(data, sources=('walk',), name='l.json', **values):
        (tmp_path / name).write_text(data if isinstance(data, str) else json.dumps(data))
        values = {'check_names': [CHECK], f'checks__{CHECK}__question': 'Light?'} | values
        paths = [str(tmp_path / source) for source in sources]
        return LabelSet.open([tmp_path / name], paths, settings_of(**values))

    return make


@pytest.mark.parametrize(
    'names',
    [
        ('12.png', 'a b.png'),
        ('walk/12.png', 'C:\\old\\walk\\a b.png'),
        ('images/12.png', 'images\\a b.png'),
        ('images/3/0a1b2c3d-12.png', '/data/upload/3/0a1b2c3d-a_b.png'),
        ('../../media/upload/3/0a1b2c3d-12.png', 'images/9f8e7d6c__0a1b2c3d-a_b.png'),
        ('/data/local-files/?d=walk/12.png', 's3://bucket/walk/a%20b.png'),
        (f'12_png.rf.{HASH}.jpg', f'a-b_png.rf.{HASH}.jpg'),
    ],
)
def test_pictures_are_found_under_the_names_that_tools_give_them(opened, names):
    labels = opened(document(images=[image(*each) for each in enumerate(names)]))
    assert rows(labels) == [(0, 'yes', BOX), (1, 'no', None)]
    assert not labels.warnings


def test_a_picture_of_another_folder_is_reported(opened):
    labels = opened(document(images=[image(0, 'drive/12.png')]))
    assert not rows(labels)
    assert "image 0: no source and topic matches 'drive/12.png'" in labels.warnings[0]


def test_a_name_in_two_folders_is_refused(opened, tmp_path):
    (tmp_path / 'drive').mkdir()
    Image.fromarray(solid('blue')).save(tmp_path / 'drive/12.png')
    with pytest.raises(InputError, match=r"image 0: '12\.png' could be .*walk.* or .*drive"):
        opened(document(), ['walk', 'drive'])
    beside = opened(document(), ['walk', 'drive'], name='drive/l.json')
    assert [x.box for x in beside.on(beside.recordings[1], '', CHECK)] == [BOX]


@pytest.mark.parametrize('project', ['lights-98Nu', 'traffic-light'])
def test_roboflow_renames_and_stretches(opened, project):
    categories = [
        {'id': 0, 'name': project, 'supercategory': 'none'},
        {'id': 1, 'name': 'Traffic Light', 'supercategory': project},
    ]
    images = [image(0, f'x.rf.{HASH}.jpg', width=640, height=640, extra={'name': '12.png'})]
    things = [thing(category_id=1, bbox=[160, 160, 320, 160])]
    labels = opened(document(categories=categories, images=images, annotations=things))
    assert rows(labels) == [(0, 'yes', BOX)] and not labels.warnings


def test_roboflows_placeholder_is_no_check(opened):
    categories = [
        {'id': 0, 'name': CHECK, 'supercategory': 'none'},
        {'id': 1, 'name': 'lamp', 'supercategory': CHECK},
    ]
    labels = opened(document(categories=categories, annotations=[thing(category_id=1)]))
    assert not rows(labels)
    assert labels.warnings == ["Labels, annotation 7: there is no check 'lamp'."]


@pytest.mark.parametrize(
    ('annotation', 'box'),
    [
        (thing(image_id='0', category_id=0.0, bbox=['16', '12.0', 32, 12], iscrowd='0'), BOX),
        (thing(segmentation=[[16, 12, 48, 12, 30, 24]]), BOX),
        (thing(bbox=[], segmentation=[[16, 12, 48, 12, 30, 24]]), BOX),
        (thing(bbox=[-1, -0.5, 66, 49.5]), (0, 0, 1, 1)),
        (thing(bbox=[26, 2, 12, 32], attributes={'rotation': 90}), BOX),
        (thing(iscrowd=1, segmentation={'counts': [1]}, attributes={'occluded': False}), BOX),
    ],
)
def test_outlines_as_tools_write_them(opened, annotation, box):
    assert rows(opened(document(annotations=[annotation])))[0][2] == pytest.approx(box)


@pytest.mark.parametrize('size', [{}, {'width': None, 'height': None}, {'width': '64'}])
def test_a_missing_size_is_that_of_the_picture(opened, size):
    images = [{'id': 0, 'file_name': '12.png'} | size]
    assert rows(opened(document(images=images))) == [(0, 'yes', BOX)]


def test_a_crowd_leaves_its_frame_a_yes_without_boxes(opened, caplog):
    labels = opened(document(annotations=[thing(), thing(iscrowd=1)]))
    assert rows(labels) == [(0, 'yes', None), (1, 'no', None)]
    assert 'with a crowd' in caplog.text


@pytest.mark.parametrize('degrees', [90, 180, 270])
def test_boxes_turn_with_the_camera(opened, degrees):
    picture = np.zeros((48, 64), np.uint8)
    picture[12:24, 4:36] = 1
    turned = rotate(picture, degrees)
    ys, xs = np.nonzero(turned)
    pixels = np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
    expected = pixels / (turned.shape[::-1] * 2)
    labels = opened(document(annotations=[thing(bbox=[4, 12, 32, 12])]), rotation=degrees)
    assert rows(labels)[0][2] == pytest.approx(expected)


@pytest.mark.parametrize('names', [('Red', 'green'), ('red traffic light', 'traffic-light_green')])
def test_a_category_may_be_a_choice(opened, names, caplog):
    things = [thing(), thing(category_id=1, bbox=[0, 0, 16, 12])]
    labels = opened(document(categories=named(*names), annotations=things), **CHOICES)
    assert rows(labels) == [(0, 'red', BOX), (0, 'green', (0, 0, 0.25, 0.25)), (1, 'none', None)]
    assert not labels.warnings and 'have the answer none' in caplog.text


def test_an_attribute_may_be_the_choice(opened, caplog):
    things = [thing(attributes={'colour': 'Green', 'occluded': False})]
    assert rows(opened(document(annotations=things), **CHOICES)) == [(0, 'green', BOX)]
    assert 'are not used for it' in caplog.text
    with pytest.raises(InputError, match='annotation 7 does not say which choice'):
        opened(document(), **CHOICES)


def test_a_choice_of_two_checks_needs_its_check(opened):
    flag = {'checks__flag__question': 'Which?', 'checks__flag__choices': ['red', 'blue']}
    with pytest.raises(InputError, match='a choice of traffic_light and of flag'):
        opened(document(categories=named('red')), check_names=[CHECK, 'flag'], **CHOICES, **flag)


def test_a_check_without_a_category_has_no_labels(opened):
    labels = opened(document(), check_names=[CHECK, 'door'], checks__door__question='Door?')
    assert len(rows(labels)) == 2 and not labels.about('door')


def test_cvats_frames_are_those_of_the_video(opened, tmp_path):
    for name in ('a.avi', 'b.avi'):
        write_video(tmp_path / name, [solid('red')] * 20, fps=8)
    images = [image(1, 'frame_000000.PNG'), image(2, 'frame_000020.PNG')]
    data = document(images=[{'id': 0, 'file_name': 'frame_000013.PNG'}, *images])
    labels = opened(data, ['a.avi'])
    assert rows(labels) == [(13 / 8, 'yes', BOX), (0, 'no', None)]
    assert 'frame_000020.PNG' in labels.warnings[0]
    with pytest.raises(InputError, match=r'a frame of a\.avi or of b\.avi.* a\.json'):
        opened(data, ['a.avi', 'b.avi'])
    both = opened(data, ['a.avi', 'b.avi'], name='b.json')
    assert [len(both.on(each, '', CHECK)) for each in both.recordings] == [0, 2]


def test_the_frames_of_a_damaged_video_are_not_counted(opened, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (20, 48, 64, 3), np.uint8)
    video = write_video(tmp_path / 'a.avi', list(noise))
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(InputError, match='cannot be counted'):
        opened(document(images=[image(0, 'frame_000001.PNG')]), ['a.avi'])


def with_thing(**more):
    return document(annotations=[thing(**more)])


@pytest.mark.parametrize(
    ('data', 'words'),
    [
        ('{"images": [', 'not valid JSON'),
        ([{'data': {}}], 'no list of images. Export it in the format COCO'),
        (document(images=[]), 'lists no images'),
        (document(images=[image(0, 'a'), image(0, 'b')]), 'entry 2 of images needs an id'),
        (document(images=[{'id': 0}]), 'image 0 needs a file_name'),
        (document(annotations=[3]), 'entry 1 of annotations is no object'),
        (with_thing(image_id=9), 'annotation 7 has the image_id 9'),
        (with_thing(category_id=None, id=None), 'annotation number 1 has the category_id null'),
        (with_thing(bbox=[1, 2, 3]), r'annotation 7 of 12\.png: its bbox must be'),
        (with_thing(bbox=[1, 2, 3, float('nan')]), 'its bbox must be'),
        (with_thing(bbox=[40, 10, 60, 20]), 'annotation 7 .* outside the picture'),
        (with_thing(bbox=[40, 10, -6, 20]), 'annotation 7 .* inside out'),
        (with_thing(bbox=[40, 10, 0, 20]), 'annotation 7 .* empty'),
        (with_thing(bbox=[0.1, 0.1, 0.5, 0.5]), 'annotation 7 .* in shares'),
        (
            document(images=[image(n, f'12_png.rf.{n}.jpg') for n in (0, 1)]),
            'image 1: it is the same frame as image 0',
        ),
        (
            document(annotations=[thing(id=n, bbox=[n / 9, 0, 9, 9]) for n in range(101)]),
            'annotation 100: .* the limit is 100',
        ),
    ],
)
def test_faults_name_their_entry(opened, data, words):
    with pytest.raises(InputError, match=rf'l\.json.*{words}'):
        opened(data)


def test_the_limit_on_the_size_is_named(opened):
    with pytest.raises(InputError, match='over 16 MiB'):
        opened(document(info=' ' * (16 << 20)))


_LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5)
_VALUES = _LEAVES | st.lists(_LEAVES | st.lists(_LEAVES), max_size=4) | st.just({'name': '\0'})
_FIELDS = ('id', 'name', 'file_name', 'width', 'extra', 'bbox', 'segmentation', 'attributes')


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.sampled_from(list(document())), st.dictionaries(st.sampled_from(_FIELDS), _VALUES))
def test_any_values_give_labels_or_a_clear_error(opened, part, changes):
    data = document()
    data[part][0] |= changes
    try:
        boxes = [box for _, _, box in rows(opened(data)) if box]
    except InputError as error:
        assert 'l.json' in str(error)
    else:
        assert all(0 <= x[0] < x[2] <= 1 and 0 <= x[1] < x[3] <= 1 for x in boxes)


def test_many_images_are_read_quickly(opened):
    images = [image(n, f'{n}.png') for n in range(5000)]
    data = document(images=images, annotations=[thing(id=n, image_id=n) for n in range(5000)])
    started = time.process_time()
    labels = opened(data)
    assert rows(labels) == [(0, 'yes', BOX)] and len(labels.warnings) < 40
    assert time.process_time() - started < 10


def test_the_page_does_not_open_json(tmp_path):
    (file := tmp_path / 'l.json').write_text(json.dumps(document()))
    with pytest.raises(InputError, match=r'is JSON.* Label into a CSV file'):
        LabelFile(file, {CHECK: ()})
    assert json.loads(file.read_text()) == document()


def test_evaluate_takes_coco(cli, server, tmp_path):
    stored = ROOT / 'test/stored'
    values = {**server.parameters, 'check_names': '[red]', 'checks.red.question': 'Is it red?'}
    arguments = ('--labels', stored / 'colours.coco.json', '--output', tmp_path)
    done = cli('evaluate', stored / 'colours', *arguments, **values)
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / 'scores.json').read_text())['runs'][0]['checks']['red']
    assert (figures['chunks'], figures['accuracy']) == (3, 1)
