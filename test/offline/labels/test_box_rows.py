from pathlib import Path

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.reading import parse_labels

HEADER = 'start,end,check,answer,left,top,right,bottom'


def parsed(text, path='l.csv'):
    return parse_labels(text, Path(path))


@pytest.mark.parametrize(
    'text',
    [
        f'{HEADER}\n1,1,c,yes,0,0.25,0.5,1',
        f'{HEADER}\n1,1,c,yes,0%,25 %,"0,5",100%',
        f'{HEADER}\n1,1,c,yes,-0.0004,.25,5e-1,1.0004',
        'Bottom;Right;Top;Left;File;Check;Answer\n1;0,5;0,25;0;a.png;c;yes',
    ],
)
def test_a_box_as_people_and_tools_write_it(text, caplog):
    (label,) = parsed(text)
    assert label.box == (0, 0.25, 0.5, 1)
    assert not label.has_notes and not caplog.text


@pytest.mark.parametrize(
    ('row', 'words'),
    [
        ('1,1,c,yes,0.5,0.5,1.2,0.6', 'outside the picture. End it'),
        ('1,1,c,yes,-0.1,0.5,0.7,0.6', 'outside the picture'),
        ('1,1,c,yes,1.001,0.5,1.002,0.6', 'outside the picture'),
        ('1,1,c,yes,0.5,0.5,0.2,0.6', 'inside out.* left must be less than right'),
        ('1,1,c,yes,0.1,0.7,0.2,0.6', 'inside out'),
        ('1,1,c,yes,0.5,0.5,0.5,0.6', 'is empty. Give it a width'),
        ('1,1,c,yes,10,20,300,200', 'in pixels. Divide'),
        ('1,1,c,yes,0.1,,0.2,', 'no top and no bottom. Fill in'),
        ('1,1,c,yes,nan,0.1,0.2,0.3', "left must be a share .* not 'nan'"),
        ('1,1,c,yes,0.1,0.1,wall,0.3', 'right must be a share'),
        ('1,2,c,yes,0.1,0.1,0.2,0.3', 'this is a range'),
        ('1,1,c,no,0.1,0.1,0.2,0.3', 'a no has no box'),
    ],
)
def test_a_box_that_cannot_be_is_refused_with_its_line(row, words):
    with pytest.raises(InputError, match=f'line 3: .*{words}'):
        parsed(f'{HEADER}\n0,0,c,no,,,,\n{row}')


def test_a_point_beside_a_box_must_be_in_it():
    (label,) = parsed(f'{HEADER},x,y\n1,1,c,yes,0.1,0.1,0.3,0.3,0.2,0.301')
    assert (label.box, label.point) == ((0.1, 0.1, 0.3, 0.3), (0.2, 0.301))
    with pytest.raises(InputError, match='line 2: the point is outside the box'):
        parsed(f'{HEADER},x,y\n1,1,c,yes,0.1,0.1,0.3,0.3,0.8,0.2')


def test_points_that_were_made_from_pixels_still_open(tmp_path, caplog):
    rows = '1,1,c,yes,10,10,30,30,0.2,0.2\n2,2,c,yes,10,10,50,50,0.3,0.3'
    labels = parsed(f'{HEADER},x,y\n{rows}', tmp_path)
    assert [(x.point, x.box) for x in labels] == [((0.2, 0.2), None), ((0.3, 0.3), None)]
    assert caplog.text.count('Only the point is read') == 1


@pytest.mark.parametrize('titles', ['left,right', 'left,top', 'top,top', 'left,top,right'])
def test_some_of_the_four_names_are_the_users_own_columns(titles):
    (label,) = parsed(f'start,end,check,answer,{titles}\n0,9,c,no,wall,320')
    assert label.box is None and label.has_notes


def test_a_box_may_follow_a_users_own_left():
    (label,) = parsed(f'left,{HEADER}\nwall,1,1,c,yes,0.1,0.2,0.3,0.4')
    assert label.box == (0.1, 0.2, 0.3, 0.4) and label.has_notes


@pytest.mark.parametrize(
    ('titles', 'words'),
    [
        ('xmin,ymin,xmax,ymax', 'xmin, ymin, xmax, ymax are not read. A box goes under all of'),
        ('x,y,width,height', 'the columns width, height are not read'),
        ('left,top,w,h', 'the columns left, top, w, h are not read'),
        ('x,y,bbox', 'the columns bbox are not read'),
        ('left,top,right,botom', 'Did you mean bottom?'),
        ('left,top,right,bottom,width,x_center', None),
        ('light,weight', None),
    ],
)
def test_the_columns_of_other_tools_boxes_are_named(tmp_path, caplog, titles, words):
    assert len(parsed(f'start,end,check,answer,{titles}\n1,1,c,yes', tmp_path)) == 1
    assert words in caplog.text if words else not caplog.text
