import pytest
from PIL import Image

from support.pictures import settings_of, solid
from support.rig import CHECK
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import parse_labels
from vlm_genai_ros.evaluation.matching import labels_for


@pytest.mark.parametrize(
    ('row', 'times'),
    [
        (',,,f10.png', [2]),
        (',,,F10.PNG', [2]),
        (',,,f10', [2]),
        (',,,f2', []),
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
    labels = parse_labels(f'start,end,source,file,check,answer\n{row},C,yes', 'l')
    found = labels_for(labels, Feed(str(tmp_path / 'walk'), settings_of(**CHECK)), '', 'c')
    assert [label.start for label in found] == times
    assert all(label.end == label.start for label in found if labels[0].end == labels[0].start)
