import shutil
from pathlib import Path

import pytest
from PIL import Image

from support.pictures import settings_of, solid
from support.recordings import write_video
from support.rig import CHECK
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import parse_labels
from vlm_genai_ros.offline.recordings.recording import Recording


@pytest.mark.parametrize(
    ('row', 'times'),
    [
        (',,,f10.png', [2]),
        (',,,F10.PNG', [2]),
        (',,,f10', [2]),
        (',,,/data/upload/3/0a1b2c30-f10.png', [2]),
        (',,,gcaf\u00e9.png', [3]),
        (',,,C:\\old\\walk\\f10.png', [2]),
        (',,,other/f10.png', []),
        (',,walk,f2.png', [1]),
        (',,other,f2.png', []),
        ('0,0,,f10.png', [2]),
        ('0,0,,gone.png', []),
        ('0,0,f10.png,', [2]),
        ('1,1,walk,', [1]),
        ('0,1,,f10.png', [0]),
    ],
)
def test_a_file_name_gives_the_time(tmp_path, row, times):
    (tmp_path / 'walk').mkdir()
    for name in ('f2.jpg', 'f2.png', 'f10.png', 'gcafe\u0301.png'):
        Image.fromarray(solid('red')).save(tmp_path / 'walk' / name)
    labels = parse_labels(f'start,end,source,file,check,answer\n{row},C,yes', Path('l'))
    found = LabelSet(labels, [Recording(str(tmp_path / 'walk'), settings_of(**CHECK))]).about('c')
    assert [label.start for label in found] == times
    assert all(label.end == label.start for label in found if labels[0].end == labels[0].start)


@pytest.fixture
def opened(tmp_path):
    """Return a function of a label's source and some days, each with a `front.avi` of its own."""
    for day, colour in (('day1', 'red'), ('day2', 'blue')):
        (tmp_path / day).mkdir()
        write_video(tmp_path / day / 'front.avi', [solid(colour)] * 3)

    def make(source, *days, folder=''):
        (file := tmp_path / folder / 'l.csv').write_text(
            f'source,start,end,check,answer\n{source},0,1,c,yes'
        )
        videos = [str(tmp_path / day / 'front.avi') for day in days]
        return LabelSet.open([file], videos, settings_of(**CHECK))

    return make


def test_a_label_beside_its_recording_fits_no_namesake(opened, tmp_path):
    assert opened('front.avi', 'day2', folder='day1').about('c') == []
    both = opened('front.avi', 'day1', 'day2', folder='day1')
    assert [len(both.on(each, '', 'c')) for each in both.recordings] == [1, 0]
    shutil.copytree(tmp_path / 'day1', tmp_path / 'copy')
    assert len(opened('front.avi', 'copy', folder='day1').about('c')) == 1


@pytest.mark.parametrize('source', ['front.avi', ''])
def test_an_ambiguous_label_lists_its_candidates(opened, source):
    with pytest.raises(InputError, match=r'line 2.* day1/front\.avi or day2/front\.avi'):
        opened(source, 'day1', 'day2')


def test_a_star_means_every_recording(opened):
    assert len(opened('*', 'day1', 'day2').about('c')) == 2


def test_a_name_that_fits_nothing_shows_the_nearest(opened):
    assert 'The nearest name is' in opened('frnt.avi', 'day1').warnings[0]


def test_a_stretch_of_pictures_goes_by_its_first_and_last_name(tmp_path):
    def placed(first, last):
        text = f'file,last_file,check,answer\n{first},{last},c,yes'
        recording = Recording(str(tmp_path), settings_of(**CHECK))
        return LabelSet(parse_labels(text, Path('l')), [recording])

    for name in 'abcd':
        Image.fromarray(solid('red')).save(tmp_path / f'{name}.png')
    assert [(x.start, x.end) for x in placed('b.png', 'd.png').about('c')] == [(1, 3)]
    assert 'gone.png' in placed('b.png', 'gone.png').warnings[0]
    with pytest.raises(InputError, match=r'line 2: the last_file .* comes before'):
        placed('d.png', 'b.png')
    with pytest.raises(InputError, match='line 2: file is empty'):
        placed('', 'b.png')
