"""The real command, in real Chromium."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from support.labelling import RED, Person, labelling
from support.pictures import solid
from support.recordings import START, coloured, write_bag
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.labels.reading import read_labels

COLOURS = 'rrrgg' * 4


@pytest.fixture
def served(tmp_path, labels):
    with labelling(write_bag(tmp_path / 'run', coloured(COLOURS)), '--labels', labels) as process:
        yield process


def test_keys_save_the_frame_that_is_shown_and_a_kill_loses_none(browser, served, labels):
    person = Person(browser, served.url)
    assert person.text('question') == 'Is it red?'
    assert 'vlm-genai prepare scout' in person.text('working')
    first = person.seconds()
    person.press('n', 's')
    assert len(read_labels(labels)) == 1
    person.press('u', 'u')
    assert (person.seconds(), person.text('saved')) == (first, '0 labels saved in labels.csv.')
    while person.page.is_visible('#frame'):
        person.press('y' if person.sees_red() else 'n')
    assert 'vlm-genai teach' in person.page.inner_text('#advice')
    person.page.keyboard.press('ArrowRight')
    assert 'labelled' in person.text('caption')
    served.kill()
    saved = read_labels(labels)
    assert len(saved) == person.keys - 4 > 10
    assert all((x.answer == 'yes') == (COLOURS[int(x.start)] == 'r') for x in saved)
    assert not person.errors


def test_the_next_frame_does_not_wait_and_a_failed_save_comes_back(browser, served, labels):
    person, held = Person(browser, served.url), []
    first = person.seconds()
    person.page.route('**/answer', lambda route: held.append(route))
    with person.page.expect_request('**/answer'):
        person.page.keyboard.press('y')
    assert person.seconds() != first
    held[0].abort()
    person.settle()
    assert person.seconds() == first and person.text('alert').startswith('Not saved.')
    assert not labels.exists()


def test_the_timeline_neighbours_and_a_stretch(browser, served, labels):
    person = Person(browser, served.url)
    asked = person.seconds()
    person.page.click('.track', position={'x': 0, 'y': 9})
    person.press('ArrowRight', 'ArrowRight')
    assert person.seconds() == 2
    person.press('Escape')
    assert person.seconds() == asked
    person.press('Shift+ArrowLeft', 'Shift+ArrowLeft', 'm', 'ArrowRight', 'ArrowRight', 'y')
    assert [(x.start, x.end, x.answer) for x in read_labels(labels)] == [(0, 2, 'yes')]
    assert person.page.locator('.track .mark').count() == 1 and not person.errors


def test_a_second_tab_replaces_an_answer_only_after_it_was_told(browser, served, labels):
    one, other = Person(browser, served.url), Person(browser, served.url)
    # Its poll would show the other tab's answer in the caption.
    other.page.evaluate("() => Object.defineProperty(document, 'hidden', {value: true})")
    one.press('y')
    other.press('n')
    assert 'labelled "yes" elsewhere' in other.text('alert')
    assert [x.answer for x in read_labels(labels)] == ['yes']
    other.press('n')
    assert [x.answer for x in read_labels(labels)] == ['no']


def test_each_mark_opens_its_answer_and_a_correction_replaces_it(browser, served, labels):
    person = Person(browser, served.url)
    person.press(*'nnnnnn')
    times = sorted(x.start for x in read_labels(labels))
    opened = []
    for mark in person.page.locator('.track .mark').all():
        mark.click()
        opened.append(person.seconds())
    assert sorted(opened) == times
    person.press(*'[[[[[[]')
    assert person.seconds() == times[1]
    person.press('y')
    assert sorted((x.start, x.answer) for x in read_labels(labels)) == [
        (time, 'yes' if time == times[1] else 'no') for time in times
    ]


def test_a_click_is_a_yes_at_its_place_also_when_zoomed(browser, tmp_path, labels):
    large = np.zeros((2160, 3840, 3), np.uint8)
    bag = write_bag(tmp_path / 'run', [('/image', START + i * SECOND, large) for i in range(8)])
    with labelling(bag, '--labels', labels) as process:
        person = Person(browser, process.url)
        assert (
            person.page.evaluate("() => document.getElementById('picture').naturalWidth") == 3840
        )
        whole, mouse = person.page.locator('#frame').bounding_box(), person.page.mouse
        x, y = whole['x'] + 0.4 * whole['width'], whole['y'] + 0.7 * whole['height']
        mouse.move(x, y)
        mouse.wheel(0, -800)
        person.page.wait_for_selector('#stage.zoomed')
        # A drag with the right button pans, and answers nothing.
        mouse.down(button='right')
        mouse.move(x + 60, y - 40)
        mouse.up(button='right')
        assert not labels.exists()
        mouse.dblclick(x + 60, y - 40)
        person.settle()
        assert person.page.locator('#frame').bounding_box() == pytest.approx(whole)
    (label,) = read_labels(labels)
    assert (label.answer, label.point) == ('yes', pytest.approx((0.4, 0.7), abs=0.003))


def test_a_cyrillic_key_counts_and_a_key_before_the_picture_is_not(browser, served, labels):
    person, held = Person(browser, served.url), []
    person.page.route('**/frames/**', lambda route: held.append(route))
    press = "() => dispatchEvent(new KeyboardEvent('keydown', {key: '\u043d', code: 'KeyY'}))"
    for _ in range(4):
        person.page.evaluate(press)
        person.page.wait_for_selector('body[aria-busy=false]')
    assert 1 <= len(read_labels(labels)) <= 2 and 'Not counted' in person.text('flash')


def test_choices_and_odd_names_on_a_narrow_screen(browser, tmp_path, labels):
    odd = '<img src=x onerror=alert(1)>'
    (folder := tmp_path / f'={odd}').mkdir()
    cv2.imwrite(str(folder / f'{odd}.png'), solid('red'))
    values = RED | {'check_names': '[red,door]', 'checks.door.question': odd * 5}
    values |= {'checks.door.choices': f'[open,{odd},=1+1]', 'checks.door.region': '[0,0,0.5,1]'}
    with labelling(folder, '--labels', labels, values=values) as process:
        person = Person(browser, process.url, 360, 700)
        person.press('c')
        assert person.text('question') == odd * 5 and odd in person.text('caption')
        assert person.page.locator('img[src=x]').count() == 0
        assert person.page.evaluate('() => document.documentElement.scrollWidth') == 360
        region, frame = (person.page.locator(n).bounding_box() for n in ('#region', '#frame'))
        assert region['width'] == pytest.approx(frame['width'] / 2, abs=1)
        person.page.click('#frame', position={'x': frame['width'] / 4, 'y': frame['height'] / 2})
        person.page.click('#answers button:has-text("=1+1")')
        person.settle()
    (label,) = read_labels(labels, {'door': ('open', odd, '=1+1')})
    assert (label.check, label.answer, label.source) == ('door', '=1+1', folder.name)
    assert label.point == pytest.approx((0.25, 0.5), abs=0.01)


def test_another_page_can_neither_show_a_frame_nor_write(browser, served, labels, server):
    page = browser.new_page()
    page.goto(server.parameters['http_server_url'])
    shown = page.evaluate(
        """async (url) => {
            const body = '{"check":"red","stream":0,"first":0,"last":0,"answer":"no"}';
            await fetch(`${url}answer`, {method: 'POST', mode: 'no-cors', body}).catch(() => {});
            const picture = Object.assign(new Image(), {src: `${url}frames/0/0.jpg`});
            return picture.decode().then(() => true, () => false);
        }""",
        served.url,
    )
    assert not shown and not labels.exists()


def test_a_stretchs_mark_opens_all_of_it(browser, served, labels):
    text = 'start,end,check,answer,use,note\n2,9,red,no,score,dim\n12,15,red,no,,\n'
    labels.write_text(text)
    person = Person(browser, served.url)
    person.page.locator('.track .mark').first.click()
    assert person.text('caption').startswith('Stretch 0:02.0 to 0:09.0')
    person.press('y')
    assert labels.read_text() == text.replace('no,score', 'yes,score')
    person.press(*'u]y')
    assert labels.read_text() == text.replace('15,red,no', '15,red,yes')
    # A step away from the mark is about one frame again.
    person.press(*'[[[]', 'ArrowRight', 'n')
    assert [(x.start, x.end) for x in read_labels(labels)] == [
        (2, 9),
        (12, 12),
        (13, 13),
        (14, 15),
    ]


def test_undo_after_another_tabs_answer_does_not_say_undone(browser, served, labels):
    one, other = Person(browser, served.url), Person(browser, served.url)
    one.press('y')
    other.page.wait_for_selector('.track .mark')
    other.press('n')
    one.press('u')
    assert one.text('alert').startswith('Not undone.') and one.text('flash') != 'undone'
    assert [x.answer for x in read_labels(labels)] == ['no']


def test_a_click_outside_the_region_is_not_saved(browser, tmp_path, labels):
    values = RED | {'checks.red.region': '[0,0,0.5,1]'}
    with labelling('sample:cat', '--labels', labels, values=values) as process:
        person = Person(browser, process.url)
        person.click(0.75, 0.5)
        assert 'outside the region' in person.text('flash') and not labels.exists()
        person.click(0.25, 0.5)
    assert read_labels(labels)[0].point == pytest.approx((0.25, 0.5), abs=0.01)


def test_a_reload_keeps_the_check(browser, labels):
    values = RED | {'check_names': '[red,door]', 'checks.door.question': 'Is it open?'}
    with labelling('sample:cat', '--labels', labels, values=values) as process:
        person = Person(browser, process.url)
        person.press('c')
        person.page.reload()
        person.page.wait_for_selector('#frame:not([hidden])')
        assert person.text('question') == 'Is it open?'
        assert Person(browser, f'{process.url}#%gone').text('question') == 'Is it red?'


def test_the_banner_goes_with_its_cause(browser, served, labels):
    person = Person(browser, served.url)
    labels.write_text('start,end,check,answer\n0,1,red,perhaps\n')
    person.page.wait_for_selector('#alert:has-text("line 2")')
    labels.write_text('start,end,check,answer\n0,1,red,yes\n')
    person.page.wait_for_selector('.track .mark')
    assert person.page.is_hidden('#alert')


def test_a_first_mark_is_placed_by_keys_alone(browser, served, labels):
    person = Person(browser, served.url)
    frame = person.page.locator('#frame').bounding_box()
    person.press('p', 'l', 'l', 'i', 'Shift+K', 'Enter')
    (label,) = read_labels(labels)
    expected = (0.5 + 32 / frame['width'], 0.5 - 13 / frame['height'])
    assert (label.answer, label.point) == ('yes', pytest.approx(expected, abs=0.002))


@pytest.mark.parametrize('zooms', [0, 7])
def test_the_ring_leaves_a_small_thing_in_plain_view(browser, tmp_path, labels, zooms):
    values = RED | {'checks.red.choices': '[red,green]'}
    bag = write_bag(tmp_path / 'run', coloured('r'))
    with labelling(bag, '--labels', labels, values=values) as process:
        person = Person(browser, process.url)
        person.press(*'+' * zooms)
        stage = person.page.locator('#stage').bounding_box()
        x, y = stage['x'] + stage['width'] / 2, stage['y'] + stage['height'] / 2

        def colours_within(reach):
            clip = {'x': x - reach, 'y': y - reach, 'width': 2 * reach, 'height': 2 * reach}
            return len(Image.open(io.BytesIO(person.page.screenshot(clip=clip))).getcolors(9999))

        person.page.mouse.click(x, y)
        assert colours_within(12) == 1 < colours_within(30)


def luminance(css_colour):
    shares = np.array(css_colour.removeprefix('rgb(').removesuffix(')').split(','), float) / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize('choices', ['[]', '[red,yellow,green,blue,pink,grey,open,shut]'])
def test_each_answers_button_can_be_read(browser, labels, choices):
    values = RED | {'checks.red.choices': choices}
    with labelling('sample:cat', '--labels', labels, values=values) as process:
        pairs = Person(browser, process.url).page.eval_on_selector_all(
            '#answers button',
            'all => all.map(b => getComputedStyle(b)).map(s => [s.color, s.backgroundColor])',
        )
    assert len(pairs) >= 2
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
