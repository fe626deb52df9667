"""The page's map, in real Chromium."""

import io
import math
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from support import list_page
from support.list_page import card, numbers, report, words
from vlm_genai_ros.offline.rounds.report import FloorPlan, Route

browser = list_page.browser
show = list_page.show
ROUTE = Route('map', [(0, 0), (20, 0), (20, 10)])


def middle(page, selector):
    box = page.locator(selector).bounding_box()
    return np.array([box['x'] + box['width'] / 2, box['y'] + box['height'] / 2])


def mark(number):
    return f'.mark[data-opens="{number}"] .symbol'


def apart(page):
    return np.linalg.norm(middle(page, mark(1)) - middle(page, mark(2)))


def plan(frame_id='map', origin=(0, 0, 0)):
    """Return a plan of 10 by 5 m, whose square metre at the lower right is a wall."""
    greys = np.full((5, 10), 255, np.uint8)
    greys[-1, -1] = 0
    png = io.BytesIO()
    Image.fromarray(greys.repeat(10, 0).repeat(10, 1)).save(png, 'PNG')
    return FloorPlan(png.getvalue(), frame_id, 0.1, origin)


@pytest.mark.parametrize('has_script', [True, False])
@pytest.mark.parametrize('north', [0, 5_400_000])
def test_marks_axes_and_the_scale_agree(show, has_script, north):
    listed = report(card(at=(0, north)), card(at=(20, north + 10)))
    page = show(listed, java_script_enabled=has_script)
    right, down = middle(page, mark(2)) - middle(page, mark(1))
    assert right > 0 and down == pytest.approx(-right / 2, abs=1)
    x, y = middle(page, mark(2))
    assert middle(page, '.ticks .x:text-is("20")')[0] == pytest.approx(x, abs=1)
    assert middle(page, f'.ticks .y:text-is("{north + 10}")')[1] == pytest.approx(y, abs=1)
    metres = float(words(page, '.scale').removesuffix(' m'))
    bar = page.locator('.scale').bounding_box()['width']
    assert bar == pytest.approx(metres * right / 20, abs=1)


def test_a_turned_floor_plan_lies_under_its_marks(show):
    # Turned left about (3, 4), its wall is around (2.5, 13.5).
    turned = plan(origin=(3, 4, math.pi / 2))
    page = show(report(card(at=(2.5, 13.5)), card(at=(-1.5, 4.5)), floor_plan=turned))
    page.locator('.ground').scroll_into_view_if_needed()
    places = [middle(page, mark(number)).round().astype(int).tolist() for number in (1, 2)]
    page.add_style_tag(content='.mark { visibility: hidden }')
    picture = Image.open(io.BytesIO(page.screenshot())).convert('L')
    wall, floor = (picture.getpixel(tuple(place)) for place in places)
    assert wall < 130 and floor > 220


def test_arrows_follow_the_route(show):
    page = show(report(routes=[ROUTE]))
    turns = page.locator('.arrow:visible').evaluate_all('all => all.map(x => x.style.rotate)')
    assert (turns[0].lstrip('-'), turns[-1]) == ('0deg', '-90deg')


def test_each_frame_has_a_map_and_a_viewpoint_is_hollow(show):
    cards = (card(), card('exit'), card(at=None, seen_from=('odom', 1, 2)), card(at=None))
    page = show(report(*cards, floor_plan=plan('site')))
    headings = page.locator('.map h2').all_inner_texts()
    assert headings == ['Map in the frame map', 'Map in the frame odom']
    assert (numbers(page, '.filled'), numbers(page, '.hollow')) == ([1, 2], [3])
    assert len({page.get_attribute(f'{mark(number)} use', 'href') for number in (1, 2)}) == 2
    text = words(page, '#map')
    assert 'leaves out 1 thing with no place' in text and 'it is in the frame site' in text


def test_marks_at_one_place_can_each_be_tapped_on_a_phone(show):
    page = show(report(*[card(at=(9, 3))] * 7, routes=[ROUTE]), width=360, has_touch=True)
    boxes = [each.bounding_box() for each in page.locator('.mark:visible').all()]
    assert len(boxes) == 7 and min(min(x['width'], x['height']) for x in boxes) >= 24
    for one, other in combinations(boxes, 2):
        assert abs(one['x'] - other['x']) >= one['width'] or abs(one['y'] - other['y']) > 25.9
    for number in (1, 7):
        page.tap(mark(number))
        assert words(page, 'dialog h4') == f'{number}. bin'
        page.tap('#viewer-close')


def test_a_heap_that_no_zoom_parts_is_listed(show):
    page = show(report(*[card()] * 60), width=360)
    page.click('.group')
    assert numbers(page, '.together a') == list(range(1, 61))
    page.click('.together a >> text="60. bin"')
    page.click('#viewer-map')
    assert 60 in numbers(page, '.mark.picked')


def test_a_crowd_is_counted_whole_and_hides_no_change(show):
    places = np.random.default_rng(0).uniform(0, 100, (400, 2)).tolist()
    crowd = [card(at=at, fields={'change': 'same'}) for at in places]
    page = show(report(card(at=(50, 50), fields={'change': 'missing'}), *crowd))
    counts = [int(text[1:]) for text in page.locator('.group').all_inner_texts()]
    singles = numbers(page, '.mark')
    assert sum(counts) + len(singles) == 401 and 1 in singles and len(singles) < 20
    page.locator('.group').nth(counts.index(max(counts))).click()
    closer = [int(text[1:]) for text in page.locator('.group').all_inner_texts()]
    assert max(closer, default=1) < max(counts) / 2
    assert max(counts) <= sum(closer) + len(numbers(page, '.mark')) < 200


def test_buttons_the_mouse_and_keys_move_the_map(show):
    page = show(report(card(at=(9, 5)), card(at=(11, 5)), routes=[ROUTE]))
    at_first = apart(page)
    page.click('[aria-label="Zoom in"]')
    assert apart(page) == pytest.approx(2 * at_first, abs=1)
    page.hover(mark(1))
    start = middle(page, mark(1))
    page.mouse.down()
    page.mouse.move(*(start + np.array([40, 20])).tolist(), steps=3)
    page.mouse.up()
    assert middle(page, mark(1)) - start == pytest.approx([40, 20], abs=1)
    assert not page.is_visible('dialog')
    for key in ('0', '+', '+', '-', 'ArrowLeft', 'Tab', 'Enter'):
        page.keyboard.press(key)
    assert words(page, 'dialog h4') == '1. bin'
    page.keyboard.press('Escape')
    assert apart(page) == pytest.approx(2 * at_first, abs=1) and numbers(page, ':focus') == [1]


def test_two_fingers_zoom(show):
    page = show(
        report(card(at=(8, 5)), card(at=(12, 5)), routes=[ROUTE]), width=400, has_touch=True
    )
    page.locator('.ground').scroll_into_view_if_needed()
    at_first = apart(page)
    x, y = middle(page, '.ground').tolist()
    session = page.context.new_cdp_session(page)
    for kind, reach in (('Start', 40), ('Move', 60), ('Move', 80), ('End', 0)):
        fingers = [{'x': x + side * reach, 'y': y, 'id': side + 1} for side in (-1, 1) if reach]
        session.send('Input.dispatchTouchEvent', {'type': f'touch{kind}', 'touchPoints': fingers})
    assert apart(page) == pytest.approx(2 * at_first, rel=0.05)
