"""Boxes in real Chromium, with a double in place of the scout."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from support.labelling import Person
from support.recordings import START, write_bag
from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.offline.labelling.guesses import Guess
from vlm_genai_ros.offline.labelling.opening import serve
from vlm_genai_ros.offline.labels.reading import read_labels

LARGE = (0.1, 0.2, 0.5, 0.7)
OVERLAPPING = (0.3, 0.4, 0.7, 0.9)
SMALL = (0.8, 0.1, 0.9, 0.3)
PHONE = {'width': 390, 'height': 844, 'has_touch': True, 'is_mobile': True}
CHOICES = ('car', '<b>van</b>', 'none')


class Proposer:
    """Proposes its `boxes` on every frame, and guesses its `box`."""

    boxes = ()
    box = None
    learns = False

    def guess(self, check, key):
        return Guess(lead=0, box=self.box, boxes=self.boxes)

    def is_learning(self, progress):
        return self.learns

    def follow(self, progress):
        pass

    def looks(self):
        return {}

    def rankings(self, progress):
        return []

    def describe(self, progress):
        return ''


@pytest.fixture(scope='module')
def bag(tmp_path_factory):
    grey = np.full((360, 640, 3), 90, np.uint8)
    frames = [('/image', START + index * SECOND, grey) for index in range(20)]
    return write_bag(tmp_path_factory.mktemp('bags') / 'run', frames)


@pytest.fixture
def scout():
    return Proposer()


@pytest.fixture
def visit(browser, start, bag, scout):
    """Return a function that opens the page. No script of it may fail."""
    people = []
    with ExitStack() as stack:

        def make(screen=None, **values):
            page = stack.enter_context(serve(replace(start(bag, **values), scouting=scout), 0))
            people.append(Person(browser, page.url, **(screen or {})))
            people[-1].page.set_default_timeout(30_000)
            return people[-1]

        yield make
    assert not any(person.errors for person in people)


def about(*boxes, within=0.006):
    return [pytest.approx(box, abs=within) for box in boxes]


def saved(labels):
    return [x.box or x.point for x in read_labels(labels, {'red': ()})]


def with_a_saved_box(person):
    person.drag(*LARGE)
    person.press('Enter')
    return person


def look_at(person, kind='.proposed'):
    """Wait for the scout's boxes, and take the moment that a person takes to look."""
    person.page.wait_for_selector(kind)
    person.page.wait_for_timeout(600)


def enter_as_soon_as(person, kind):
    """Have the page itself press Enter when something appears, which no load can delay."""
    person.page.evaluate(
        """(kind) => new MutationObserver((_, observer) => {
            if (!document.querySelector(kind)) return;
            observer.disconnect();
            dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', code: 'Enter'}));
        }).observe(overlay, {subtree: true, childList: true, attributes: true})""",
        kind,
    )


def test_a_frames_boxes_and_points_are_saved_and_undone_in_one_step(visit, labels):
    person = visit()
    first = person.seconds()
    assert 'No labels yet' in person.text('checks')
    person.drag(*LARGE)
    person.drag(*OVERLAPPING)
    person.drag(0.9, 0.3, 1.05, -0.02)
    person.click(0.8, 0.8)
    assert not labels.exists() and person.text('accept-text') == 'Save 3 boxes and 1 point'
    person.press('Enter')
    assert saved(labels) == about(LARGE, OVERLAPPING, (0.9, 0, 1, 0.3), (0.8, 0.8))
    assert person.seconds() != first and not person.boxes()
    assert '1 of 12 frames' in person.text('checks')
    person.press('u')
    assert person.text('saved').startswith('0 labels')
    assert person.seconds() == first and len(person.boxes()) == 4


def test_once_the_check_has_boxes_a_click_does_not_advance(visit, labels):
    person = with_a_saved_box(visit())
    second = person.seconds()
    person.page.wait_for_selector('#hint:has-text("The scout proposes nothing here")')
    person.press('Enter')
    assert 'press N' in person.text('spoken')
    person.click(0.2, 0.2)
    person.click(0.6, 0.6)
    assert person.seconds() == second
    person.press('y', 'n')
    assert saved(labels) == [*about(LARGE, (0.2, 0.2), (0.6, 0.6)), None]


def test_a_saved_frame_is_corrected_with_the_mouse(visit, labels):
    rows = [f'3,3,red,yes,{n},{",".join(map(str, b))}' for n, b in enumerate([LARGE, SMALL])]
    labels.write_text('\n'.join(['start,end,check,answer,note,left,top,right,bottom', *rows]))
    person = visit()
    person.press(*'[')
    assert person.boxes() == about(LARGE, SMALL)
    person.click(0.85, 0.2)
    person.drag(0.9, 0.2, 0.95, 0.25)
    person.drag(0.8, 0.3, 0.7, 0.4)
    person.drag(0.8, 0.25, 1, 0.35)
    person.click(0.3, 0.3)
    person.press('Delete', 'Control+z')
    assert len(person.boxes()) == 2
    person.click(0.3, 0.3)
    person.press('Backspace', 'Enter')
    assert saved(labels) == about((0.75, 0.2, 1, 0.5))
    assert labels.read_text().splitlines()[1].startswith('3,3,red,yes,1,')


def test_a_box_can_start_on_the_side_or_the_corner_of_the_last_one(visit):
    person = visit()
    boxes = [LARGE, (0.5, 0.3, 0.6, 0.5), (0.6, 0.5, 0.8, 0.8)]
    for box in boxes:
        person.drag(*box)
    assert person.boxes() == about(*boxes)


def test_handles_show_only_while_a_click_beside_the_box_lets_go(visit):
    person = visit()
    handles = person.page.locator('.handles:visible')
    person.drag(*LARGE)
    assert not handles.count()
    for select in (lambda: person.press('e'), lambda: person.click(0.3, 0.4)):
        select()
        assert handles.count() == 1 and 'Click beside it to let go' in person.text('hint')
        person.click(0.8, 0.8)
        assert not handles.count() and person.boxes() == about(LARGE)


def test_one_proposal_is_fixed_with_one_drag_and_the_others_are_kept(visit, scout, labels):
    scout.boxes = (SMALL, LARGE)
    person = with_a_saved_box(visit())
    person.page.wait_for_selector('.proposed')
    person.drag(0.5, 0.3, 0.6, 0.35)
    assert person.boxes('.proposed') == about(SMALL)
    person.press('Enter')
    assert saved(labels)[1:] == about(SMALL, (0.1, 0.2, 0.6, 0.7))


def test_a_box_round_an_earlier_click_takes_its_place(visit, labels):
    person = visit()
    person.click(0.3, 0.3)
    person.press(*'[]')
    person.drag(*LARGE)
    person.press('Enter')
    assert [(x.point, x.box) for x in read_labels(labels)] == [(None, *about(LARGE))]


def test_a_tiny_box_is_drawn_zoomed_and_can_still_be_changed_unzoomed(visit, labels):
    person = visit()
    person.press(*'++++')
    before = person.on_screen(0, 0)
    person.page.keyboard.down('Space')
    person.drag(0.5, 0.5, 0.48, 0.5)
    person.page.keyboard.up('Space')
    assert person.on_screen(0, 0)[0] < before[0] - 50 and not person.boxes()
    person.drag(0.5, 0.5, 0.514, 0.525)
    person.press('0')
    person.click(0.507, 0.512)
    person.drag(0.507, 0.512, 0.607, 0.512)
    person.drag(0.614, 0.525, 0.63, 0.55)
    person.press('Enter')
    assert saved(labels) == about((0.6, 0.5, 0.63, 0.55), within=0.003)


def test_boxes_are_made_and_changed_by_keys_alone(visit, labels):
    person = visit()
    frame = person.page.locator('#frame').bounding_box()
    person.press(*'bjjjelleii', 'Shift+K', 'b', 'b', 'Delete', 'Shift+O', 'Delete', 'o')
    assert person.text('spoken').startswith('The box 1 of 1 is 4')
    assert person.page.get_by_role('option', name='box 1 of 1', selected=True).count() == 1
    person.press('Enter')
    pixels = np.array([-80, -61, 16, 32]) / ([frame['width'], frame['height']] * 2)
    assert saved(labels) == about(0.5 + pixels, within=0.002)


def test_fingers_draw_change_pinch_and_save_on_a_phone(visit, labels):
    person = visit(PHONE)
    assert person.page.evaluate('() => document.documentElement.scrollWidth') == 390
    person.touch(LARGE)
    person.touch(SMALL)
    person.page.tap('#delete')
    person.page.touchscreen.tap(*person.on_screen(0.3, 0.4))
    person.touch((0.3, 0.45, 0.4, 0.45))
    # A finger may miss the corner by a good deal.
    person.touch((0.64, 0.76, 0.74, 0.86))
    assert person.boxes() == about((0.2, 0.2, 0.7, 0.8))
    person.touch((0.45, 0.5, 0.35, 0.5), (0.55, 0.5, 0.65, 0.5))
    assert person.page.locator('#frame').bounding_box()['width'] == pytest.approx(1098, abs=20)
    top = person.on_screen(0, 0)[1]
    person.touch((0.45, 0.5, 0.45, 0.55), (0.55, 0.5, 0.55, 0.55))
    assert person.on_screen(0, 0)[1] > top + 20
    for name in ('#accept', '#delete', '#clear'):
        button = person.page.locator(name).bounding_box()
        assert button['height'] >= 40 and button['y'] + button['height'] < 844
    person.page.tap('#accept')
    person.settle()
    assert saved(labels) == about((0.2, 0.2, 0.7, 0.8))


def test_the_page_says_that_proposals_are_coming_and_one_key_accepts_them(visit, scout, labels):
    scout.boxes, scout.learns = (LARGE,), True
    person = with_a_saved_box(visit())
    person.page.wait_for_timeout(600)
    assert 'working out its proposals' in person.text('hint') and not person.boxes()
    assert person.text('accept-text') == 'Proposals are coming…'
    scout.boxes, scout.learns = (SMALL, (0.5, 0.5, 1.2, 0.8), (1.1, 0, 1.2, 1)), False
    look_at(person)
    assert person.text('spoken') == 'The scout proposes 2 boxes.'
    person.press('Enter')
    assert saved(labels) == about(LARGE, SMALL, (0.5, 0.5, 1, 0.8))


def test_proposals_on_the_screen_stay_as_they_are(visit, scout):
    scout.boxes = (SMALL, LARGE)
    person = with_a_saved_box(visit())
    person.page.wait_for_selector('.proposed')
    scout.boxes = (OVERLAPPING,)
    person.page.wait_for_timeout(2500)
    assert person.boxes() == about(SMALL, LARGE)


def test_one_thing_gets_one_proposal_and_is_saved_once(visit, scout, labels):
    twin = (0.12, 0.25, 0.48, 0.67)
    scout.boxes = (LARGE, SMALL, twin)
    person = with_a_saved_box(visit())
    look_at(person)
    assert person.boxes() == about(LARGE, SMALL)
    person.drag(*twin)
    person.press('Enter')
    assert 'nearly the same' in person.text('alert') and len(person.boxes()) == 3
    person.press('o', 'Delete', 'Enter')
    assert saved(labels) == about(LARGE, SMALL, twin)


def test_enter_accepts_no_proposal_that_has_only_just_appeared(visit, scout, labels):
    scout.learns = True
    person = with_a_saved_box(visit())
    enter_as_soon_as(person, '.proposed')
    scout.boxes, scout.learns = (SMALL,), False
    person.page.wait_for_selector('#flash:has-text("only just appeared")', state='attached')
    assert (saved(labels), person.boxes()) == (about(LARGE), about(SMALL))


def test_the_enter_button_says_what_it_answers(visit, scout):
    person = visit()
    assert person.text('accept-text') == 'Save the frame'
    scout.box = SMALL
    person.page.wait_for_selector('#guess')
    assert person.text('accept-text') == 'Yes, it is in the box'


def test_enter_takes_no_guess_that_has_only_just_appeared(visit, scout, labels):
    person = visit()
    enter_as_soon_as(person, '#guess:not([hidden])')
    scout.box = SMALL
    person.page.wait_for_selector('#flash:has-text("only just appeared")', state='attached')
    assert not labels.exists()
    look_at(person, '#guess')
    person.press('Enter')
    assert saved(labels) == about((0.85, 0.2))


@pytest.mark.parametrize(
    'keys, left', [(['o'], [SMALL, LARGE]), (['o', 'Delete'], [LARGE]), (['x'], [])]
)
def test_late_proposals_never_replace_what_was_touched(visit, scout, keys, left):
    scout.boxes = (SMALL, LARGE)
    person = visit()
    assert not person.boxes()
    with_a_saved_box(person).page.wait_for_selector('.proposed')
    person.press(*keys)
    scout.boxes = (OVERLAPPING,)
    person.page.wait_for_timeout(1000)
    assert person.boxes() == about(*left)


def test_proposals_that_come_during_a_drag_do_not_join_it(visit, scout):
    scout.learns = True
    person = with_a_saved_box(visit())
    person.page.mouse.move(*person.on_screen(*SMALL[:2]))
    person.page.mouse.down()
    scout.boxes, scout.learns = (OVERLAPPING,), False
    person.page.wait_for_timeout(1000)
    person.page.mouse.move(*person.on_screen(*SMALL[2:]))
    person.page.mouse.up()
    assert person.boxes() == about(SMALL)


def test_unsaved_boxes_outlast_a_move_a_reload_and_a_failed_save(visit, labels):
    person = visit(check_names='[red,door]', checks__door__question='Is it open?')
    person.press('ArrowRight')
    drawn_on = person.seconds()
    person.drag(*LARGE)
    person.press('ArrowRight', 'c')
    assert not person.boxes() and person.page.is_visible('#unsaved')
    person.press('g')
    assert (person.seconds(), person.boxes()) == (drawn_on, about(LARGE))
    asked = []
    person.page.on('dialog', lambda dialog: (asked.append(dialog.type), dialog.accept()))
    person.page.reload()
    person.page.wait_for_selector('.thing')
    person.settle()
    assert asked == ['beforeunload'] and 'not saved yet' in person.text('caption')
    person.page.route('**/things', lambda route: route.abort(), times=1)
    person.press('Enter')
    assert person.text('alert').startswith('Not saved.') and person.seconds() == drawn_on
    person.press('n')
    assert person.text('flash') == 'no, without the 1 box'
    person.press('u', 'Enter')
    assert saved(labels) == about(LARGE) and person.page.is_hidden('#unsaved')


def test_two_tabs_on_one_frame_lose_no_box(visit, labels):
    one, other = visit(), visit()
    other.page.evaluate("() => Object.defineProperty(document, 'hidden', {value: true})")
    other.drag(*SMALL)
    with_a_saved_box(one)
    other.press('Enter')
    assert 'changed elsewhere' in other.text('alert') and other.boxes() == about(SMALL, LARGE)
    other.press('Enter')
    assert saved(labels) == about(LARGE, SMALL)


def test_each_thing_gets_its_own_choice(visit, scout, labels):
    person = visit(checks__red__choices=list(CHOICES))
    person.drag(*LARGE)
    person.press('1')
    person.drag(*SMALL)
    person.press('Enter')
    assert 'needs a choice' in person.text('flash') and not labels.exists()
    person.press('2')
    assert person.page.locator('.thing').all_text_contents() == list(CHOICES[:2])
    scout.boxes = (LARGE, SMALL)
    person.press('Enter')
    person.page.wait_for_selector('.proposed')
    person.press('1', 'Enter', '3')
    answers = [x.answer for x in read_labels(labels, {'red': CHOICES})]
    assert answers == [*CHOICES[:2], 'car', 'car', 'none']


def test_a_box_outside_the_region_does_not_count(visit):
    person = visit(checks__red__region='[0,0,0.6,1]')
    person.drag(*SMALL)
    assert 'outside the region' in person.text('flash') and not person.boxes()
    person.drag(*LARGE)
    person.click(0.3, 0.4)
    person.drag(0.3, 0.4, 0.9, 0.4)
    assert person.boxes() == about(LARGE)


def test_it_says_when_a_frame_is_full(visit, scout, labels):
    scout.boxes = tuple((n / 200, 0.1, n / 200 + 0.004, 0.2) for n in range(MOST_BOXES + 5))
    person = with_a_saved_box(visit())
    look_at(person)
    assert 'the most that it can have' in person.text('hint')
    person.drag(*OVERLAPPING)
    assert f'at most {MOST_BOXES} things' in person.text('flash')
    person.press('Enter')
    assert len(saved(labels)) == 1 + MOST_BOXES
